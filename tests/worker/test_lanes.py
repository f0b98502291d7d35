"""Draining on the MCP lane: what one approval covers, and how a person keeps control of it."""

from dataclasses import replace
from threading import Event

import msgspec
import pytest

from rooqi_queue import Annotation, Append, Config, Note, Queue
from rooqi_queue.doctor.trial import try_out
from rooqi_queue.simulator import Faults, Simulator, sample_annotation
from tests.simulated import SimulatedSession

HOUR = 3600


@pytest.fixture
def proved(desk):
    def proved(switches=None, **worker):
        made = desk(switches=switches, **{"linger": 0} | worker)
        try_out(made.queue, Event(), lambda _: None, is_probing=True)
        before = made.bridge.library.windows()
        made.opened = lambda: made.bridge.library.windows() - before
        return made

    return proved


def texts(desk):
    return [text for title, text in desk.bridge.notes() if "probe" not in title]


def refusals(desk):
    query = "SELECT count(*) FROM attempts WHERE outcome = 'refused'"
    return desk.queue.journal.connection.execute(query).fetchone()[0]


def test_the_forecast_mentions_the_probe_until_it_has_run(desk):
    desk = desk()
    desk.add(16 * 20)
    assert desk.queue.status().hint is None
    desk.add()
    assert "doctor --probe" in desk.queue.status().hint == desk.queue.plan().hint
    try_out(desk.queue, Event(), lambda _: None, is_probing=True)
    assert (desk.queue.status().approvals_left, desk.queue.status().hint) == (1, None)


def test_notes_a_long_note_read_backs_and_pdfs_share_the_approval_that_was_announced(proved):
    desk, said = proved(), []
    queue, library, long = desk.queue, desk.bridge.library, "A paragraph.\n\n" * 2000
    stranger = library.add_note("By hand", "typed\n")
    remark = sample_annotation(desk.bridge.switches, "remark")
    queue.enqueue_many([Note("long", long), Append(stranger, "more"), Annotation(remark)])
    desk.add(40, text="short")
    spent, [planned] = queue.status().approvals_spent, queue.plan().batches
    report = queue.drain(1, listener=lambda event: said.append((event, desk.opened())))
    (window, opened_before), *progress = said
    assert (window.summary, opened_before) == ("one approval will write to 43 notes", 0)
    assert planned.summary == window.summary and "of about 88 requests" in progress[0][0]
    assert report.ok and report.approvals == desk.opened() == 1
    assert sorted(texts(desk)) == [long, *["short"] * 40, "typed\nmore"]
    assert len(library.annotations()) == 1 and queue.verify().ok
    desk.now += 1
    counted = sum(bucket.approvals for bucket in queue.activity())
    assert queue.status().approvals_spent == counted == spent + 1 == library.windows()


def test_the_record_names_the_connection_and_forget_reaches_its_results(proved):
    desk = proved()
    queue = desk.queue
    notes = queue.enqueue_many(Note(f"note {n}", f"secret {n}.") for n in range(20))
    queue.drain()
    assert queue.verify_remote(everything=True).approvals == 1
    last = queue.log(limit=1).entries[0].batch
    reads = [queue.show(f"batch:{last - back}") for back in range(20)]
    assert {(*read.arguments, read.connection, read.exit_code) for read in reads} == {
        ("mcp", reads[0].connection, None)
    }
    assert b"secret 19." in reads[0].stdout
    queue.forget(notes[-1].id)
    assert b"secret" not in queue.show(f"batch:{last}").stdout and queue.verify().ok


def test_pdf_work_that_no_tool_takes_waits_for_the_notes(proved):
    access = {"tool": "rooqi_request_access", "arguments": {"scope": "write"}}
    desk = proved({"mcp_access": "tool"})
    desk.config = msgspec.convert({"bridge": {"mcp": {"access": access}}}, Config)
    desk.restart()
    try_out(desk.queue, Event(), lambda _: None, is_probing=True)
    for number in range(3):
        desk.add(20)
        desk.queue.enqueue(Annotation(sample_annotation(desk.bridge.switches, str(number))))
    assert desk.queue.status().approvals_left == desk.queue.drain().approvals == 2


