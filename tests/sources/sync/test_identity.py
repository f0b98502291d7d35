"""Which new files are old ones under another name, and which only look like them."""

import os
import shutil

import pytest

from tests.sources.conftest import MONDAY, POST, TUESDAY, prose, serve

ERRAND = "Ask the plumber whether the valve under the sink can be replaced on Friday.\n"
OTHER = "Budget approved for May, but the second hire has to wait until autumn.\n"
HEADINGS = (
    "---\ntags: [meeting, weekly]\nstatus: draft\n---\n# Weekly meeting\n\n## Attendees\n\n"
    "## What did we decide, and who follows it up?\n\n{}\n## Actions\n\n## Next meeting\n"
)
LABELS = "Weather today:\nHow did you sleep last night?\nWhat I am grateful for: {}"
PROSE = prose("the instructions of a long template", 8) + "{}"


def replace_file(vault, before, after):
    vault.save("Untitled.md", before)
    vault.sync()
    vault.move("Untitled.md", "Plans.md", after)
    return vault.sync()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (prose(1), prose(1)),
        (prose(1), prose(1) + prose(2, 400)),
        (prose(1), prose(2, 1) + prose(1).replace(prose(1)[:11], "other words")),
        ("# Untitled\n\n" + prose(1), "---\ntags: [home]\n---\n# Repairs\n\n" + prose(1)),
        (prose(1, 200), prose(1, 200).partition("\n\n")[2]),
        ("---\nid: 7f3a\n---\n" + ERRAND, "---\nid: 7f3a\n---\n" + OTHER),
    ],
    ids=range(6),
)
def test_a_long_text_or_an_id_tells_that_a_file_was_renamed(vault, before, after):
    assert replace_file(vault, before, after).get("renamed") == 1
    [text] = vault.texts()
    assert all(text.count(line) == 1 for line in after.splitlines() if len(line) > 20)


@pytest.mark.parametrize("is_same", [True, False])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Paid in full.\n", "Paid in full.\n"),
        (ERRAND, ERRAND + "\n" + prose(1)),
        (ERRAND, ERRAND.replace("plumber", "fitter") + "\n" + OTHER),
        ("周末去超市买牛奶和鸡蛋，顺便取快递。\n", "周末去市场买牛奶和鸡蛋，顺便取快递。\n"),
        (HEADINGS.format(ERRAND), HEADINGS.format(ERRAND + "\n" + OTHER)),
    ],
    ids=range(5),
)
def test_a_short_text_is_a_question_and_either_answer_lasts(vault, before, after, is_same):
    assert replace_file(vault, before, after)["questions"] == 1
    assert vault.texts() == [before]
    [asked] = vault.queue.review()
    vault.queue.release(asked.job, same=is_same)
    vault.queue.drain()
    same_text = asked.question.answers[1].text
    assert vault.texts() == ([before + same_text] if is_same else sorted([before, after]))
    vault.save("Plans.md", after + "\nOne more line.\n")
    assert vault.sync() == {"grown": 1}
    [text] = [text for text in vault.texts() if text.endswith("One more line.\n")]
    assert len(vault.texts()) == 2 - is_same
    assert all(text.count(line) == 1 for line in after.splitlines() if line[:1].isalpha())


def test_a_file_that_is_moved_keeps_its_note_however_short(vault):
    vault.save("Invoice 1.md", "Paid.\n")
    vault.sync()
    (vault.path / "Invoice 1.md").rename(vault.path / "Invoice 2.md")
    assert vault.sync() == {"renamed": 1, "unchanged": 1}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HEADINGS.format(ERRAND), HEADINGS.format(OTHER)),
        (HEADINGS.format("买牛奶和鸡蛋。\n"), HEADINGS.format("给妈妈打电话。\n")),
        (HEADINGS.format(""), HEADINGS.format("") + OTHER),
        (LABELS.format("the sun\n"), LABELS.format("good coffee\n")),
        ("Call the dentist\n", "Call the plumber\n"),
        ("明天下午去图书馆还书。\n", "明天下午和同事开会。\n"),
        ("Pay the January bill\n", "Pay the February bill\n"),
    ],
    ids=range(7),
)
def test_unrelated_notes_stay_two(vault, before, after):
    assert replace_file(vault, before, after) == {"new": 1, "deleted": 1}
    assert vault.texts() == sorted([before, after])


