"""Scanning folders, tables and a caller's items."""

import os
import tracemalloc
from pathlib import Path
from threading import Event

import pytest

from rooqi_queue import Attach, InputError, NotFoundError, Queue
from rooqi_queue.config import Config
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.simulator import Faults
from rooqi_queue.sources import folder_scan, list_scan, scan
from rooqi_queue.sources.fetching import FetchError
from rooqi_queue.sources.kinds import feed, folder
from tests.sources.conftest import POST, TUESDAY, counts, prose, serve

CHINESE = "# 读书笔记\n\n人是为了活着本身而活着，而不是为了活着之外的任何事物所活着。\n" * 3


def test_ten_saves_cost_one_write(vault):
    for start in ("", "# Final\n"):
        for number in range(10):
            vault.save("a.md", f"{start}draft {number}\n")
            vault.ingest()
        vault.save("a.md", start + "last\n" if start else "# Final\n")
        assert vault.sync() == {"replaced": 1}
    assert vault.notes() == [("a", "# Final\nlast\n")]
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
    for name, text in {"a.md": prose(1), "x/b.md": "b\n", "x/c.md": "short\n"}.items():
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
    path = vault.save("a.md", "one\n")
    report = vault.queue.ingest(vault.path, dry_run=True)
    assert report.approvals_left == 2
    assert [(n.title, n.place, n.text, n.job) for n in report.notes] == [
        ("a", str(path), "one\n", None)
    ]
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


def test_a_callers_items_are_listed_as_a_source_that_cannot_be_scanned(vault, monkeypatch):
    monkeypatch.chdir(vault.save("a.md", "not one of its items\n").parent)
    vault.queue.sync("books", [("1", "Dune", "A highlight.\n")])
    [source] = vault.queue.sources()
    assert (source.label, source.target, source.last_result) == ("books", "books", {"new": 1})
    assert not source.can_scan
    with pytest.raises(NotFoundError):
        vault.queue.scan_now("books")


def test_a_table_is_followed_through_sorting_growth_and_a_move(vault):
    table = vault.save("t.csv", "title,text\nA,one\nB,two\nC,three\n")
    vault.sync(table)
    vault.save("t.csv", "title,text\nB,two and more\nA,one\n")
    assert vault.sync(table) == {"grown": 1, "unchanged": 1, "deleted": 1}
    assert "new" not in vault.sync(table.rename(vault.path / "u.csv"))
    assert vault.texts() == ["one", "three", "two and more"]


def test_unchanged_files_are_not_opened(vault, monkeypatch):
    monkeypatch.setattr(folder_scan, "is_stamp_reliable", lambda _: True)
    vault.save("a.md", "one\n")
    vault.ingest()
    monkeypatch.setattr(folder, "read_bytes", None)
    assert vault.ingest() == {"unchanged": 1}


def test_memory_does_not_grow_with_the_folder(vault, monkeypatch):
    monkeypatch.setattr(scan, "WINDOW_CHARACTERS", 500_000)
    peaks = []
    for name, files in (("warm", 1), ("few", 3), ("many", 12)):
        for number in range(files):
            vault.save(f"{name}/{number}.md", (f"{name}{number} " * 1000 + "\n\n") * 100)
        tracemalloc.start()
        vault.ingest(vault.path / name, encoding="utf-8")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_a_table_too_changed_to_keep_in_memory_is_read_twice(vault, monkeypatch):
    monkeypatch.setattr(scan, "WINDOW_ITEMS", 3)
    monkeypatch.setattr(list_scan, "WINDOW_ITEMS", 3)
    for ending, found in (("", {"new": 8}), (" and more", {"grown": 8})):
        rows = "".join(f"{name},about {name}{ending}\n" for name in "abcdefgh")
        assert vault.sync(vault.save("t.csv", "title,text\n" + rows)) == found
    assert vault.texts() == [f"about {name} and more" for name in "abcdefgh"]


def test_every_source_is_listed_with_what_it_left_out_and_can_be_scanned_again(vault):
    vault.save("a.md", "![](cat.png)\n")
    for name, text in {"empty.md": "", "cat.png": "x", "private/b.md": "secret"}.items():
        vault.save(name, text)
    report = vault.queue.ingest(vault.path, exclude=["private/"])
    assert (report.left_out, report.attachments) == ({"empty": 1, "unsupported": 1}, 1)
    [status] = vault.queue.sources()
    assert (status.label, status.last_result, status.next_run) == (
        str(vault.path),
        {"new": 1},
        None,
    )
    assert status.left_out == [("cat.png", "unsupported"), ("empty.md", "empty")]
    vault.save("c.md", "new\n")
    assert counts(vault.queue.scan_now(status.label)) == {"new": 1, "unchanged": 1}


def test_a_folder_imported_twice_costs_no_approval(vault):
    vault.save("a.md", "one\n")
    vault.sync()
    windows = vault.bridge.library.windows()
    assert vault.sync() == {"unchanged": 1}
    assert (vault.bridge.library.windows(), vault.notes()) == (windows, [("a", "one\n")])


