import random
from datetime import datetime
from itertools import pairwise

import pytest

from rooqi_queue import Annotation, Append, InputError, Note
from rooqi_queue.audit import search
from rooqi_queue.journal.queries import filters, search_index
from rooqi_queue.results.filters import Filter
from tests.audit.test_log import live


@pytest.fixture(params=["indexed", "never indexed"])
def either(request, queue, monkeypatch):
    if request.param == "never indexed":
        monkeypatch.setattr(search, "_INDEXING_SECONDS", 0)
    return queue


def found(queue, query, *where, **options):
    return [hit.job.id for hit in queue.search(query, *where, limit=1000, **options).hits]


def test_it_agrees_with_plain_substring_search_however_far_behind_the_index_is(queue, monkeypatch):
    monkeypatch.setattr(search, "_INDEXING_SECONDS", 0)
    dice, letters = random.Random(1), "豆腐盐aAéÉЖж\"'*%_\\(😀"

    def word(most):
        return "".join(dice.choices(letters, k=dice.randint(1, most)))

    def holds(text, term):
        return term in text or term in text.replace("*", "").replace("_", "")

    notes = [Note(word(6), "\n".join(word(30) for _ in range(4))) for _ in range(90)]
    queue.enqueue_many(notes[:60])
    assert queue.index() == 0
    queue.enqueue_many(notes[60:])
    assert queue.index(0) == 30
    hits = 0
    for _ in range(150):
        terms = [word(4) for _ in range(dice.randint(1, 2))]
        expected = [
            number
            for number, note in enumerate(notes, 1)
            if all(holds(f"{note.title}\n{note.text}".lower(), term.lower()) for term in terms)
        ]
        assert found(queue, " ".join(terms)) == expected[::-1], terms
        hits += bool(expected)
    assert hits > 75


@pytest.mark.parametrize("misses", [1, 12])
def test_a_phrase_agrees_with_plain_substring_search(queue, monkeypatch, misses):
    monkeypatch.setattr(search, "_MISSES", misses)
    dice, letters = random.Random(2), "eeet  \n1ж豆腐，*="

    def spaced(text):
        return " ".join(text.split())

    texts = ["".join(dice.choices(letters, k=200)) + "." for _ in range(60)]
    queue.enqueue_many(Note("#", text) for text in texts)
    forms = [(spaced(text), spaced(text.replace("*", "").replace("=", ""))) for text in texts]
    hits = 0
    for _ in range(300):
        start, size = dice.randrange(150), dice.choice([1, 2, 3, 5, 8, 40])
        typed = dice.choice(dice.choice(forms))[start : start + size]
        if phrase := spaced(typed + dice.choice(["", "", *letters])):
            expected = [n for n, own in enumerate(forms, 1) if any(phrase in form for form in own)]
            assert found(queue, phrase, phrase=True) == expected[::-1], phrase
            hits += bool(expected)
    assert hits > 150


@pytest.fixture
def jobs_read(monkeypatch):
    """Those whose texts a search had to read."""
    monkeypatch.setattr(search, "_MISSES", 1)
    read, holds = [], search._holds
    monkeypatch.setattr(search, "_holds", lambda *given: read.append(given) or holds(*given))
    return read


SENTENCE = "then there were three, and these are the ones that were there"


@pytest.mark.parametrize(
    "query",
    [
        "ee ee ee",
        "eeee",
        "the there",
        "的流程而",
        "个1",
        "- 的",
        "10 克",
        "**",
        "a = c",
        f"{SENTENCE} too",
    ],
)
def test_a_near_miss_in_every_note_does_not_make_it_read_them_all(queue, jobs_read, query):
    text = f"{SENTENCE}. See eel tree eee ee, *a* c, a = b, b = c, to too\n"
    text += "的流程 流程而 1个 - 10 个 20 克\n"
    queue.enqueue_many(Note("t", text) for _ in range(30))
    assert found(queue, query, phrase=True) == []
    assert len(jobs_read) <= 4