@pytest.mark.parametrize(
    ("before", "after", "notes"),
    [(ERRAND, OTHER, 3), ("", OTHER, 3), (prose(1), prose(1) + OTHER, 2)],
    ids=["unrelated", "bare", "grown"],
)
def test_a_template_of_prose_is_known_by_another_note_made_from_it(vault, before, after, notes):
    vault.save("third.md", PROSE.format("Nothing happened today.\n"))
    replace_file(vault, PROSE.format(before), PROSE.format(after))
    assert len(vault.notes()) == notes


def test_a_copy_is_not_a_template(vault):
    vault.save("copy.md", prose(1))
    assert replace_file(vault, prose(1), prose(1) + OTHER)["renamed"] == 1


def test_many_notes_renamed_and_edited_at_once(vault):
    files = [vault.save(f"{number}.md", prose(number, 2)) for number in range(60)]
    vault.sync()
    for number, file in enumerate(files):
        file.unlink()
        vault.save(f"note {number}.md", "#imported\n\n" + prose(number, 2))
    assert vault.sync() == {"renamed": 60, "edited": 60}
    assert vault.appends()[60:] == [f"\n\n*Updated {vault.today}*\n\n#imported\n"] * 60


@pytest.mark.parametrize("still_typing", ["Untitled.md", "Plans.md"])
def test_the_next_untitled_takes_the_place_of_one_that_was_renamed(vault, still_typing):
    vault.save("Untitled.md", prose(1))
    vault.sync()
    for name, text in {"Plans.md": prose(1) + "more\n", "Untitled.md": OTHER}.items():
        age = 0 if name == still_typing else 3600
        os.utime(vault.save(name, text), (0, vault.now - age))
    for _ in range(2):
        vault.scan()
        vault.queue.drain()
        vault.now += 3600
    assert vault.texts() == sorted([prose(1) + "more\n", OTHER])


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
        body = f"<![CDATA[<p>{prose(1, 1, 50)}</p><p>{ending}</p>]]>"
        publish(vault, **name, title=title if name else "", description=body)
    [text] = vault.texts()
    assert text.count(prose(1, 1, 50).strip()) == 1 and "two" in text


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


@pytest.mark.parametrize("is_missed", [True, False])
@pytest.mark.parametrize("was_moved", [True, False])
def test_the_next_untitled_is_a_new_note(vault, is_missed, was_moved):
    file = vault.save("Untitled.md", ERRAND)
    vault.sync()
    file.rename(vault.path / ("Plumber.md" if was_moved else "../away.md"))
    if is_missed:
        vault.sync()
    vault.save("Untitled.md", OTHER)
    vault.sync()
    assert (vault.texts(), vault.questions()) == ([ERRAND, OTHER], [])


def test_a_named_file_that_another_replaces_is_asked_about_once(vault):
    for seed, questions in ((1, []), (2, ["rewritten"]), (3, [])):
        vault.save("next.md", prose(seed)).replace(vault.path / "Status.md")
        vault.ingest()
        assert vault.questions() == questions
        vault.queue.release(everything=True, same=True)
        vault.queue.drain()
    [text] = vault.texts()
    assert [text.count(prose(seed)) for seed in (1, 2, 3)] == [1, 1, 1]


def test_daily_reports_of_which_three_are_kept_are_a_note_each(vault):
    for day in range(1, 9):
        (vault.path / f"report-01-0{day - 3}.md").unlink(missing_ok=True)
        vault.save(f"report-01-0{day}.md", f"{prose(1)}Visitors: {day * 37}\n")
        vault.sync()
    assert (len(vault.notes()), len(vault.appends()), vault.questions()) == (8, 8, [])


