"""Finding the jobs whose title, text and file name hold some words. The texts themselves decide."""

import math
import re
import time
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import groupby, islice
from operator import attrgetter
from typing import Any, Final, NamedTuple

from rooqi_queue.audit.parts import parts_of_job
from rooqi_queue.audit.search_tokens import pieces_of, query_for, tokens_of
from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.ids import is_uuid
from rooqi_queue.core.messages import msg
from rooqi_queue.core.protocol import ANNOTATE, APPEND, CREATE, decode_json
from rooqi_queue.journal.queries import search_index
from rooqi_queue.journal.queries.search_index import LABELS, PARTIAL, label
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes.ledger import last_operation
from rooqi_queue.queueing.records import load_job
from rooqi_queue.queueing.resolve_id import resolve_filter
from rooqi_queue.results.filters import Filter
from rooqi_queue.results.history import Hit, Part, SearchPage

MAX_QUERY_LENGTH: Final = 10_000
_INDEXING_SECONDS: Final = 1.0
_BEFORE, _AFTER = 30, 90  # characters of a snippet, around where its match begins
_ROW_CHARACTERS: Final = 20_000
_STEP_CHARACTERS: Final = 500_000  # bounds how long other writers wait
_LONG_JOB_WEIGHT: Final = 8  # long jobs are few, so short steps in them cost little
_STEP_ROWS: Final = 2_000
_MISSES: Final = 12  # candidates that are read in vain, before the index is asked anew
_MARKS: Final = "*_`~="  # Markdown's emphasis, which a person does not see and so does not type
_is_within_word = re.compile("[A-Za-z0-9]{2}").match
_NEARBY_MARKS: Final = re.compile(f"[{_MARKS}](?:.{{0,4}}[{_MARKS}])*")


class Words(NamedTuple):
    title: str
    text: str
    place: str


def fold(text: str) -> str:
    """Lower case, character for character, so that a place in the result is one in the text."""
    return text.replace("İ", "i").lower().replace("ς", "σ").replace("\0", " ")


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _unmarked(text: str) -> str:
    for mark in _MARKS:
        text = text.replace(mark, "")
    return text


def _forms(folded: str) -> list[str]:
    """What is indexed and looked up: a text without its marks, and what is around each mark."""
    text = _spaced(folded)
    if (plain := _unmarked(text)) == text:
        return [text]
    spans = (marks.span() for marks in _NEARBY_MARKS.finditer(text))
    return [_spaced(plain), *(text[max(start - 2, 0) : end + 2] for start, end in spans)]


def _words(rows: Iterable[Any]) -> Words:
    title, pieces, place = "", [], ""
    for row in rows:
        place = row.place or ""
        if row.method == CREATE:
            title = row.body
        elif row.method == APPEND:
            pieces.append(row.body)
        elif row.method == ANNOTATE:
            values = (value for _, value in envelopes.walk(decode_json(row.body)))
            pieces += (f"{v}\n" for v in values if isinstance(v, str) and not is_uuid(v))
    return Words(title, "".join(pieces), place)


def _indexed(words: Words) -> str:
    return " ".join(_forms(fold("\n".join(words))))


def _index_some(journal: Journal) -> None:
    """One short transaction. Texts are read inside it, so none is indexed once forgotten."""
    with journal.writing():
        search_index.add(journal, *_next_rows(journal))


def _next_rows(journal: Journal) -> tuple[dict[int, str], int]:
    """Their tokens, and the last operation that they cover.

    Its query ends with it: one that is still open at a commit keeps the WAL growing.
    """
    done = search_index.indexed_through(journal)
    rows: dict[int, str] = {}
    room = _STEP_CHARACTERS
    for stretch, is_partial in _stretches(journal.rows(search_index.TEXTS_FROM, operation=done)):
        if (last := stretch[-1]).id == done:
            continue
        words = _words(stretch)
        tokens = [label(name, getattr(last, name)) for name in LABELS]
        tokens += [label("title", words.title), tokens_of(_indexed(words))]
        if is_partial or stretch[0].id == done:
            tokens.append(PARTIAL)
        rows[last.id] = " ".join(tokens)
        room -= sum(map(len, words)) * (_LONG_JOB_WEIGHT if is_partial else 1)
        if room < 0 or len(rows) == _STEP_ROWS:
            return rows, last.id
    return rows, last_operation(journal)


