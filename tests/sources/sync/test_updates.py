"""What each change to a text writes."""

import pytest

from tests.sources.conftest import POST, serve

BOXES = "## Packing\n\n" + "".join(f"- [ ] thing {number}\n" for number in range(300))
CODE = "## Run\n\n```sh\nmake\n\nmake {}\n\nmake install\n```\n\nDone.\n"
TABLE = (
    "## Prices\n\n| Item | Price |\n|---|---|\n| tea | 2 |\n| rice | {} |\n| salt | 1 |\n\nEnd.\n"
)
TRIP = "# Trip\n\n## Kyoto\n\n- Monday\n  - temple\n{}- Tuesday\n  - market\n\n## Nara\n\nDeer.\n"
HABITS = "## Mon\n\n- [{}] run\n\n## Tue\n\n- [{}] run\n\nEnd.\n"
WRAPPED = (
    "the keepers wound the clockwork{0}every two hours through the night,{0}"
    "and trimmed {1}{0}wicks at dawn before they slept{0}in the cottage.\n\nEnd.\n"
)
LOG = "".join(f"09:0{minute} checked\n" for minute in range(8))
FIELDS = "---\nupdated: {}\n---\n- one\n"
FIRST = (
    "The client has the methods of a queue, and these are its own:\n`wait`, `close` and `ping`.\n"
)
RETRIES = (
    "A request waits for its reply, and after a cut it is tried again\n"
    "`retries` times, {} seconds apart. A job gets a key, so that a\n"
    "second try cannot double it.\n"
)
LAST = "Proxy variables in the environment are ignored, as are those of\n`curl` and `wget`.\n"

EDITS = {
    "a word of a long wrapped paragraph": (
        FIRST + RETRIES.format(5) + LAST,
        FIRST + RETRIES.format(9) + LAST,
        FIRST + RETRIES.format(9) + LAST,
    ),
    "under a wrapped item": (
        f"- {RETRIES.format(5)}{LAST}  - one\n\nEnd.\n",
        f"- {RETRIES.format(5)}{LAST}  - two\n\nEnd.\n",
        f"- {RETRIES.format(5)}{LAST}  - two\n",
    ),
    "a box ticked": (
        BOXES,
        BOXES.replace("[ ] thing 7\n", "[x] thing 7\n"),
        "## Packing\n\n- [x] thing 7\n",
    ),
    "a line of code": (
        CODE.format("a"),
        CODE.format("b"),
        CODE.format("b").removesuffix("\nDone.\n"),
    ),
    "a row": (
        TABLE.format(3),
        TABLE.format(4),
        "## Prices\n\n| Item | Price |\n|---|---|\n| rice | 4 |\n",
    ),
    "a child item": (
        TRIP.format(""),
        TRIP.format("  - tea\n"),
        "# Trip\n\n## Kyoto\n\n- Monday\n  - tea\n",
    ),
    "a step": ("1. a\n2. b\n3. c\n", "1. a\n2. new\n3. b\n4. c\n", "2. new\n"),
    "a heading": ("## A\n\n- a\n- b\n", "## B\n\n- a\n- b\n", "## B\n"),
    "a line that recurs": (
        HABITS.format("x", " "),
        HABITS.format("x", "x"),
        "## Tue\n\n- [x] run\n",
    ),
    "a wrapped paragraph": (
        WRAPPED.format("\n", "the"),
        WRAPPED.format("\n", "all"),
        WRAPPED.format("\n", "all")[:-6],
    ),
    "a line of a log": (LOG, LOG.replace("03 checked", "03 failed"), "09:03 failed\n"),
    "in a quotation": ("> a\n>\n> b\n\nc\n", "> a\n>\n> new\n\nc\n", "> new\n"),
    "display maths": ("$$\na\n\nb\n$$\n\nc\n", "$$\na\n\nd\n$$\n\nc\n", "$$\na\n\nd\n$$\n"),
    "a link's definition": ("[a]: /1\n\nb\n", "[a]: /2\n\nb\n", "[a]: /2\n"),
    "prose between rules": ("---\nOne thing\n\n---\nb\n", "---\nAnother\n\n---\nb\n", "Another\n"),
    "an unclosed fence": ("a\n\nb\n", "a\n\n```\nb\n", "```\nb\n```\n"),
}
NO_EDITS = {
    "renumbered": ("1. a\n1. b\n", "1) a\n2) b\n"),
    "reflowed": (WRAPPED.format("\n", "the"), WRAPPED.format(" ", "the")),
    "reflowed Chinese": ("明天下午去\n图书馆还书。\n\n完\n", "明天下午去图书馆\n还书。\n\n完\n"),
    "realigned": (TABLE.format(3), TABLE.format("3    ").replace("|---|", "|:-----|")),
    "moved and deleted": ("- a\n- b\n- c\n", "- c\n- a\n"),
    "front matter": (FIELDS.format(1), FIELDS.format(2)),
    "front matter added": ("- one\n", FIELDS.format(1)),
    "blank lines": ("a\n", "a\n\n\n"),
}