@pytest.mark.parametrize("text", ["Paid in full.\n", prose(1)], ids=["short", "long"])
def test_another_number_with_the_same_text_is_a_question(vault, text):
    file = vault.save("Invoice 1041.md", text)
    vault.sync()
    file.unlink()
    vault.save("Invoice 2207.md", text)
    vault.sync()
    assert vault.questions() == ["renamed"]


def test_chapters_that_are_renumbered_or_swapped_keep_their_notes(vault):
    for name in ("1 Setup", "a", "b"):
        vault.save(f"{name}.md", prose(name))
    vault.sync()
    vault.move("1 Setup.md", "2 Setup.md")
    vault.save("a.md", prose("b"))
    vault.save("b.md", prose("a"))
    assert vault.sync() == {"renamed": 3, "unchanged": 3}


def test_a_folder_moved_by_copying_goes_on_in_the_same_notes(vault, tmp_path):
    for name in ("a", "b", "sub/c"):
        vault.save(f"{name}.md", prose(name))
    vault.sync()
    old, vault.path = vault.path, shutil.copytree(vault.path, tmp_path / "copy")
    vault.save("a.md", prose("a") + "First.\n")
    assert vault.sync() == {"copies": 2, "grown": 1}
    vault.save("b.md", prose("b") + "Second.\n")
    (old / "b.md").write_text(prose("b") + "Second.\n")
    assert (vault.sync()["grown"], vault.sync(old)) == (1, {"unchanged": 3})
    assert vault.appends()[3:] == ["First.\n", "Second.\n"]


@pytest.mark.parametrize("header", ["title,text,key", "title,text,other"])
def test_a_table_that_is_downloaded_again_adds_only_what_is_new(vault, header):
    rows = [header, "A,one,1", "B,two,2", "C,three,3"]
    for name in ("h.csv", "h (1).csv", "h (2).csv"):
        vault.sync(vault.save(name, "\n".join(rows)))
        rows[1] = rows[1].replace(",1", " more,1")
        rows.append(f"{name},new in {len(rows)},{len(rows)}")
    assert vault.texts() == ["new in 4", "new in 5", "one more more", "three", "two"]
    assert vault.questions() == []


def test_a_twin_in_the_same_folder_is_a_question_until_it_is_changed(vault):
    for folder in "ab":
        vault.save(f"{folder}/Plan.md", ERRAND)
    assert vault.sync() == {"new": 2, "questions": 1}
    vault.save("b/Plan.md", ERRAND + OTHER)
    vault.sync()
    assert (vault.texts(), vault.questions()) == ([ERRAND, ERRAND + OTHER], [])


def test_files_that_are_empty_at_first_in_a_cloud_folder_keep_their_notes(vault, tmp_path):
    texts = {"a.md": ERRAND, "b.md": OTHER}
    for name, text in texts.items():
        vault.save(name, text)
    vault.sync()
    shutil.rmtree(vault.path)
    vault.path = tmp_path / "cloud"
    for name in texts:
        vault.save(name, "")
    assert vault.queue.ingest(vault.path).left_out == {"empty": 2}
    for name, text in texts.items():
        vault.save(name, text)
        vault.sync()
    assert (vault.texts(), vault.questions()) == ([ERRAND, OTHER], [])


CONFLICTS = [
    "Garden.sync-conflict-20270104-120000-ABCDEFG.md",
    "Garden (conflicted copy 2027-01-04).md",
]


@pytest.mark.parametrize("settled_by", ["--same", "deleting", "merging"])
def test_a_conflict_copy_is_a_question_only_if_it_has_something_new(vault, settled_by):
    for name in ("Garden.md", *CONFLICTS):
        vault.save(name, "## Beds\n\n- beans\n- peas\n")
    assert vault.queue.ingest(vault.path).left_out == {"conflict copy": 2}
    vault.queue.drain()
    copy = vault.save(CONFLICTS[0], "## Beds\n\n- beans\n- kale\n- peas\n")
    assert [vault.sync().get("questions") for _ in range(2)] == [1, None]
    if settled_by == "--same":
        vault.queue.release(everything=True, same=True)
    elif settled_by == "merging":
        vault.save("Garden.md", copy.read_text())
    else:
        copy.unlink()
    vault.sync()
    [text] = vault.texts()
    assert (text.count("kale"), text.count("beans")) == (settled_by != "deleting", 1)
    assert vault.queue.review() == []