def _stretches(texts: Iterable[Any]) -> Iterable[tuple[list[Any], bool]]:
    """Each job's texts. A long job is cut up, and each stretch begins with the text before it."""
    for _, own in groupby(texts, attrgetter("job_id")):
        stretch: list[Any] = []
        size, is_partial = 0, False
        for row in own:
            if size > _ROW_CHARACTERS:
                yield stretch, True
                stretch, size, is_partial = stretch[-1:], 0, True
            stretch.append(row)
            size += len(row.body)
        yield stretch, is_partial


def update_index(journal: Journal, seconds: float | None) -> int:
    """Index for about that long. Returns the number of jobs that are still left."""
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    while (left := len(search_index.unindexed(journal))) and time.monotonic() < deadline:
        _index_some(journal)
        time.sleep(0.001)  # the write lock has no queue, so give a waiting writer its turn
    return left


def search(
    journal: Journal, query: str, where: Filter, before: int | None, limit: int, *, phrase: bool
) -> SearchPage:
    if len(query) > MAX_QUERY_LENGTH:
        raise InputError(f"A search may have at most {MAX_QUERY_LENGTH:,} characters.")
    if not (whole := _spaced(fold(query.encode(errors="replace").decode()))):
        raise InputError(msg("There is nothing to search for. Give at least one word."))
    terms = sorted(set(whole.split()), key=lambda term: (-len(term), term))
    update_index(journal, _INDEXING_SECONDS)
    with journal.reading():
        lookup = search_index.Lookup(journal, resolve_filter(journal, where))
        with closing(_matches(lookup, [whole] if phrase else terms, before or 2**62)) as matches:
            found = list(islice(matches, limit + 1))
        hits = [_hit(journal, job, text, terms, whole) for job, text in found[:limit]]
    return SearchPage(hits, hits[-1].job.id if len(found) > limit else None)


def _matches(
    lookup: search_index.Lookup, wanted: list[str], before: int
) -> Generator[tuple[int, str], None, None]:
    """The number and the text of each job that holds all that is wanted, newest first.

    The index is slow to look up many pieces, or common ones. So it is asked for one, and then
    also for each that a run of its candidates lacked, which shows that it is rare.
    """
    pieces = pieces_of([form for term in wanted for form in _forms(term)])
    candidates = lookup.jobs([query_for(pieces[0])], before)
    telling: list[str] = []
    lacking, misses = pieces, 0
    while job := next(candidates, None):
        words = _words(lookup.journal.rows(search_index.TEXTS_OF_JOB, job=job))
        if _holds(words, wanted):
            yield job, words.text
        elif lookup.start <= job < lookup.stop:
            indexed = _indexed(words)
            lacking = [piece for piece in lacking if piece not in indexed] or lacking
            if (misses := misses + 1) % _MISSES == 0:
                telling = [lacking[0], *(piece for piece in telling if piece not in lacking[0])]
                candidates, lacking = lookup.jobs([*map(query_for, telling)], job), pieces


def _holds(words: Words, wanted: list[str]) -> bool:
    """Each must be within one field, as that is or without its marks."""
    fields = [fold(field) for field in words]
    text = "\n".join(map(_spaced, {*fields, *map(_unmarked, fields)}))
    return all(term in text for term in wanted)


def _pattern(term: str) -> str:
    """Matches it with any emphasis inside, and any white space for a space."""
    if _unmarked(term) != term:
        return r"\s+".join(map(re.escape, term.split()))
    pieces = (rf"\s[\s{_MARKS}]*+" if letter == " " else re.escape(letter) for letter in term)
    return f"[{_MARKS}]*+".join(pieces)


def _hit(journal: Journal, job: int, text: str, terms: list[str], whole: str) -> Hit:
    folded = fold(text)
    likeliest = dict.fromkeys([whole, *sorted(terms, key=folded.count)])  # the rarest says most
    matches = (re.search(_pattern(term), folded) for term in likeliest)
    start = next((match.start() for match in matches if match), None)  # None: not in the text
    first, end = max((start or 0) - _BEFORE, 0), (start or 0) + _AFTER
    while first > max((start or 0) - 2 * _BEFORE, 0) and _is_within_word(text, first - 1):
        first -= 1
    snippet = "…" * (first > 0) + _spaced(text[first:end]) + "…" * (end < len(text))
    marks = [match.span() for match in re.finditer("|".join(map(_pattern, terms)), fold(snippet))]
    record, part = load_job(journal, job), _part_at(parts_of_job(journal, job), start)
    return Hit(record.title, snippet, marks, record, part.operation_id, part.written_at, part)


def _part_at(parts: list[Part], offset: int | None) -> Part:
    if offset is not None:
        for part in parts:
            if part.method == APPEND and (offset := offset - len(part.text or "")) < 0:
                return part
    return parts[0]