def test_only_the_new_part_of_a_grown_file_is_appended(vault):
    for text in ("one\n", "one\ntwo\n", "one\ntwo\none\n"):
        vault.save("a.md", text)
        vault.sync()
    assert vault.appends() == ["one\n", "two\n", "one\n"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("name", ["a.md", "a.csv"])
def test_saving_again_with_another_encoding_and_line_ends_writes_nothing(vault, name, encoding):
    text = CHINESE if name == "a.md" else f'title,text\n阅读笔记,"{CHINESE}"\n'
    file = vault.save(name, text, encoding, "\r\n")
    vault.sync(file)
    vault.save(name, text)
    assert vault.sync(file) == {"unchanged": 1}
    assert vault.notes() == [("a" if name == "a.md" else "阅读笔记", CHINESE)]


def test_a_name_in_nfc_and_then_nfd_is_one_note(vault):
    file = vault.save("caf\xe9.md", "one\n")
    vault.sync()
    file.unlink()
    vault.save("cafe\u0301.md", "one\nand a good deal more\n")
    assert vault.sync() == {"grown": 1}
    assert [title for title, _ in vault.notes()] == ["caf\xe9"]


def test_unreadable_files_are_reported_once_and_tried_later(vault, monkeypatch):
    evicted = vault.save("evicted.md", "one\n")
    vault.sync()
    placeholder = evicted.rename(vault.path / ".evicted.md.icloud")
    denied = vault.save("denied.md", "two\n")
    vault.save("fine.md", "three\n")

    def guarded(path, mode):  # file modes would not stop a test that runs as root
        if Path(path) == denied:
            raise PermissionError(13, "Permission denied")
        return Path(path).open(mode)

    with monkeypatch.context() as patch:
        patch.setattr("rooqi_queue.files.open", guarded, raising=False)
        first, second = vault.scan(stillness=0), vault.scan(stillness=0)
    assert (first.new, first.deleted, len(first.problems)) == (1, 0, 2)
    assert (second.unreadable, second.problems) == (2, [])
    placeholder.rename(evicted)
    assert vault.sync() == {"new": 1, "unchanged": 2}


def test_a_folder_that_cannot_be_listed_is_an_error_and_no_deletion(vault, monkeypatch):
    vault.save("locked/a.md", "one\n")
    vault.sync()
    scandir = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(1, "Operation not permitted")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert vault.ingest() == {"unreadable": 1}
    with pytest.raises(InputError, match="Privacy & Security"):
        vault.ingest(vault.path / "locked")


def test_a_scheduled_scan_leaves_a_file_that_is_being_written(vault):
    vault.now = vault.save("a.md", "half").stat().st_mtime + 599
    assert (vault.scan().unsettled, vault.queue.jobs()) == (1, [])
    vault.now += 2
    assert vault.scan().new == 1


def test_a_symlink_loop_ends(vault):
    vault.save("sub/a.md", "one\n")
    (vault.path / "sub/loop").symlink_to(vault.path)
    assert vault.sync() == {"new": 1}


def test_entries_that_share_or_lack_a_guid_link_or_title_get_a_note_each(vault, site):
    entries = [
        POST,
        {**POST, "link": "/b", "title": "B", "description": "two"},
        {**POST, "guid": "h", "title": "C", "pubDate": TUESDAY, "description": "three"},
        {"title": "D", "description": "four"},
        {"description": "five"},
        {"description": "six"},
    ]
    assert vault.sync(serve(site, *entries)) == {"new": 6}
    assert vault.sync(serve(site, *reversed(entries))) == {"unchanged": 6}
    assert vault.sync(serve(site, entries[0])) == {"unchanged": 1}
    assert [title for title, _ in vault.notes()] == ["A", "B", "C", "D", "five", "six"]


def test_another_rendering_of_an_entry_is_not_sent(vault, site, monkeypatch):
    url = serve(site, POST)
    vault.sync(url)
    monkeypatch.setattr(feed, "_markdown", lambda *_, **__: "rendered otherwise")
    assert vault.sync(url) == {"unchanged": 1}


def test_a_feed_is_asked_conditionally_unless_something_of_it_is_owed(vault, site):
    url = serve(site, POST, {"title": "B"}, headers={"ETag": '"1"'})
    assert vault.sync(url, limit=1) == {"new": 1, "held_back": 1}
    assert vault.sync(url) == {"new": 1, "unchanged": 1}
    site.routes["/feed"] = (304, {}, [])
    assert vault.sync(url) == {"unchanged": 2}
    assert [headers["If-None-Match"] for headers, _ in site.requests] == [None, None, '"1"']
    site.routes["/feed"] = (429, {"Retry-After": "60"}, [])
    with pytest.raises(FetchError) as failure:
        vault.ingest(url)
    assert failure.value.retry_after == 60


def test_a_feeds_secret_never_reaches_the_journal(vault, site):
    vault.sync(serve(site, POST).replace("//", "//me:hunter2@") + "?token=hunter2")
    files = vault.path.parent.glob("journal.db*")
    assert len(vault.notes()) == 1 and not any(b"hunter2" in file.read_bytes() for file in files)


def test_a_feed_that_is_gone_for_good_is_fetched_again_only_by_hand(vault, site):
    site.routes["/feed"] = (410, {}, [])
    for _ in range(2):
        with pytest.raises(InputError, match="gone for good"):
            vault.queue.scan(SourceSettings(url=f"{site.url}/feed"))
    assert len(site.requests) == 1
    assert vault.sync(serve(site, POST)) == {"new": 1}


def test_a_source_keeps_its_jobs_when_it_is_named_and_a_job_its_file_when_that_moves(vault):
    vault.save("a.md", prose(1))
    vault.sync()
    moved = vault.move("a.md", "sub/b.md")
    vault.sync(name="vault")
    assert [job.id for job in vault.queue.jobs(source="vault")] == [1]
    assert vault.queue.current_paths([1]) == {1: str(moved)}