def test_a_templates_copy_or_a_drawing_is_counted_and_no_note(vault):
    vault.save(".obsidian/templates.json", '{"folder": "Forms"}')
    vault.save("Forms/Daily.md", "# {{date}}\n")
    vault.save("Plan.excalidraw.md", "---\nexcalidraw-plugin: parsed\n---\nAAAA\n")
    report = vault.queue.ingest(vault.path)
    assert (report.jobs, report.left_out) == (0, {"template": 1, "drawing": 1})


@pytest.mark.parametrize("body", [ERRAND, prose(1, 1, 60)], ids=["short", "long"])
@pytest.mark.parametrize(
    "changes",
    [
        {"guid": "h", "link": "/b", "title": "Corrected"},
        {"guid": "h", "pubDate": TUESDAY},
        {"guid": "h", "link": "/b", "pubDate": TUESDAY},
    ],
    ids=["corrected headline", "new build", "new site"],
)
def test_an_entry_with_a_new_guid_is_one_note(vault, site, changes, body):
    for entry in (POST, POST | changes):
        vault.sync(serve(site, entry | {"description": body}))
    [text] = vault.texts()
    assert (text.count(body.strip()), vault.questions()) == (1, [])


def test_a_guid_that_is_used_again_for_another_post_is_another_note(vault, site):
    for title, date, body in (("Valve", MONDAY, ERRAND), ("Hiring", TUESDAY, OTHER)):
        vault.sync(serve(site, POST | {"title": title, "pubDate": date, "description": body}))
    assert len(vault.notes()) == 2


def test_a_feed_whose_token_is_rotated_writes_nothing(vault, site):
    for query in ("?token=a", "?token=b", "?unknown=c"):
        vault.sync(serve(site, POST) + query)
    assert (len(vault.notes()), len(vault.appends()), vault.questions()) == (1, 1, [])


@pytest.mark.parametrize(
    ("old", "new", "text", "questions"),
    [
        ("01/report.md", "02/report.md", prose(1) + "Total: 12\n", []),
        (
            "garden/index.md",
            "kitchen/index.md",
            "Welcome to this section of my notes.\n",
            ["renamed"],
        ),
    ],
    ids=["series", "short"],
)
def test_the_same_name_in_another_folder_is_not_enough(vault, old, new, text, questions):
    vault.save(old, text)
    vault.sync()
    vault.move(old, new, text.replace("12", "13").replace("this", "another"))
    assert (vault.sync()["new"], vault.questions()) == (1, questions)


@pytest.mark.parametrize(("is_same_file", "questions"), [(True, []), (False, ["renamed"])])
def test_a_corrected_date_in_a_name_with_more_text_is_no_second_note(
    vault, is_same_file, questions
):
    file = vault.save("Meeting 01-04.md", ERRAND)
    vault.sync()
    new = "Meeting 01-05.md"
    file.rename(vault.path / new) if is_same_file else vault.move(file.name, new)
    vault.save(new, OTHER + "\n" + ERRAND)
    vault.sync()
    assert (len(vault.notes()), vault.questions()) == (1, questions)


