"""What each change to a folder writes."""

import os
import random
import re
import tracemalloc
from threading import Event

import pytest

from rooqi_queue import Attach, InputError, NotFoundError, Queue, StateError
from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.simulator import Faults
from rooqi_queue.sources import folder_scan


def prose(seed, paragraphs=5, size=60):
    source = random.Random(seed)
    return "".join(f"{source.randbytes(size).hex()}\n\n" for _ in range(paragraphs))


LONG = prose("long", 4, 2000)  # an append for each paragraph


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d", "DAY", text)


@pytest.mark.parametrize(
    ("on_edit", "texts"),
    [
        ("append", ["one\n\ntwo\n\n\n*Updated DAY*\n\nnew\n"]),
        ("new", ["one\n\nnew\n\ntwo\n", "one\n\ntwo\n"]),
        ("skip", ["one\n\ntwo\n"]),
    ],
)
def test_an_edit_in_the_middle(vault, on_edit, texts):
    for text in ("one\n\ntwo\n", "one\n\nnew\n\ntwo\n"):
        vault.save("a.md", text)
        vault.sync(on_edit=on_edit)
    assert list(map(undated, vault.texts())) == texts
    assert vault.sync(on_edit=on_edit) == {"unchanged": 1}


def test_ten_saves_cost_one_write(vault):
    for start in ("", "# Final\n"):
        for number in range(10):
            vault.save("a.md", f"{start}draft {number}\n")
            vault.ingest()
        vault.save("a.md", start + "last\n" if start else "# Final\n")
        assert vault.sync() == {"replaced": 1}
    assert vault.notes() == [("Final", "# Final\nlast\n")]
    assert vault.appends() == ["# Final\n", "last\n"]


def test_a_write_that_a_batch_has_seen_is_never_replaced(vault):
    vault.save("a.md", "one\n")
    vault.ingest()
    vault.bridge.upcoming = [Faults(), Faults(crash_after_write=1)]
    vault.queue.drain(2)
    vault.save("a.md", "one\ntwo\n")
    assert vault.sync() == {"grown": 1}
    assert vault.appends() == ["one\n", "two\n"]


def test_two_files_with_one_text_are_two_notes(vault):
    vault.save("a.md", prose(1))
    vault.sync()
    vault.save("b.md", prose(1))
    vault.sync()
    assert vault.notes() == [("a", prose(1)), ("b", prose(1))]


def test_a_file_renamed_with_a_small_edit_is_the_same_note(vault):
    old = vault.save("a.md", prose(1))
    vault.sync()
    old.unlink()
    vault.save("sub/b.md", prose(1) + "more\n")
    assert vault.sync() == {"renamed": 1, "grown": 1}
    vault.save("a.md", "another\n")
    vault.sync()
    assert vault.notes() == sorted([("a", prose(1) + "more\n"), ("a", "another\n")])


def test_files_that_are_renumbered_keep_their_notes(vault, monkeypatch):
    monkeypatch.setattr(folder_scan, "is_stamp_reliable", lambda _: True)
    files = [vault.save(f"{number}.md", prose(number)) for number in (3, 2, 1)]
    vault.sync()
    for file in files:
        file.rename(file.with_stem(str(int(file.stem) + 1)))
    assert vault.sync() == {"renamed": 3, "unchanged": 3}
    assert len(vault.appends()) == 3


def test_a_rename_is_found_though_the_file_was_not_yet_still_at_a_daily_scan(vault):
    old = vault.save("a.md", prose(1))
    vault.sync()
    old.unlink()
    vault.save("b.md", prose(1) + "more\n")
    assert vault.scan().unsettled == 1
    vault.now += 2 * 86_400
    assert vault.scan().grown == 1


