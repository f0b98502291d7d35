import shutil
import sqlite3
from contextlib import closing
from threading import Event, Thread

import pytest

from rooqi_queue import Append, InputError, JournalError, Note, Queue, StateError
from tests.simulated import SimulatedBridge


class Life:
    """A journal that is backed up, goes on, and is then lost."""

    def __init__(self, folder, **switches):
        self.path, self.backup = folder / "journal.db", folder / "backup.db"
        self.bridge = SimulatedBridge(**switches)
        self.queue = Queue(self.path, bridge=self.bridge)

    def send(self, *jobs):
        self.queue.enqueue_many(jobs)
        return self.queue.drain()

    def restore(self):
        self.queue.close()
        shutil.copyfile(self.backup, self.path)
        self.queue = Queue(self.path, bridge=self.bridge)


@pytest.fixture
def life(tmp_path):
    life = Life(tmp_path, repeat="current")
    life.send(Note("Log", "start\n", key="log"))
    yield life
    life.queue.close()


def test_what_waited_at_a_backup_is_still_merged_and_not_written_again(life):
    life.queue.enqueue_many([Append("log", "a\n"), Append("log", "b\n")])
    head = life.queue.backup(life.backup).head
    assert life.backup.stat().st_mode & 0o777 == 0o600
    assert life.queue.drain().completed == 1 and life.queue.verify(head).ok
    life.restore()
    assert life.queue.drain().ok and life.queue.verify(head).ok
    assert life.bridge.notes() == [("Log", "start\na\nb\n")]


def test_merged_appends_that_come_again_after_a_drain_are_not_doubled(life):
    life.queue.backup(life.backup)
    lost = [Append("log", f"Line {n} of what was written later\n", key=str(n)) for n in range(3)]
    life.send(*lost)
    life.restore()
    assert life.send(lost[0]).ok and life.send(Append("log", "new\n")).ok
    assert life.send(Append("log", "keyed\n", key="new")).approvals == 1
    assert life.send(*lost).jobs["blocked"] == 1
    text = "".join(job.text for job in lost)
    assert life.bridge.notes() == [("Log", f"start\n{text}new\nkeyed\n")]


def test_a_repeated_line_is_not_taken_for_a_lost_one(life):
    life.send(Append("log", "tick\n"))
    life.queue.backup(life.backup)
    life.send(Append("log", "tick\n", key="lost"))
    life.restore()
    assert life.send(Append("log", "tick\n")).ok
    assert life.send(Append("log", "tick\n", key="other")).jobs["blocked"] == 1
    assert life.bridge.notes() == [("Log", "start\n" + "tick\n" * 3)]


def test_a_file_that_grew_on_both_sides_of_the_loss_has_each_paragraph_once(life, tmp_path):
    file = tmp_path / "diary.md"
    for day in range(3):
        with file.open("a") as diary:
            diary.write(f"What happened on day {day}.\n\n")
        life.queue.ingest(file)
        report = life.queue.drain()
        if day == 0:
            life.queue.backup(life.backup)
        elif day == 1:
            life.restore()
    text = "".join(text for _, text in life.bridge.notes())
    assert report.ok and [text.count(f"day {day}") for day in range(3)] == [1, 1, 1]


def test_new_notes_cost_no_reads_even_if_an_old_note_was_deleted(life):
    life.queue.backup(life.backup)
    life.bridge.library.delete_note(life.queue.job("log").document)
    life.restore()
    report = life.send(*(Note(f"N{n}", "text", key=str(n) + "k") for n in range(32)))
    assert report.ok and report.approvals == 4 + 2


def test_a_backup_taken_during_work_is_consistent(life, tmp_path):
    stop = Event()

    def work():
        while not stop.is_set():
            life.send(Append("log", "line\n"))

    worker = Thread(target=work)
    worker.start()
    try:
        paths = [life.queue.backup(tmp_path).path for _ in range(5)]
    finally:
        stop.set()
        worker.join()
    assert len(set(paths)) == 5 and life.queue.verify().ok
    for path in paths:
        with Queue(path) as copy:
            assert copy.verify().ok


def test_a_backup_replaces_nothing_unasked(life, tmp_path):
    life.queue.backup(life.backup)
    for target, cause in [(life.backup, "exists"), (tmp_path / "no" / "b.db", "does not exist")]:
        with pytest.raises(InputError, match=cause):
            life.queue.backup(target)
    for folder in ("Backups/", "Backups/."):
        with pytest.raises(InputError, match="Backups does not exist"):
            life.queue.backup(f"{life.path.parent}/{folder}")
    assert not (life.path.parent / "Backups").exists()
    with pytest.raises(InputError, match="own files"):
        life.queue.backup(life.path, overwrite=True)
    life.queue.backup(life.backup, overwrite=True)


def test_restore_refuses_a_bad_backup_and_a_journal_in_use(life, tmp_path):
    life.queue.backup(life.backup)
    with pytest.raises(StateError, match="in use"):
        Queue.restore(life.backup, life.path)
    life.queue.close()
    before, bad = life.path.read_bytes(), tmp_path / "bad.db"
    for content in (b"", b"plain text" * 99, life.backup.read_bytes()[:9000]):
        bad.write_bytes(content)
        with pytest.raises(InputError, match="backup"):
            Queue.restore(bad, life.path)
    with closing(sqlite3.connect(life.backup)) as connection, connection:
        connection.execute("UPDATE texts SET body = 'other'")
    with pytest.raises(JournalError, match="fails its check"):
        Queue.restore(life.backup, life.path)
    assert life.path.read_bytes() == before


def test_the_command_restores_over_a_damaged_journal_and_keeps_it(shell):
    shell("add", "--title", "One", "--text", "words")
    shell("backup", "backup.db")
    shell.journal.write_bytes(b"damaged" * 1000)
    replaced = shell.json("restore", "backup.db")["replaced"]
    assert (shell.folder / replaced).read_bytes() == b"damaged" * 1000
    shell("drain")
    assert shell.notes() == [("One", "words")]