def test_long_notes_that_have_only_one_of_the_words_are_not_all_read(queue, jobs_read, monkeypatch):
    monkeypatch.setattr(search, "_ROW_CHARACTERS", 100)
    queue.enqueue_many(Note("t", "frequent " * 3000 + "rare" * (n == 2)) for n in range(9))
    assert found(queue, "frequent rare") == [3]
    assert len(jobs_read) == 2


@pytest.mark.parametrize(("few", "short"), [(0, 50_000), (3, 50_000), (3, 10), (200, 10)])
def test_any_filter_chooses_the_jobs_that_fit_it(timed, monkeypatch, few, short):
    monkeypatch.setattr(search_index, "_FEW_JOBS", few)
    monkeypatch.setattr(filters, "_SHORT_PERIOD", short)
    monkeypatch.setattr(search, "_INDEXING_SECONDS", 0)
    live(timed, 3, clock_jumps=True)
    timed.index()
    timed.enqueue(Note("note", "good\n", model="b"), source="s")
    every = [timed.show(job.id) for job in timed.jobs(limit=None)]
    times = sorted(entry.at for entry in timed.log(limit=10_000).entries)
    early, late = times[len(times) // 3], times[len(times) * 2 // 3]
    for where in [
        Filter(model="b"),
        Filter(source="s"),
        Filter(document=timed.job("k0").document),
        Filter(state="pending"),
        Filter(state="done", model="a"),
        Filter(since=late),
        Filter(until=early),
        Filter(since=early, until=late, model="a"),
    ]:
        expected = [detail.job.id for detail in every if fits(timed.journal, detail.job, where)]
        assert expected and found(timed, "o", where) == expected, where
        assert [job.id for job in timed.jobs(where=where, limit=None)] == expected, where
        assert found(timed, "o", where, before=expected[0]) == expected[1:], where


def fits(journal, job, where):
    times = "SELECT coalesce(done_at, ?) FROM operations WHERE job_id = ? AND state != 'replaced'"
    since, until = where.since or datetime(1999, 1, 1), where.until or datetime(2999, 1, 1)
    return all(
        getattr(where, name) in (None, getattr(job, name))
        for name in ("model", "source", "document", "state")
    ) and any(
        since.timestamp() <= at < until.timestamp()
        for (at,) in journal.connection.execute(times, (job.created_at.timestamp(), job.id))
    )


def test_a_title_names_its_notes_whether_or_not_they_are_indexed(queue):
    first = queue.enqueue_many([Note("Same", "one"), Note("same"), Note("Other", "Same")])[0]
    queue.index()
    assert queue.show("Same").document == first.document
    second = queue.enqueue(Note("Same", "two"))
    assert [match.id for match in queue.find("Same")] == [first.document, second.document]


def test_words_are_found_across_the_cut_between_two_appends(either):
    text = "".join(chr(0x4E00 + n) for n in range(5000))
    job = either.enqueue(Note("long", text)).id
    _, first, second, *_ = either.show(job).parts
    cut = len(first.text)
    for term in (text[cut - 1 : cut + 1], text[cut - 1 : cut + 2], text[cut - 9 : cut + 9]):
        (hit,) = either.search(term).hits
        assert [hit.snippet[start:end] for start, end in hit.marks] == [term]
        assert hit.operation_id == first.operation_id
    assert either.search(text[cut : cut + 2]).hits[0].operation_id == second.operation_id
    assert found(either, f"LONG {text[0]} {text[-3:]}") == [job]


@pytest.mark.parametrize(
    "query", ["ΟΔΟΣ", "οδοσ", "istanbul", "İS", "NEAR(a", "OR", "c++", "after", "-x", "100%"]
)
def test_case_is_ignored_and_operators_are_text(either, query):
    either.enqueue(Note("other", "nothing here, 100 c"))
    job = either.enqueue(Note("t", "οδος İstanbul near(a or C++ \0after -x 100%")).id
    assert found(either, query) == [job]


def test_a_hit_gives_the_origin_of_the_append_that_holds_it(either):
    either.enqueue(Note("日记", "first\n", key="diary"))
    either.enqueue(Append("diary", "今天吃了 red\nbeans\n", model="m2"))
    either.enqueue(Note("else", "beans are red"))
    either.drain()
    (hit,) = either.search("red beans", phrase=True).hits
    assert (hit.title, hit.snippet, hit.job.model) == ("日记", "今天吃了 red beans", "m2")
    assert hit.written_at is not None
    assert found(either, "red beans") == [3, 2]
    assert found(either, "beans", Filter(model="m2")) == [2]
    assert found(either, "beans", Filter(document="diary")) == [2]
    assert found(either, "日记") == [1]
    first = either.search("beans", limit=1)
    last = either.search("beans", limit=1, before=first.older)
    assert (last.hits[0].job.id, last.older) == (2, None)


def test_a_snippet_begins_with_a_whole_word(queue):
    queue.enqueue(Note("t", "Always remember the intent first, so that a crash is undone"))
    assert queue.search("crash").hits[0].snippet.startswith("…remember the intent")


def test_an_annotation_is_searched_as_text_and_not_as_json(either):
    document = "AAAAAAAA-0000-4000-8000-000000000001"
    either.enqueue(Annotation({"documentID": document, "text": '他说"好"\nnext'}))
    assert found(either, '说"好"') == found(either, '"') == [1]
    assert found(either, "documentID") == found(either, "nnext") == []


def test_indexing_in_many_steps_lets_the_wal_be_checkpointed(queue, monkeypatch):
    monkeypatch.setattr(search, "_STEP_ROWS", 1)
    queue.enqueue_many(Note("t", "some words") for _ in range(60))
    wal = queue.journal.path.with_name(f"{queue.journal.path.name}-wal")
    queue.journal.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    queue.journal.connection.execute("PRAGMA wal_autocheckpoint=10")
    queue.index()
    assert wal.stat().st_size < 60 * 4096


def test_a_dropped_index_is_built_again_and_leaves_the_history_alone(queue):
    queue.enqueue(Note("t", "some words"))
    head = queue.verify().head
    assert found(queue, "words") == [1]
    assert not search_index.unindexed(queue.journal)
    search_index.drop_index(queue.journal)
    assert search_index.unindexed(queue.journal)
    assert found(queue, "words") == [1]
    assert (queue.verify().ok, queue.verify().head) == (True, head)


@pytest.mark.parametrize("query", ["", " \n", "x" * 10_001])
def test_an_empty_or_huge_query_is_refused(queue, query):
    with pytest.raises(InputError):
        queue.search(query)


def test_a_period_chooses_by_when_the_job_was_written(timed):
    timed.enqueue(Note("early", "words"))
    timed.drain()
    timed.enqueue(Note("late", "words"))
    between = datetime.fromtimestamp(timed.journal.now())
    timed.drain()
    assert found(timed, "words", Filter(until=between)) == [1]
    assert found(timed, "words", Filter(since=between)) == [2]


def test_a_file_name_and_a_sentence_with_emphasis_are_found(either, tmp_path):
    (tmp_path / "vault").mkdir()
    (tmp_path / "vault/Week 12.md").write_text("# Plans\n\nThe **old** bridge, 很**重要**的 one.\n")
    either.ingest(tmp_path / "vault")
    assert found(either, "week 12.md") == found(either, "**old**") == [1]
    for sentence in ("the old bridge,", "很重要的"):
        (hit,) = either.search(sentence, phrase=True).hits
        marked = " ".join(hit.snippet[start:end] for start, end in hit.marks)
        assert marked.replace("*", "").lower() == sentence
    assert found(either, "old the", phrase=True) == []


def test_a_long_note_is_indexed_in_short_steps_and_found_whole(queue, monkeypatch):
    monkeypatch.setattr(search, "_ROW_CHARACTERS", 7_000)
    monkeypatch.setattr(search, "_STEP_CHARACTERS", 1)
    text = "".join(f"w{n}x" for n in range(9_000))
    queue.enqueue_many([Note("Heading", text), Note("Other", "w17x")])
    steps = 0
    while queue.index(0):
        search._index_some(queue.journal)
        steps += 1
    assert steps > 4
    assert found(queue, "heading w8999x w17x") == [1]
    for earlier, later in pairwise(queue.show(1).parts[1:]):
        assert found(queue, earlier.text[-9:] + later.text[:9]) == [1]
