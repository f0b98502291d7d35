"""Which new files are old ones under another name, and which only look like them."""

import os

import pytest

from rooqi_queue.sources import folder_scan
from tests.sources.test_sync import prose

ERRAND = "Ask the plumber whether the valve under the sink can be replaced on Friday.\n"
OTHER = "Budget approved for May, but the second hire has to wait until autumn.\n"
HEADINGS = (
    "---\ntags: [meeting, weekly]\nstatus: draft\n---\n# Weekly meeting\n\n## Attendees\n\n"
    "## What did we decide, and who follows it up?\n\n{}\n## Actions\n\n## Next meeting\n"
)
LABELS = "Weather today:\nHow did you sleep last night?\nWhat I am grateful for: {}"
PROSE = prose("the instructions of a long template", 8) + "{}"


def replace_file(vault, before, after):
    old = vault.save("Untitled.md", before)
    vault.sync()
    old.unlink()
    vault.save("Plans.md", after)
    return vault.sync()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("milk", "milk, eggs and flour\n"),
        ("# Idea\n", "# Idea\n\n" + ERRAND),
        (ERRAND, ERRAND + "\n" + prose(1, 400)),
        (ERRAND, prose(1) + ERRAND),
        (ERRAND, ERRAND.replace("Friday", "Monday")),
        (ERRAND, ERRAND.replace("plumber", "fitter") + "\n" + OTHER),
        ("# Untitled\n\n" + ERRAND, "---\ntags: [home]\n---\n# Repairs\n\n" + ERRAND),
        ("明天下午去图书馆还书。\n", "明天上午去图书馆还书。\n"),
        ("周末去超市买牛奶和鸡蛋，顺便取快递。\n", "周末去市场买牛奶和鸡蛋，顺便取快递。\n"),
        ("这本书的第三章为什么要先讲记忆？\n", "这本书的第三章为什么要先讲语言？\n"),
        ("明天下午去图书馆，记得带上：借书证\n", "明天下午去图书馆，记得带上：学生证\n"),
        (HEADINGS.format(ERRAND), HEADINGS.format(ERRAND + "\n" + OTHER)),
        (prose(1, 200), prose(1, 200).partition("\n\n")[2]),
    ],
    ids=range(13),
)
def test_a_note_renamed_and_grown_or_slightly_edited_is_the_same(vault, before, after):
    assert replace_file(vault, before, after).get("renamed") == 1
    [text] = vault.texts()
    assert all(text.count(line) == 1 for line in after.splitlines() if len(line) > 10)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HEADINGS.format(ERRAND), HEADINGS.format(OTHER)),
        (HEADINGS.format("买牛奶和鸡蛋。\n"), HEADINGS.format("给妈妈打电话。\n")),
        (HEADINGS.format(""), HEADINGS.format("") + OTHER),
        (LABELS.format("the sun\n"), LABELS.format("good coffee\n")),
        ("Call the dentist\n", "Call the plumber\n"),
        ("明天下午去图书馆还书。\n", "明天下午和同事开会。\n"),
        ("", ERRAND),
    ],
    ids=range(7),
)
def test_unrelated_notes_stay_two(vault, before, after):
    assert replace_file(vault, before, after) == {"new": 1, "deleted": 1}
    assert vault.texts() == sorted([before, after])


@pytest.mark.parametrize(
    ("before", "after", "notes"),
    [(ERRAND, OTHER, 3), ("", OTHER, 3), (ERRAND, ERRAND + "\n" + OTHER, 2)],
    ids=["unrelated", "bare", "grown"],
)
def test_a_template_of_prose_is_known_by_another_note_made_from_it(vault, before, after, notes):
    vault.save("third.md", PROSE.format("Nothing happened today.\n"))
    replace_file(vault, PROSE.format(before), PROSE.format(after))
    assert len(vault.notes()) == notes


def test_a_copy_is_not_a_template(vault):
    vault.save("copy.md", ERRAND)
    assert replace_file(vault, ERRAND, ERRAND + OTHER)["renamed"] == 1


def test_many_notes_renamed_and_edited_at_once(vault):
    files = [vault.save(f"{number}.md", prose(number, 1)) for number in range(60)]
    vault.sync()
    for number, file in enumerate(files):
        file.unlink()
        vault.save(f"note {number}.md", "#imported\n\n" + prose(number, 1))
    assert vault.sync() == {"renamed": 60, "edited": 60}
    assert vault.appends()[60:] == [f"\n\n*Updated {vault.today}*\n\n#imported\n"] * 60


