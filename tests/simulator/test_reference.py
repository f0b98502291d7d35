"""What the vendor's reference promises."""

import random

import jsonschema
import pytest

from rooqi_queue.simulator import (
    SAMPLE_PDF,
    SWITCH_VALUES,
    Switches,
    sample_annotation,
    sample_rect,
)
from rooqi_queue.simulator.schemas import method_fields
from tests.simulator.helpers import (
    NOTE,
    Bridge,
    annotate,
    append,
    create,
    encode,
    new_id,
    query,
    request,
    with_note,
)

GOOD = create()
BAD_BATCHES = {
    "empty": b"[]",
    "not an array": b"{}",
    "not JSON": b"[{",
    "not UTF-8": encode(GOOD).decode().encode("gbk"),
    "lone surrogate": encode(GOOD, create("@")).replace(b"@", rb"\ud800"),
    "too deep": b"[" * 100_000,
    "17 requests": encode(*(create() for _ in range(17))),
    "262,145 bytes": encode(GOOD).ljust(262_145),
    "same requestID": encode(GOOD, create() | {"requestID": GOOD["requestID"].upper()}),
    "unknown field": encode(GOOD, create() | {"extra": 1}),
    "unknown inner field": encode(GOOD, create(extra=1)),
    "text in a create": encode(GOOD, create(text="x")),
    "title in an append": encode(GOOD, append("x", 1, title="x")),
    "missing field": encode(GOOD, request("createNote")),
    "null version": encode(GOOD, append("x", None)),
    "protocol 2": encode(GOOD, create() | {"version": 2}),
    "protocol true": encode(GOOD, create() | {"version": True}),
    "bad UUID": encode(GOOD, create(note=NOTE + "\n")),
    "other lane": encode(GOOD, request("listApprovedDocuments")),
    "empty title": encode(GOOD, create("")),
    "long title": encode(GOOD, create("字" * 201)),
    "empty text": encode(GOOD, append("", 1)),
    "6,001 bytes": encode(GOOD, append("字" * 2000 + "x", 1)),
}


@pytest.mark.parametrize("name", BAD_BATCHES)
def test_invalid_input_runs_nothing(name):
    bridge = Bridge()
    assert bridge.call("run", stdin=BAD_BATCHES[name]) == (64, [])
    assert b"Nothing ran" in bridge.last.stderr
    assert (bridge.library.writes(), bridge.library.windows()) == ([], 0)


@pytest.mark.parametrize("args", [[], ["read"], ["read", "nope"], ["list", "x"], ["status", "x"]])
def test_bad_usage(args):
    assert Bridge().call(*args) == (64, [])


def test_input_at_every_limit_is_accepted():
    bridge = with_note()
    batch = encode(append("字" * 2000, bridge.version()), *(create("字" * 200) for _ in range(15)))
    exit_code, replies = bridge.call("run", stdin=batch.ljust(262_144))
    assert (exit_code, len(replies), bridge.text()) == (0, 16, "字" * 2000)


def test_a_batch_stops_at_a_stale_append_which_writes_nothing():
    bridge = with_note()
    stale = append("ours", bridge.version())
    bridge.library.type_in(NOTE, "theirs")
    exit_code, replies = bridge.run(create("before"), stale, create("after"))
    assert (exit_code, [reply["code"] for reply in replies]) == (1, ["ready", "versionConflict"])
    assert (bridge.text(), bridge.titles()) == ("theirs", ["阅读笔记", "before"])
    assert [each.outcome for each in bridge.library.requests()[1:]] == ["written", "stale", None]


def test_a_second_create_leaves_the_note_alone():
    bridge = with_note()
    assert bridge.run(create("again", NOTE))[0] == 1
    assert bridge.titles() == ["阅读笔记"]


@pytest.mark.parametrize("seed", range(100))
def test_the_contract_holds_under_any_switches(seed):
    draw = random.Random(seed)
    bridge = Bridge(**{name: draw.choice(values) for name, values in SWITCH_VALUES.items()})
    assert bridge.call("status")[1][0]["app"] == "rooqi-sim"
    assert bridge.library.windows() == 0

    def send_twice(send, write):
        for _ in range(2):
            exit_code, replies = send(write)
            assert exit_code == (replies[-1]["code"] != "ready")

    send_twice(bridge.run, create(note=NOTE))
    bridge.library.pick(NOTE)
    send_twice(bridge.run, append("a\0字\r\n", bridge.version()))
    send_twice(bridge.pdf, annotate(sample_annotation(bridge.switches, "look")))
    methods = [write.method for write in bridge.library.writes()]
    assert methods == ["createNote", "appendText", "annotatePDF"]
    assert (bridge.text(), bridge.library.windows()) == ("a\0字\r\n", 6)


def test_the_pdf_methods():
    bridge = Bridge()
    _, (listed, targets) = bridge.pdf(
        request("listApprovedDocuments"), request("listPDFTargets", documentID=SAMPLE_PDF)
    )
    assert listed["result"]["documents"][0]["documentID"] == SAMPLE_PDF
    (target,) = targets["result"]["targets"]
    place = {"documentID": SAMPLE_PDF, "surfaceID": target["surfaceID"]}
    place["rect"] = sample_rect(bridge.switches)
    pages = [request("readPDFPage", pdfQuery=place | {"pageIndex": page}) for page in (39, 40)]
    _, (last, beyond) = bridge.pdf(*pages)
    assert "page 40" in last["result"]["text"]
    assert beyond["code"] == "invalidTarget"

    annotation = annotate(sample_annotation(bridge.switches, "look"))
    assert bridge.pdf(annotation, query(annotation))[0] == 0
    assert [each.fields for each in bridge.library.annotations()] == [annotation["pdfAnnotation"]]


@pytest.mark.parametrize("variant", SWITCH_VALUES["annotation_schema"])
def test_annotations_are_judged_as_jsonschema_judges_them(variant):
    schema = method_fields(variant, "object")["annotatePDF"]["pdfAnnotation"]
    samples = [
        sample_annotation(Switches(annotation_schema=other, rect=rect), "x")
        for other in SWITCH_VALUES["annotation_schema"]
        for rect in SWITCH_VALUES["rect"]
    ]
    flat = samples[0]
    samples += [flat | {"rect": flat["rect"] | {"z": 1}}, flat | {"pageIndex": -1}]
    samples += [flat | {"kind": "doodle"}, flat | {"documentID": new_id()[1:]}]
    verdicts = set()
    for sample in map(annotate, samples):
        valid = jsonschema.Draft202012Validator(schema).is_valid(sample["pdfAnnotation"])
        assert Bridge(annotation_schema=variant).pdf(sample)[0] == (0 if valid else 64)
        verdicts.add(valid)
    assert verdicts == {True, False}