MEETING = (
    "# {0}\n\nPresent: Ana, Ben and Chen\n\n1. Status updates from each team\n"
    "2. Blockers and risks for the next release\n3. Any other business before we close\n\n{1}\n"
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"Acme": MEETING.format("Acme", "Monday")}, {"Globex": MEETING.format("Globex", "Later")}),
        ({"Q review": MEETING.format("A", "Late")}, {"Z review": MEETING.format("A", "On time")}),
        ({"Roof": "# Roof\n\ncall the roofer\n"}, {"House": "# House\n\ncall the roofer\n"}),
        ({"Offer Li": f"Dear Li,\n\n{prose(1)}"}, {"Offer Wu": f"Dear Wu,\n\n{prose(1)}"}),
        ({"Rye": prose(1), "Spelt": prose(2)}, {"Bread": prose(1) + prose(2)}),
    ],
)
def test_a_short_text_a_form_filled_in_again_or_a_merge_is_a_question(vault, old, new):
    for name, text in old.items():
        vault.save(f"{name}.md", text)
    vault.sync()
    for name, text in new.items():
        vault.save(f"{name}.md", text)
    for name in old:
        (vault.path / f"{name}.md").unlink()
    vault.sync()
    assert vault.questions() == ["renamed"] and vault.texts() == sorted(old.values())


@pytest.mark.parametrize("paragraphs", [6, 300])
@pytest.mark.parametrize(
    ("old", "before", "new", "after"),
    [
        ("Plumber", ERRAND, "Hiring", OTHER),
        ("Untitled", ERRAND, "Hiring", OTHER),
        ("Untitled", "Name of the client: Acme\n", "Call", "Name of the client: Globex\n"),
        ("Call with Ana", ERRAND, "Call with Ben", ERRAND.replace("valve", "pipe")),
        ("Plumber", ERRAND, "Hiring", ""),
        ("acme/Kickoff", "We met Acme at noon.\n", "globex/Kickoff", "We met Globex at noon.\n"),
        ("home/Kickoff", ERRAND, "work/Kickoff", OTHER),
        ("Lease Ana", "# For Ana\n", "Lease Ben", "# For Ben\n\nThe rent is 900.\n"),
        ("acme/Lease", "# For Acme\n", "globex/Lease", "# For Globex\n\nThe rent is 900.\n"),
        ("Lease", "It is let to Ana for a year.\n", "Lease Ben", "It is let to Ben for a year.\n"),
    ],
    ids=[
        *("named", "untitled", "a label", "one word", "still blank", "folders named", "folders"),
        *("in a heading", "folders in a heading", "a longer name"),
    ],
)
def test_a_long_template_that_no_neighbour_shares_is_a_question(
    vault, paragraphs, old, before, new, after
):
    template = prose("a template", paragraphs)
    vault.save(f"{old}.md", template + before)
    vault.sync()
    vault.move(f"{old}.md", f"{new}.md", template + after)
    vault.sync()
    assert (vault.questions(), vault.texts()) == (["renamed"], [template + before])


@pytest.mark.parametrize("name", ["Untitled.md", "Globex.md"])
def test_a_later_note_from_the_template_of_an_untitled_one_is_a_question(vault, name):
    first = vault.save("Untitled.md", MEETING.format("Notes", "Acme"))
    vault.sync()
    first.unlink()
    vault.sync()
    vault.save(name, MEETING.format("Notes", "Later"))
    vault.sync()
    assert len(vault.questions()) == 1 and vault.texts() == [MEETING.format("Notes", "Acme")]


@pytest.mark.parametrize(("old", "new"), [("Miete März", "Miete Mai"), ("Part I", "Part II")])
def test_a_series_may_be_in_another_language_or_in_roman_numerals(vault, old, new):
    vault.save(f"{old}.md", prose(1) + "Paid.\n")
    vault.sync()
    vault.move(f"{old}.md", f"{new}.md", prose(1) + "Open.\n")
    assert vault.sync() == {"new": 1, "deleted": 1}


@pytest.mark.parametrize(("title", "asked"), [("Call Bob", ["renamed"]), ("Call Anne", [])])
def test_a_row_with_a_known_text_and_quite_another_title_is_a_question(vault, title, asked):
    for name in ("Call Ann", title):
        vault.sync(vault.save("a.csv", f"title,text\n{name},about the roof repair next week\n"))
    assert vault.questions() == asked and len(vault.notes()) == 1


def test_a_count_in_a_headline_makes_no_second_note(vault, site):
    for count in (12, 30):
        vault.sync(serve(site, {"guid": "g", "title": f"Hello ({count} comments)"}))
    assert len(vault.notes()) == 1