@pytest.mark.parametrize("still_typing", ["Untitled.md", "Plans.md"])
def test_the_next_untitled_takes_the_place_of_one_that_was_renamed(vault, still_typing):
    vault.save("Untitled.md", ERRAND)
    vault.sync()
    for name, text in {"Plans.md": ERRAND + "more\n", "Untitled.md": OTHER}.items():
        age = 0 if name == still_typing else 3600
        os.utime(vault.save(name, text), (0, vault.now - age))
    for _ in range(2):
        vault.scan()
        vault.queue.drain()
        vault.now += 3600
    assert vault.texts() == [ERRAND + "more\n", OTHER]


def test_the_files_of_a_moved_folder_are_not_opened(vault, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_scan, "is_stamp_reliable", lambda _: True)
    vault.save("a.md", ERRAND)
    vault.ingest()
    vault.path = vault.path.rename(tmp_path / "elsewhere")
    monkeypatch.setattr(folder_scan, "read_note", None)
    assert (vault.ingest(), vault.ingest()) == ({"renamed": 1, "unchanged": 1}, {"unchanged": 1})


def export(vault, header, *rows):
    return vault.sync(vault.save("t.csv", "\n".join([header, *rows]) + "\n"))


def test_a_row_that_is_retitled_keeps_its_note_unless_its_text_says_little(vault):
    export(vault, "title,text", "活着,人是为了活着本身而活着", "Monday,done")
    export(vault, "title,text", "Tuesday,done", "活着 (余华),人是为了活着本身而活着")
    assert vault.texts() == ["done", "done", "人是为了活着本身而活着"]


def test_a_key_column_may_come_and_go(vault):
    export(vault, "title,text", "A,one", "B,two", "C,")
    assert export(vault, "key,title,text", "1,A,one", "2,B,two", "3,C,") == {"unchanged": 3}
    assert export(vault, "title,text", "B,two", "A,one", "C,") == {"unchanged": 3}


def test_rows_with_two_keys_are_two_notes(vault):
    export(vault, "key,title,text", "1,Rent,Paid the rent for the flat in town")
    export(vault, "key,title,text", "2,Rent,Paid the rent for the flat in town")
    assert len(vault.notes()) == 2


def test_rows_that_share_a_title_are_not_mixed_up(vault):
    quotes = ["Fear is the mind-killer", "The spice must flow", "Walk without rhythm"]
    export(vault, "title,text", *(f"Dune,{quote}" for quote in quotes))
    grown = [f"Dune,{quote} (p. 8)" for quote in quotes]
    assert export(vault, "title,text", *grown) == {"grown": 3}
    export(vault, "title,text", *grown[1:], "Dune,A beginning is a delicate time")
    export(vault, "title,text", *grown, "Dune,A beginning is a delicate time")
    assert vault.texts() == sorted(["A beginning is a delicate time", *(g[5:] for g in grown)])


def test_a_highlight_keeps_its_note_when_its_comment_is_rewritten(vault):
    for comment in ("I should learn this by heart one day", "Quoted again in the last chapter"):
        found = export(vault, "title,text", f'Dune,"{ERRAND}\n{comment}"', "Dune,Another")
    assert found == {"edited": 1, "unchanged": 1}


def publish(vault, **fields):
    entry = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
    feed = f'<rss version="2.0"><channel><item>{entry}</item></channel></rss>'
    return vault.sync(vault.save("feed.xml", feed))


@pytest.mark.parametrize("name", [{"guid": "7"}, {"link": "https://example.org/7"}, {}])
def test_an_entry_whose_title_and_body_are_both_corrected_is_one_note(vault, name):
    for title, ending in (("Tpyo", "one"), ("Typo", "two")):
        body = f"<![CDATA[<p>{prose(1, 1, 150)}</p><p>{ending}</p>]]>"
        publish(vault, **name, title=title if name else "", description=body)
    [text] = vault.texts()
    assert text.count(prose(1, 1, 150).strip()) == 1 and text.endswith("two\n")


def test_status_lines_under_one_link_are_a_note_each(vault):
    for build in (1, 2):
        text = f"Build {build} has passed all of its tests"
        publish(vault, link="https://example.org/status", title=f"Build {build}", description=text)
    assert len(vault.notes()) == 2


def test_a_site_that_moves_does_not_send_its_entries_again(vault):
    for url in ("http://example.org/7", "https://example.net/7"):
        date = "Fri, 01 Mar 2024 09:00:00 GMT"
        publish(vault, guid=url, link=url, title="Post", pubDate=date, description=ERRAND)
    [text] = vault.texts()
    assert text.count(ERRAND) == 1