def sync_each(vault, *texts, **options):
    for text in texts:
        vault.save("a.md", text)
        vault.sync(**options)
    return [text.replace(vault.today, "DAY") for text in vault.texts()]


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_writes_its_block_and_where_that_belongs(vault, name):
    before, after, update = EDITS[name]
    assert sync_each(vault, before, after) == [f"{before}\n\n*Updated DAY*\n\n{update}"]


@pytest.mark.parametrize("name", NO_EDITS)
def test_a_change_of_form_writes_nothing(vault, name):
    assert sync_each(vault, *NO_EDITS[name]) == [NO_EDITS[name][0]]


def test_a_change_back_is_written(vault):
    [text] = sync_each(vault, *(f"Budget is {sum}\n" for sum in (5000, 8000, 5000)))
    assert text.endswith("8000\n\n\n*Updated DAY*\n\nBudget is 5000\n")


def test_a_log_that_is_seen_empty_once_gets_only_its_new_line(vault):
    assert sync_each(vault, LOG, "", LOG + "10:00 checked\n") == [LOG + "10:00 checked\n"]


def test_growth_is_appended_as_it_is_whatever_the_front_matter_does(vault):
    texts = FIELDS.format(1), FIELDS.format(2) + "- tw", FIELDS.format(3) + "- two\n"
    assert sync_each(vault, *texts) == [FIELDS.format(1) + "- two\n"]


def test_growth_after_an_edit_says_once_where_it_belongs(vault):
    first, edited = "## A\n\na\n\n## B\n\n- b\n", "## A\n\nc\n\n## B\n\n- b\n"
    [text] = sync_each(vault, first, edited, edited + "- d\n", edited + "- d\n- e\n")
    assert text == f"{first}\n\n*Updated DAY*\n\n## A\n\nc\n\n\n## B\n\n- d\n- e\n"


def test_a_fence_that_the_note_leaves_open_is_closed_before_an_update(vault):
    [text] = sync_each(vault, "a\n\n```\ncode", "b\n\n```\ncode")
    assert text == "a\n\n```\ncode\n```\n\n*Updated DAY*\n\nb\n"


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        ({"on_edit": "new"}, [FIELDS.format(1), "---\nupdated: 2\n---\n- two\n"]),
        ({"on_edit": "skip"}, [FIELDS.format(1)]),
        ({"front_matter": "drop"}, ["- one\n\n\n*Updated DAY*\n\n- two\n"]),
        (
            {"front_matter": "sync"},
            [FIELDS.format(1) + "\n\n*Updated DAY*\n\n```yaml\nupdated: 2\n```\n\n- two\n"],
        ),
    ],
)
def test_settings_choose_otherwise(vault, options, texts):
    edited = FIELDS.format(2).replace("one", "two")
    assert sync_each(vault, FIELDS.format(1), edited, edited, **options) == texts


@pytest.mark.parametrize("edits", [0, 1])
def test_an_edit_of_a_forgotten_note_writes_only_the_edit(vault, edits):
    texts = [BOXES.replace(f"[ ] thing {number}\n", "[x] it\n") for number in (7, 9)]
    sync_each(vault, BOXES, *texts[:edits])
    vault.queue.forget(vault.bridge.library.notes()[0].id)
    vault.move("a.md", "b.md", texts[0].replace("[ ] thing 9\n", "[x] thing 9\n"))
    vault.sync()
    assert vault.appends()[-1].endswith("- [x] it\n" * (1 - edits) + "- [x] thing 9\n")
    assert len(vault.appends()[-1]) < 70


def test_an_entrys_tokens_and_counters_are_no_edit_and_no_part_of_one(vault, site):
    body = '<p><a href="/f?Expires={0}&Signature={0}">The file</a></p><p>{1}</p><p>Points: {0}</p>'
    for count, words in enumerate(["Old words", "Old words", "New words"]):
        vault.sync(serve(site, POST | {"description": body.format(count + 1, words)}))
    assert vault.appends()[1:] == [f"\n\n*Updated {vault.today}*\n\n# A\n\nNew words\n"]


def test_a_collected_entry_without_a_title_has_its_first_line_once(vault, site):
    entry = {"description": 'Thank you <a href="https://example.org/om">Om</a>'}
    vault.sync(serve(site, entry), collect="News")
    assert vault.texts()[0].count("Thank you") == 1


@pytest.mark.parametrize("mark", [" ^ab12cd", "\n  collapsed:: true", f"\n  id:: {'a' * 36}"])
def test_linking_to_a_block_or_folding_it_writes_nothing(vault, mark):
    for added in ("", mark):
        vault.save("a.md", f"- Project{added}\n  - Write the plan\n")
        counts = vault.sync()
    assert counts == {"unchanged": 1}


def test_spacing_chinese_from_numbers_and_letters_writes_nothing(vault):
    for text in ("热量400大卡，用iPad看", "热量 400 大卡，用 iPad 看"):
        vault.save("a.md", f"{text}\n\n完\n")
        counts = vault.sync()
    assert counts == {"unchanged": 1}