def test_a_deleted_file_is_recorded_once_and_may_come_back(vault):
    file = vault.save("a.md", "one\n")
    vault.sync()
    file.unlink()
    assert (vault.sync(), vault.sync()) == ({"deleted": 1}, {})
    vault.save("a.md", "one\n")
    assert vault.sync() == {"unchanged": 1}
    assert vault.appends() == ["one\n"]


def test_an_excluded_file_is_not_deleted(vault):
    vault.save("a.md", "one\n")
    vault.sync()
    assert vault.ingest(exclude=["a.md"]) == {}


def test_a_file_is_one_note_however_it_is_reached(vault, tmp_path, monkeypatch):
    file = vault.save("sub/a.md", "one\n")
    (tmp_path / "link").symlink_to(vault.path)
    (tmp_path / "alias.md").symlink_to(file)
    vault.sync(file)
    monkeypatch.chdir(vault.path)
    for way in (".", "sub", "sub/../sub/a.md", tmp_path / "link", tmp_path / "alias.md", tmp_path):
        assert vault.sync(way) == {"unchanged": 1}
    assert vault.scan(name="vault", stillness=0).unchanged == 1
    assert vault.notes() == [("a", "one\n")]


def test_a_folder_moved_whole_is_the_same_notes(vault, tmp_path):
    for name, text in {"a.md": prose(1), "x/b.md": "", "x/c.md": "short\n"}.items():
        vault.save(name, text)
    vault.sync()
    vault.path = vault.path.rename(tmp_path / "elsewhere")
    vault.save("x/c.md", "short\nand much longer now\n")
    assert vault.sync() == {"renamed": 3, "unchanged": 2, "grown": 1}
    assert len(vault.notes()) == 3


def test_a_configured_source_keeps_its_settings_by_name_or_by_path(vault):
    vault.save("a.md", "one\n")
    vault.save("private/b.md", "secret\n")
    source = SourceSettings(name="vault", path=str(vault.path), exclude=("private/",))
    queue = Queue(vault.queue.journal, config=Config(source=(source,)))
    assert (queue.ingest(f"{vault.path}/").new, queue.ingest("vault").new) == (1, 0)
    assert len(queue.cancel_source("vault")) == 1


def test_a_backfill_is_taken_in_parts_newest_first(vault):
    for age in (3, 1, 9, 2):
        os.utime(vault.save(f"{age}.md", f"{age}\n"), (0, vault.now - age * 86_400))
    assert vault.sync(since="7d", limit=2) == {"new": 2, "held_back": 1, "too_old": 1}
    assert vault.texts() == ["1\n", "2\n"]
    assert vault.sync(limit=2) == {"new": 2, "unchanged": 2}


def test_a_dry_run_and_a_stopped_scan_queue_nothing(vault):
    vault.save("a.md", "one\n")
    assert vault.queue.ingest(vault.path, dry_run=True).approvals_left == 2
    stop = Event()
    stop.set()
    vault.queue.scan(SourceSettings(path=str(vault.path), stillness=0), stop)
    assert vault.queue.jobs() == []
    assert vault.ingest() == {"new": 1}


def test_items_are_collected_in_a_note_for_each_day(vault):
    days = []
    for items in ([("1", "A", "a")], [("1", "A", "a"), ("2", "B", "b"), ("3", "C", "c")]):
        days.append(f"News {vault.today}")
        vault.queue.sync("news", items, collect="News %Y-%m-%d")
        vault.queue.drain()
        vault.now += 86_400
    assert vault.notes() == [(days[0], "\n## A\n\na\n"), (days[1], "\n## B\n\nb\n\n## C\n\nc\n")]


def test_items_are_collected_in_a_note_that_exists(vault):
    note = vault.bridge.library.add_note("Inbox", "mine\n")
    vault.queue.enqueue(Attach(note, key="inbox"))
    vault.save("a.md", "one\n")
    vault.sync(collect="inbox")
    assert vault.notes() == [("Inbox", "mine\n\n## a\n\none\n")]


