import shutil
from pathlib import Path

from rooqi_queue import Note, Queue
from rooqi_queue.bridge import lanes
from rooqi_queue.testing import InstantBridge


def test_a_transport_whose_approval_carries_many_batches_is_one_new_module(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).with_name("pipe_lane.py"), tmp_path / "pipe.py")
    monkeypatch.setattr(lanes, "__path__", [*lanes.__path__, str(tmp_path)])
    with Queue(tmp_path / "journal.db", bridge=(bridge := InstantBridge())) as queue:
        queue.enqueue_many(Note(f"note {number}", "text") for number in range(40))
        assert queue.status().approvals_left == 1
        report = queue.drain()
        assert report.ok and report.approvals == 1 and queue.verify().ok
        assert {batch.transport for batch in queue.batches()} == {"pipe"}
    assert [note.text for note in bridge.notes.values()] == ["text"] * 40
