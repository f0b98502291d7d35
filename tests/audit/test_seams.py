"""Forget, replay, restore and the probe, one after another."""

from pathlib import Path
from threading import Event

from msgspec.structs import replace

from rooqi_queue import Append, Filter, Note, Queue
from rooqi_queue.doctor.probe import Probe
from rooqi_queue.doctor.profile import check_profile
from rooqi_queue.journal.writes.probe import PROBE_SOURCE
from tests.audit.test_forget import SECRETS, traces
from tests.audit.test_replay import annotate


def probe_and_delete_its_note(queue):
    runner = queue.runner()
    with runner.taken(Event()):
        assert runner.why_unreachable() is None
        Probe(runner, queue.config, Event(), lambda _: None).run()
    note = queue.jobs(source=PROBE_SOURCE)[-1].document
    queue.bridge.library.delete_note(note)
    return note


def test_the_probes_note_is_replayed_and_read_back_only_if_it_is_named(simulated):
    queue = simulated()
    queue.enqueue(Note("Mine", "text"))
    queue.drain()
    note = probe_and_delete_its_note(queue)
    assert queue.replay(everything=True).documents == 1
    assert queue.drain().ok and queue.verify_remote(everything=True).ok
    assert not queue.verify_remote(note).ok
    assert queue.replay(where=Filter(source=PROBE_SOURCE)).documents == 1


def test_a_library_without_the_probes_note_does_not_pass_for_a_new_one(simulated):
    queue = simulated()
    annotate(queue, 2)
    probe_and_delete_its_note(queue)
    queue.bridge.library.forget_ids()
    queue.replay(everything=True)
    queue.drain()
    assert len(queue.bridge.library.annotations()) == 2


def test_the_look_ups_of_a_drain_do_not_bring_forgotten_words_back(simulated):
    queue = simulated()
    note, _ = queue.enqueue_many([Note(*SECRETS[:2], key="k"), Note("kept title", "kept")])
    queue.drain()
    queue.forget("k")
    queue.bridge.library.set_text(note.document, f"{SECRETS[1]} typed by hand")
    queue.enqueue(Append("k", "goes on"))  # stale, so the note is read
    queue.replay(everything=True)  # and the library is listed
    assert queue.drain().ok
    assert {"list", "read"} <= {call.args[0] for call in queue.bridge.calls}
    assert SECRETS[1] in queue.read("k").text and SECRETS[0] in str(queue.list_documents())
    assert traces(queue) == set() and queue.verify().ok
    assert b"kept title" in queue.show(f"batch:{len(queue.bridge.calls)}").stdout


def test_doctor_does_not_judge_the_profile_by_a_forgotten_read(simulated):
    queue = simulated()
    queue.enqueue(Note("Title", "text", key="k"))
    queue.drain()
    queue.read("k")
    queue.forget("k")
    assert "failed" not in {finding.level for finding in check_profile(queue)}


def test_the_commands_say_what_forget_left_and_what_it_took(shell):
    for command in ("replay", "--all"), ("forget", "--older-than", "1d", "--yes"):
        assert "no journal" in shell(*command, code=64).stderr
    with shell.queue() as queue:
        queue.enqueue(Append("Diary", "Day one", create=True))
        queue.drain()
        queue.replay(everything=True)
        queue.drain()
        backup = queue.backup(shell.folder / "backup.db").path
    aside = Queue.restore(backup, shell.journal).replaced
    assert "Forgot 2 texts" in shell("forget", "Diary", "--yes").stdout
    assert b"Diary" not in Path(aside).read_bytes()
    assert shell("replay", "--all").stdout.startswith("Nothing was queued.\nLeft out 2")
    assert "Nothing was checked" in shell("verify", "--remote").stderr
    assert shell("log").stdout.count("a replay") == 2


def test_a_farewell_after_the_reply_is_not_taken_for_the_note(simulated):
    queue = simulated()
    queue.enqueue(Note("Title", "text"))
    queue.drain()
    plain = queue.bridge.transcript

    def with_farewell(*call):
        said = plain(*call)
        return replace(said, stdout=said.stdout + b'{"code":"ready"}\n')

    queue.bridge.transcript = with_farewell
    assert queue.verify_remote(everything=True).ok
    assert "failed" not in {finding.level for finding in check_profile(queue)}