def test_a_callers_items_are_synced_or_refused_whole(vault):
    sync = vault.queue.sync
    sync("books", [("1", "Dune", "one\r\n"), ("2", "Emma", "")])
    vault.queue.drain()
    report = sync("books", [("1", "Dune", "one\ntwo\n")], complete=True)
    assert (report.grown, report.deleted) == (1, 1)
    with pytest.raises(InputError, match=r"item 2: .*twice"):
        sync("books", [("3", "a", "a"), ("3", "b", "b")])
    vault.queue.drain()
    assert vault.notes() == [("Dune", "one\ntwo\n"), ("Emma", "")]


def test_a_table_is_followed_through_sorting_growth_and_a_move(vault):
    table = vault.save("t.csv", "title,text\nA,one\nB,two\nC,three\n")
    vault.sync(table)
    vault.save("t.csv", "title,text\nB,two and more\nA,one\n")
    assert vault.sync(table) == {"grown": 1, "unchanged": 1, "deleted": 1}
    assert "new" not in vault.sync(table.rename(vault.path / "u.csv"))
    assert vault.texts() == ["one", "three", "two and more"]


@pytest.mark.parametrize("approvals", range(5))
def test_after_a_cancel_the_next_scan_queues_only_what_is_missing(vault, approvals):
    vault.save("a.md", LONG)
    vault.ingest()
    vault.queue.drain(approvals)
    [cancelled] = vault.queue.cancel(1)
    with pytest.raises(StateError, match="Ingest that again"):
        vault.queue.retry(cancelled.id)
    vault.save("a.md", LONG + "more\n")
    vault.sync()
    assert vault.texts() == [LONG + "more\n"]


@pytest.mark.parametrize("fault", ["crash_before_write", "crash_after_write"])
def test_a_cancelled_write_that_may_have_landed_is_neither_doubled_nor_lost(vault, fault):
    vault.save("a.md", LONG)
    vault.ingest()
    vault.bridge.upcoming = [Faults(), Faults(), Faults(**{fault: 1})]
    vault.queue.drain(3)
    assert vault.queue.cancel(1)[0].maybe_written == 1
    vault.sync()
    assert vault.texts() == [LONG]


def test_a_cancel_in_yesterdays_running_note_leaves_no_hole(vault):
    vault.save("a.md", LONG)
    vault.ingest(collect="Digest %d")
    vault.queue.drain(2)
    vault.now += 86_400
    vault.save("a.md", LONG + "more\n")
    vault.ingest(collect="Digest %d")
    vault.queue.cancel(2)
    vault.sync(collect="Digest %d")
    assert [vault.texts()[0].count(paragraph) for paragraph in LONG.split()] == [1] * 4


def test_cancelling_a_folder_spares_its_neighbours(vault):
    for name in ("a/1.md", "a/deep/2.md", "ab/3.md"):
        vault.save(name, name)
    vault.ingest()
    assert len(vault.queue.cancel_source(vault.path / "a")) == 2
    with pytest.raises(NotFoundError, match="Nothing was ever ingested"):
        vault.queue.cancel_source(vault.path / "typo")
    vault.queue.drain()
    assert vault.texts() == ["ab/3.md"]


def test_unchanged_files_are_not_opened(vault, monkeypatch):
    monkeypatch.setattr(folder_scan, "is_stamp_reliable", lambda _: True)
    vault.save("a.md", "one\n")
    vault.ingest()
    monkeypatch.setattr(folder_scan, "read_note", None)
    assert vault.ingest() == {"unchanged": 1}


def test_memory_does_not_grow_with_the_folder(vault):
    peaks = []
    for folder, files in (("warm", 1), ("few", 3), ("many", 12)):
        for number in range(files):
            vault.save(f"{folder}/{number}.md", ("word " * 1000 + "\n\n") * 100)
        tracemalloc.start()
        vault.ingest(vault.path / folder, encoding="utf-8")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