@pytest.mark.parametrize("settings", [None, {"enabled": False}, {"create": "another"}])
def test_batches_are_used_where_the_lane_saves_nothing_or_is_not_as_proved(proved, settings):
    desk = proved()
    calls, count = len(desk.bridge.library.tool_calls()), 40 if settings else 16
    config = msgspec.convert({"bridge": {"mcp": settings or {}}}, Config)
    queue = Queue(desk.queue.journal, bridge=desk.bridge, config=config)
    desk.add(count)
    assert queue.status().approvals_left == queue.drain().approvals == -(-count // 16)
    assert len(desk.bridge.library.tool_calls()) == calls


@pytest.mark.parametrize(("answer", "stop"), [("deny", "denied"), ("timeout", "timed out")])
def test_a_window_that_is_not_approved_ends_the_drain(proved, answer, stop):
    desk = proved()
    desk.add(40)
    desk.bridge.upcoming = [Faults(approval=answer)]
    assert (desk.queue.drain().stop, desk.opened(), texts(desk)) == (stop, 1, [])
    assert desk.queue.drain().ok and desk.opened() == 2


def test_notes_that_were_typed_in_are_no_denial_and_cost_no_approval(proved):
    desk = proved()
    notes = desk.queue.enqueue_many(Note(str(number)) for number in range(20))
    desk.queue.drain()
    for note in notes:
        desk.bridge.library.type_in(note.document, "typed ")
        desk.queue.enqueue(Append(note.document, "ours"))
    assert desk.queue.drain().ok and (desk.opened(), texts(desk)) == (2, ["typed ours"] * 20)


@pytest.mark.parametrize("codes", ["camel", "single", "misleading"])
def test_the_end_of_a_grant_charges_no_job(proved, codes):
    desk = proved({"mcp_grant": "calls", "mcp_grant_limit": 31, "codes": codes})
    before = refusals(desk)
    desk.add(60, text="text")
    assert desk.queue.drain(2).stop == "limit" and desk.queue.drain().ok
    assert (texts(desk), desk.opened(), refusals(desk)) == (["text"] * 60, 4, before)


@pytest.mark.parametrize("tools", ["all", "no_reads"])
@pytest.mark.parametrize("codes", ["camel", "misleading"])
def test_a_refused_first_call_is_no_denial(proved, codes, tools):
    desk = proved({"codes": codes, "mcp_tools": tools})
    notes = desk.queue.enqueue_many(Note(str(number)) for number in range(20))
    desk.queue.drain()
    desk.bridge.faults = Faults(refuse_marker="poison")
    if tools == "all":
        desk.queue.enqueue(Note("poison"))
    for note, text in zip(notes, ["poison", *["ours"] * 19], strict=True):
        desk.queue.enqueue(Append(note.document, text))
    desk.run(HOUR)
    assert (desk.holding, texts(desk).count("ours")) == (None, 19)


@pytest.mark.parametrize("tools", ["all", "no_reads"])
@pytest.mark.parametrize("limit", [9, 23])
def test_a_test_of_the_approval_writes_nothing_where_ids_are_forgotten(proved, tools, limit):
    desk = proved({"mcp_tools": tools})
    bridge, before = desk.bridge, len(desk.bridge.library.writes())
    grant = {"mcp_grant": "calls", "mcp_grant_limit": limit, "mcp_ids": "forgotten"}
    bridge.simulator = Simulator(bridge.library, replace(bridge.switches, **grant))
    bridge.faults = Faults(refuse_marker="poison")
    desk.queue.enqueue_many(Note(str(n), "poison" if n == 3 else "text") for n in range(30))
    report = desk.queue.drain()
    assert (report.stop, report.jobs["blocked"]) == ("finished", 1)
    assert (texts(desk).count("text"), len(bridge.library.writes()) - before) == (29, 59)


def test_a_test_of_the_approval_is_committed_before_it_is_made(proved, monkeypatch):
    desk = proved({"mcp_grant": "calls", "mcp_grant_limit": 31})
    desk.add(40)
    call_tool, seen = SimulatedSession.call_tool, []

    def watched(session, name, arguments, limit):
        if "list" in name:
            with Queue(desk.queue.journal.path) as other:
                logged = [e for e in other.log().entries if e.event == "tested approval"]
            seen.append([entry.details for entry in logged] == [{"tool": name}])
        return call_tool(session, name, arguments, limit)

    monkeypatch.setattr(SimulatedSession, "call_tool", watched)
    assert desk.queue.drain().ok and seen == [True] and desk.queue.verify().ok


@pytest.mark.parametrize(("grant", "windows"), [("each_call", 6 + 3), ("connection", 1)])
def test_a_server_that_begins_to_ask_at_every_call_is_given_up(proved, grant, windows):
    desk, said = proved(), []
    bridge, is_asking = desk.bridge, grant == "each_call"
    bridge.simulator = Simulator(bridge.library, replace(bridge.switches, mcp_grant=grant))
    bridge.faults = Faults(approval_delay=1.5, delay=0.5)
    desk.add(50)
    assert desk.queue.drain(listener=said.append).ok and len(texts(desk)) == 50
    assert (desk.opened(), "now waits" in str(said)) == (windows, is_asking)


def test_pull_asks_again_when_an_approval_runs_out_early(proved, tmp_path):
    desk, costs = proved({"mcp_grant": "calls", "mcp_grant_limit": 12}), []
    desk.add(30)
    desk.queue.drain()
    before = desk.opened()
    saved = desk.queue.pull(tmp_path / "a", agree=lambda cost: cost.is_estimate)
    assert (saved.saved, desk.opened() - before, bool(saved.stopped)) == (11, 1, True)
    saved = desk.queue.pull(tmp_path / "b", agree=lambda cost: not costs.append(cost.approvals))
    assert (saved.saved, saved.approvals, costs) == (31, 3, [1, 2])


def test_pull_goes_past_a_note_that_is_refused(proved, tmp_path):
    desk = proved({"echo": "none"})
    notes = desk.queue.enqueue_many(Note(str(number)) for number in range(3))
    desk.queue.drain()
    desk.bridge.faults = Faults(refuse_marker=notes[1].document)
    saved = desk.queue.pull(tmp_path / "out", agree=lambda _: True)
    assert (saved.saved, saved.unreadable, saved.stopped, saved.approvals) == (3, ["1"], None, 1)


def test_changed_tools_are_not_called(proved):
    desk, said = proved(), []
    bridge, calls = desk.bridge, len(desk.bridge.library.tool_calls())
    bridge.simulator = Simulator(bridge.library, replace(bridge.switches, mcp_schemas="changed"))
    desk.add(40)
    assert desk.queue.drain(listener=said.append).ok and "have changed" in said[1]
    assert (len(bridge.library.tool_calls()), desk.opened()) == (calls, 3)


@pytest.mark.parametrize("way", ["paused", "interrupted"])
def test_it_stops_within_a_batch(proved, way):
    desk, stop = proved(), Event()
    desk.add(200)
    halt = desk.queue.pause if way == "paused" else stop.set
    report = desk.queue.drain(listener=lambda event: isinstance(event, str) and halt(), stop=stop)
    assert report.stop == way and 32 <= len(texts(desk)) <= 32 + 16
    assert report.jobs["uncertain"] == 0


def test_jobs_that_come_after_the_announcement_need_their_own_approval(proved):
    desk, announced = proved(), []

    def listen(event):
        if not isinstance(event, str):
            announced.append((event.documents, len(texts(desk))))
            desk.add(30 if len(announced) == 1 else 0)

    desk.add(20)
    assert desk.queue.drain(listener=listen).ok and announced == [(20, 0), (30, 20)]


def test_what_restored_notes_lack_is_written_under_the_approval_that_read_them(proved, tmp_path):
    desk, vault = proved(), tmp_path / "vault"
    vault.mkdir()

    def sync(*paragraphs):
        for number in range(3):
            desk.save(vault / f"{number}.md", "\n\n".join(f"{p} {number}." for p in paragraphs))
        desk.now += HOUR
        desk.queue.ingest(vault)
        return desk.queue.status().approvals_left, desk.queue.drain().approvals

    sync("First of")
    desk.queue.backup(tmp_path / "backup.db")
    sync("First of", "Second of")
    desk.queue.close()
    Queue.restore(tmp_path / "backup.db", tmp_path / "journal.db")
    desk.restart()
    assert sync("First of", "Second of", "Third of") == (1, 1)
    assert [text.count(" of ") for text in texts(desk)] == [3] * 3


def test_an_unattended_approval_covers_at_most_max_writes(proved):
    desk = proved(max_writes=50, daily_budget=10)  # the probe has spent 8
    desk.add(120)
    desk.run(HOUR)
    assert (len(texts(desk)), desk.opened(), desk.holding) == (100, 2, "budget")
    assert "write to 50 notes, with about 2 more to follow" in desk.notices[0][1]


@pytest.mark.parametrize(("keep", "windows"), [(0, 10), ("4h", 3)])
def test_a_kept_connection_serves_later_drains(proved, keep, windows):
    desk = proved(keep_connection=keep)
    for _ in range(10):
        desk.add()
        desk.run(HOUR)
    assert (len(texts(desk)), desk.opened()) == (10, windows)


def test_a_kept_connection_needs_no_budget_and_ends_at_a_pause(proved):
    desk = proved(keep_connection="8h", daily_budget=9)
    for step in (desk.add, desk.add, desk.queue.pause, desk.queue.resume, desk.add):
        step()
        desk.run(HOUR)
    assert (len(texts(desk)), desk.opened(), desk.holding) == (2, 1, "budget")
