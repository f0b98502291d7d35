import json
from threading import Thread

import pytest

from rooqi_queue import Annotation, InputError, Note, PdfPage
from rooqi_queue.simulator import SWITCH_VALUES, Faults, sample_annotation, sample_rect

PDF = "AAAAAAAA-0000-4000-8000-000000000001"


def annotate(queue, texts):
    fields = [sample_annotation(queue.bridge.switches, text, 0, PDF) for text in texts]
    return queue.enqueue_many(map(Annotation, fields))


def remarks(queue):
    return [write.fields["text"] for write in queue.bridge.library.annotations()]


@pytest.mark.parametrize("echo", ["upper", "none"])
@pytest.mark.parametrize("query_absent", SWITCH_VALUES["query_absent"])
@pytest.mark.parametrize("query_wording", SWITCH_VALUES["query_wording"])
def test_a_crashed_batch_costs_at_most_two_more_approvals(
    simulated, echo, query_absent, query_wording
):
    queue = simulated(echo=echo, query_absent=query_absent, query_wording=query_wording)
    texts = [f"remark {n}" for n in range(12)]
    annotate(queue, texts)
    queue.bridge.upcoming = [Faults(crash_after_write=5)]
    report = queue.drain()
    assert (report.ok, report.approvals) == (True, 3)
    assert json.loads(queue.bridge.calls[1].stdin)[0]["method"] == "queryPDFOperation"
    assert remarks(queue) == texts


def test_rerunning_a_script_doubles_no_annotation(simulated):
    queue = simulated()
    assert [receipt.new for receipt in annotate(queue, ["a", "b"])] == [True, True]
    queue.drain()
    assert [receipt.new for receipt in annotate(queue, ["a", "b", "c"])] == [False, False, True]
    queue.drain()
    assert remarks(queue) == ["a", "b", "c"]


def test_a_blocked_annotation_holds_up_nothing(simulated):
    queue = simulated()
    annotate(queue, ["a", "poison", "b"])
    queue.bridge.faults = Faults(refuse_marker="poison")
    assert queue.drain().jobs["blocked"] == 1
    assert remarks(queue) == ["a", "b"]


def test_pages_go_sixteen_to_an_approval_in_batches_of_their_own(simulated):
    queue = simulated()
    surface, rect = queue.bridge.library.pdf(PDF).surface_id, sample_rect(queue.bridge.switches)
    receipts = queue.enqueue_many(PdfPage(PDF, surface, page, rect) for page in range(32))
    queue.enqueue(Note("Aside"))
    worker = Thread(target=queue.drain)
    worker.start()
    results = [queue.wait(receipt.id, timeout=60).result for receipt in receipts]
    worker.join()
    assert [reply["result"]["pageIndex"] for reply in results] == list(range(32))
    assert [call.args for call in queue.bridge.calls] == [["pdf"], ["pdf"], ["run"]]


def test_waiting_gives_up_at_its_timeout(simulated):
    queue = simulated()
    with pytest.raises(TimeoutError, match="still pending"):
        queue.wait(annotate(queue, ["a"])[0].id, timeout=0)


def test_annotations_are_checked_against_a_fetched_schema(simulated):
    queue = simulated()
    queue.journal.set("annotation_schema", {"properties": {"pageIndex": {"type": "integer"}}})
    with pytest.raises(InputError, match=r"schema at \$\.pageIndex"):
        queue.enqueue(Annotation({"documentID": PDF, "pageIndex": "one"}))
    assert queue.enqueue(Annotation({"documentID": PDF, "pageIndex": 1})).new


def test_all_five_methods_from_the_command_line(shell):
    assert PDF in shell("pdf", "list", "--now").stdout
    with shell.library() as library:
        surface = library.pdf(PDF).surface_id
    assert surface in shell("pdf", "targets", PDF.lower(), "--now").stdout
    rect = '{"x": 0, "y": 0, "width": 0.1234567890123456789, "height": 9}'
    shell("pdf", "read", PDF, "--surface", surface, "--pages", "0-2,7", "--rect", rect)
    operation = "BBBBBBBB-0000-4000-8000-000000000001"
    fields = {"documentID": PDF, "operationID": operation, "pageIndex": 3, "text": "要点"}
    shell("pdf", "annotate", "-", stdin=json.dumps(fields).encode())
    assert "applied" in shell("pdf", "query", PDF, operation, "--now").stdout
    assert shell.json("wait", 6)["result"]["result"]["pageIndex"] == 7
    with shell.library() as library:
        assert [write.fields for write in library.annotations()] == [fields]
        assert any(b"0.1234567890123456789" in process.stdin for process in library.processes())
    assert shell.windows() == 3


@pytest.mark.parametrize("spellings", [(str.upper, str.lower), (str.lower, str.upper)])
def test_a_keyless_annotation_is_written_once_in_whichever_case_its_document_is_named(
    queue, spellings
):
    first, second = (
        queue.enqueue(Annotation({"documentID": spell(PDF), "text": "A"})) for spell in spellings
    )
    assert (second.id, second.new) == (first.id, False)
    assert queue.drain().ok and len(queue.bridge.annotations) == 1
