"""Sync with a journal that has lost its recent past, or its text."""

import pytest

from rooqi_queue import Queue
from tests.sources.test_sync import prose


@pytest.fixture
def restore(vault, tmp_path):
    """A backup is taken once `old.md` is written. Calling this goes back to it."""
    vault.save("old.md", prose("old"))
    vault.sync()
    vault.queue.backup(tmp_path / "backup.db")

    def restore():
        vault.queue.close()
        Queue.restore(tmp_path / "backup.db", tmp_path / "journal.db")
        vault.open(tmp_path / "journal.db")

    return restore


def blocked(vault):
    return len(vault.queue.jobs("blocked"))


def test_what_was_synced_after_the_backup_is_not_written_again(vault, restore):
    for rounds in (1, 2):
        vault.save("old.md", prose("old") + prose("more", rounds))
        vault.save("new.md", prose("new", rounds))
        vault.sync()
    notes = vault.notes()
    restore()
    vault.save("fresh.md", "fresh\n")
    vault.sync()
    assert (vault.notes(), blocked(vault)) == ([("fresh", "fresh\n"), *notes], 0)
    vault.save("new.md", prose("new", 3))
    vault.sync()
    assert dict(vault.notes())["new"] == prose("new", 3)


def test_a_write_that_is_partly_there_is_blocked(vault, restore):
    vault.save("old.md", prose("old") + prose("more", 1))
    vault.sync()
    notes = vault.notes()
    vault.save("old.md", prose("old") + prose("more", 2))
    restore()
    vault.sync()
    assert (vault.notes(), blocked(vault)) == (notes, 1)


@pytest.mark.parametrize("is_listed_first", [False, True])
@pytest.mark.parametrize("name", ["new", "old"])
def test_a_file_that_cannot_be_recognised_is_blocked(vault, restore, name, is_listed_first):
    file = vault.save(f"{name}.md", prose(name))
    vault.sync()
    file.rename(vault.path / "renamed.md")
    vault.sync()
    vault.save("renamed.md", prose("rewritten"))
    vault.sync()
    notes = vault.notes()
    restore()
    if is_listed_first:
        vault.queue.list_documents()
    vault.sync()
    assert (vault.notes(), blocked(vault)) == (notes, 1)
    vault.queue.retry()
    vault.save("later.md", "later\n")
    vault.sync()
    assert (len(vault.notes()), blocked(vault)) == (len(notes) + 2, 0)


def test_a_stray_is_noticed_though_the_list_lacks_a_note(vault, restore):
    [old] = vault.bridge.library.notes()
    file = vault.save("new.md", prose("new"))
    vault.sync()
    vault.bridge.library.delete_note(old.id)
    file.rename(vault.path / "renamed.md")
    restore()
    vault.sync()
    assert (len(vault.notes()), blocked(vault)) == (1, 1)
    vault.queue.retry()
    vault.queue.drain()
    assert (len(vault.notes()), blocked(vault)) == (2, 0)


@pytest.mark.parametrize("days", [0, 1])
def test_collected_items_are_not_written_again(vault, restore, days):
    vault.save("new.md", prose("new"))
    vault.sync(collect="Digest %d")
    notes = vault.notes()
    restore()
    vault.now += days * 86_400
    vault.sync(collect="Digest %d")
    assert vault.notes() == notes
    assert bool(blocked(vault)) == bool(days)


def test_after_forget_sync_goes_on_and_the_journal_spells_nothing(vault):
    vault.save("zebra-name.md", "zebra draft\n")
    vault.ingest()
    file = vault.save("zebra-name.md", "zebra text\n")
    vault.ingest()
    table = vault.save("zebra.csv", "key,title,text\nzebra-key,zebra title,zebra cell\n")
    vault.sync(table, collect="zebra digest")
    vault.sync()
    for note in vault.bridge.library.notes():
        vault.queue.forget(note.id)
    assert not any(b"zebra" in one.read_bytes() for one in vault.path.parent.glob("journal.db*"))
    file.touch()
    table.touch()
    assert vault.sync() == vault.sync(table, collect="zebra digest") == {"unchanged": 1}
    vault.save("zebra-name.md", "zebra text\nmore\n")
    vault.sync()
    assert dict(vault.notes())["zebra-name"] == "zebra text\nmore\n"
