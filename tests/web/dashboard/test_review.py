"""In a browser: seeing what will be written, and deciding about it and its sources."""

import re

import pytest
from playwright.sync_api import expect

from rooqi_queue import Append, Note
from rooqi_queue.web.dashboard.review import PREVIEWS
from tests.web.dashboard.browsing import PHONE, click, tab_to, update
from tests.web.servers import until


def states(dashboard):
    return [job.state for job in reversed(dashboard.queue.jobs())]


def test_the_overview_leads_to_the_exact_text_of_each_note(dashboard, visit):
    dashboard.queue.enqueue(Note("Diary", "Monday was dry.\n", key="diary"))
    dashboard.queue.drain()
    text = "  <b>two</b>  spaces\n\n**and a gap**"
    dashboard.queue.enqueue_many([Note("Held", text, hold=True), Append("diary", "Tuesday")])
    page = visit(dashboard)
    expect(page.locator("#coming")).to_contain_text("covers 1 document Diary")
    page.click("#held a")
    assert page.locator("#job-2 .text").inner_text() == text
    page.get_by_role("link", name="About to be written").click()
    expect(page.locator("#job-3 .had")).to_have_text("Monday was dry.")
    expect(page.locator("#job-3 .added")).to_have_text("Tuesday")
    dashboard.queue.enqueue(Append("diary", "Monday was wet."))
    update(page)
    expect(page.locator("#job-4 .had mark")).to_have_text("dry")


def test_one_job_or_a_selection_is_released_or_cancelled_by_keyboard(dashboard, visit):
    dashboard.queue.enqueue_many(Note(title, "text", hold=True) for title in "ABCDE")
    page = visit(dashboard, "/review")
    tab_to(page, "Release")
    expect(page.locator("#list")).to_be_focused()
    for job in ("2", "4"):
        tab_to(page, job, "Space")
    dashboard.queue.enqueue(Note("F", hold=True))
    update(page)
    expect(page.locator("#selection")).to_contain_text("of 5")
    page.get_by_role("button", name="Cancel selected…").press("Enter")
    expect(page.locator(".name")).to_have_text(["B", "D"])
    tab_to(page, "Cancel the jobs")
    expect(page.locator("#notice")).to_contain_text("2 jobs are cancelled")
    assert states(dashboard) == ["pending", "cancelled", "held", "cancelled", "held", "held"]
    page.check("#select-all")
    click(page, "Release selected…")
    click(page, "Release")
    expect(page.locator("#notice")).to_contain_text("3 jobs are released")


def test_a_whole_source_is_released_but_not_what_came_after_the_question(dashboard, visit):
    rows = [(f"{number}", f"Row {number}", f"Text {number}") for number in range(PREVIEWS + 5)]
    dashboard.queue.sync("table", rows, hold=True)
    dashboard.queue.enqueue(Note("Other", hold=True))
    page = visit(dashboard, "/review")
    page.select_option("[name=source]", "table")
    click(page, "Filter")
    click(page, "Next")
    expect(page.locator(".preview")).to_have_count(5)
    click(page, f"Release all {len(rows)}…")
    expect(page.locator("h1")).to_have_text(f"Release {len(rows)} jobs?")
    dashboard.queue.sync("table", [("late", "Late", "Unseen")], hold=True)
    click(page, "Release")
    expect(page.locator("#notice")).to_contain_text(f"{len(rows)} jobs are released")
    assert [job.title for job in dashboard.queue.jobs("held")] == ["Late", "Other"]


def ingest_conflict_copy(dashboard):
    text = "Dig four beds along the wall.\n\nSow the beans in May.\n\nWater them at dusk.\n"
    folder = dashboard.save("vault/Garden.md", text).parent
    dashboard.queue.ingest(folder)
    dashboard.queue.drain()
    dashboard.save("vault/Garden (conflicted copy 1).md", f"{text}\nNet the cabbages.\n")
    dashboard.queue.ingest(folder)


def test_a_question_has_its_answers_as_buttons(dashboard, visit):
    ingest_conflict_copy(dashboard)
    page = visit(dashboard, "/review", locale="zh-CN")
    expect(page.locator(".choices button")).to_have_count(3)
    expect(page.locator(".choices .added")).to_contain_text("Net the cabbages.")
    expect(page.locator(".preview .callout")).not_to_contain_text(
        re.compile("[a-z]+ [a-z]+ [a-z]+")
    )
    page.get_by_role("button", name="它就是笔记“Garden”").click()
    expect(page.locator("#notice")).to_contain_text("已放行 1 个任务")
    dashboard.queue.drain()
    ((title, written),) = dashboard.bridge.notes()
    assert (title, written.count("Sow the"), written.count("Net the")) == ("Garden", 1, 1)


def test_a_release_of_many_says_what_becomes_of_each_question(dashboard):
    dashboard.queue.enqueue_many(Note(f"Plain {number}", hold=True) for number in range(12))
    ingest_conflict_copy(dashboard)
    as_shown = dashboard.text("/release?state=held")
    assert "is a conflict copy" in as_shown and "Write it as a new note." in as_shown
    assert "It is the note “Garden”" in dashboard.text("/release?job=14&same=true")


def test_what_is_added_is_in_sight_on_a_phone_below_many_short_lines(dashboard, visit):
    dashboard.queue.enqueue(Note("List", "item\n" * 100, key="list"))
    dashboard.queue.drain()
    dashboard.queue.enqueue(Append("list", "One more", hold=True))
    page = visit(dashboard, "/review", viewport=PHONE)
    frame, added = (page.locator(name).bounding_box() for name in (".proof", ".added"))
    assert added["y"] + added["height"] <= frame["y"] + frame["height"]


def test_a_named_sources_file_is_shown_by_its_path_within_it(serving):
    dashboard = serving(source=[{"name": "Vault", "path": "vault", "stillness": 0}])
    dashboard.save("vault/2026/Walks.md", "Far.")
    dashboard.queue.ingest("Vault")
    assert "Vault · 2026/Walks.md" in dashboard.text("/jobs")


def test_a_sources_cancelled_job_stays_out_until_it_is_retried(serving, visit):
    dashboard = serving(source=[{"name": "Vault", "path": "vault", "stillness": 0}])
    dashboard.save("vault/Unwanted.md", "Not yet.")
    page = visit(dashboard, "/sources")
    click(page, "Scan now")
    expect(page.locator(".source")).to_contain_text("Pending · 1")
    page.goto(f"{dashboard.address}/cancel?job=1")
    click(page, "Cancel the job")
    expect(page.locator("#notice")).to_contain_text("None of it was written")
    dashboard.queue.ingest("Vault")
    assert dashboard.queue.drain().approvals == 0
    page.goto(f"{dashboard.address}/jobs/1")
    click(page, "Retry")
    expect(page.locator("#notice")).to_contain_text("1 job is back")
    dashboard.queue.drain()
    assert dashboard.bridge.notes() == [("Unwanted", "Not yet.")]


def test_a_plain_ingest_is_a_source_with_its_files_and_can_be_scanned(dashboard, visit):
    for name, content in {"Good.md": "Fine.", "Empty.md": "", "Binary.txt": b"\0\1"}.items():
        folder = dashboard.save(f"vault/{name}", content).parent
    dashboard.queue.ingest(folder, hold=True)
    page = visit(dashboard, "/sources")
    for expected in (str(folder), "1 new", "Binary.txt It holds binary data", "Empty.md Empty"):
        expect(page.locator(".source")).to_contain_text(expected)
    dashboard.save("vault/Later.md", "Another.")
    click(page, "Scan now")
    expect(page.locator(".source")).to_contain_text("Held · 2")
    with (dashboard.folder / "config.toml").open("a") as config:
        config.write('\n[[source]]\nname = "Named later"\npath = "vault"\n')
    update(page)
    expect(page.locator(".source h2")).to_have_text(["Named later"])
    until(lambda: dashboard.queue.sources()[0].next_run > dashboard.queue.sources()[0].last_run)
    click(page, "Its jobs")
    expect(page.locator(".name")).to_have_text(["Later", "Good"])


def test_failing_sources_are_readable_on_a_phone_in_chinese(serving, visit):
    name = "一个很长的来源名称，" * 6
    dashboard = serving(source=[{"name": name, "path": "无"}])
    with (dashboard.folder / "config.toml").open("a") as config:
        config.write(f'\n[[source]]\nname = "订阅"\nurl = "{dashboard.address}/feed.xml"\n')
    until(lambda: [source.failures for source in dashboard.queue.sources()] == [1, 1])
    page = visit(dashboard, locale="zh-CN", viewport=PHONE)
    sources = page.locator("#sources")
    for expected in (name, "不存在", "服务器返回 404", re.compile(r"分钟后（\d\d:\d\d）")):
        expect(sources).to_contain_text(expected)
    expect(sources).not_to_contain_text(re.compile("[a-z]+ [a-z]+"))
    is_cut = "(name) => name.scrollWidth > name.clientWidth"
    assert not sources.locator(".name").first.evaluate(is_cut)


@pytest.mark.parametrize(
    ("button", "notes"), [("Make it again", [("Log", "One.\n\nTwo.\n")]), ("Stop syncing it", [])]
)
def test_a_note_deleted_in_rooqi_has_two_ways_on(dashboard, visit, button, notes):
    dashboard.queue.ingest(dashboard.save("vault/Log.md", "One.\n").parent)
    dashboard.queue.drain()
    dashboard.bridge.library.delete_note(dashboard.queue.job(1).document)
    dashboard.queue.ingest(dashboard.save("vault/Log.md", "One.\n\nTwo.\n").parent)
    dashboard.queue.drain()
    page = visit(dashboard)
    click(page, f"{button}…")
    click(page, button)
    expect(page.locator("#stuck")).to_contain_text("No job is blocked")
    assert dashboard.queue.drain().ok and dashboard.bridge.notes() == notes


def test_release_does_not_let_go_a_text_that_changed_since_it_was_shown(dashboard, visit):
    folder = dashboard.save("vault/Draft.md", "As it was read.").parent
    dashboard.queue.ingest(folder, hold=True)
    page = visit(dashboard, "/review")

    def edit_first(route):
        dashboard.save("vault/Draft.md", "As it was read. And a postscript.")
        dashboard.queue.ingest(folder, hold=True)
        route.continue_()

    page.route("**/release?*", edit_first, times=1)
    click(page, "Release")
    expect(page.locator("#notice")).to_contain_text("nothing was released")
    expect(page.locator(".preview")).to_contain_text("And a postscript.")
