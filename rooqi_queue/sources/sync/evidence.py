"""What the rules of identity may ask about an arrival and a known item. Each answer is kept."""

import heapq
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, partial
from itertools import chain, islice
from typing import Final

from rooqi_queue.journal.queries import job_records, source_jobs, sync_items
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.journal.store import Journal
from rooqi_queue.sources.places import NOTES, PART, Places
from rooqi_queue.sources.sync import likeness
from rooqi_queue.sources.sync.arrivals import Arrival, stem, traits_of
from rooqi_queue.sources.sync.likeness import Likeness
from rooqi_queue.sources.sync.memory import History
from rooqi_queue.sources.titles import opening_words, says_nothing

_RECENTLY: Final = 30 * 86_400  # what left longer ago comes back only unedited, or by its name
_MOST_COMPARED: Final = 5000
_LATEST_ENTRIES: Final = 50  # a feed's entries all roll off in the end
_SOME_WORDS: Final = 5
_NEIGHBOURS: Final = 60  # whose lines show what a template supplies
_LINES_READ: Final = 300  # of each


class Evidence:
    def __init__(self, journal: Journal, places: Places, prefix: bytes, *, is_feed: bool) -> None:
        """`prefix` is that of the source being scanned."""
        self._most_compared = _LATEST_ENTRIES if is_feed else _MOST_COMPARED
        self._journal, self._places, self._prefix = journal, places, prefix
        self._old_texts: dict[int, tuple[str, float]] = {}
        self._history = cache(partial(History, journal))
        self._name = cache(partial(shown_name, journal))
        self._words = cache(likeness.own_words)
        self._lines_in = cache(partial(_lines_in, journal, prefix))
        self._likenesses: dict[tuple[Arrival, int], Likeness] = {}

    def history(self, old: Record) -> History:
        return self._history(old.owner)

    def is_here(self, old: Record) -> bool:
        return old.key.startswith(self._prefix)

    def has_left(self, old: Record) -> bool:
        """Whether a candidate has left its key. If not, an arrival that it matches is a copy."""
        return self.is_here(old) or old.deleted_at is not None or self._places.has_vanished(old.key)

    def recently_here(self, candidates: Iterable[Record]) -> list[Record]:
        now = self._journal.now()
        recent = (old for old in candidates if now - (old.deleted_at or now) < _RECENTLY)
        near = (old for old in recent if self.is_here(old) or not old.deleted_at)
        return heapq.nlargest(self._most_compared, near, key=lambda old: old.id)

    @cached_property
    def trait_counts(self) -> Counter[tuple[str, bytes]]:
        with self._journal.reading():
            records = sync_items.records_under(self._journal, self._prefix)
            return Counter(
                chain.from_iterable(traits_of(old).items() for old in records if old.digest)
            )

    def has_grown(self, new: Arrival, old: Record) -> bool:
        synced = self.history(old).synced
        return bool(synced and new.version.ending_after(synced) is not None)

    def is_only_added_to(self, new: Arrival, old: Record) -> bool:
        """Whether every line of the old text is still there, with some words of its own."""
        text, share = self._old_text(new, old)
        is_kept = share == 1 and set(text.split("\n")) - {""} <= set(new.version.body.split("\n"))
        return (
            is_kept and new.digest != old.digest and self.likeness(new, old).shared >= _SOME_WORDS
        )

    def parse_ahead(self, new: Arrival, old: Record) -> None:
        if not self.has_grown(new, old):
            self.history(old).outline(new.version.text)
            new.version.markdown.outline()

    def is_plainly_same(self, new: Arrival, old: Record) -> bool:
        if new.digest == old.digest:  # then it is no matter that other notes have its lines too
            words = likeness.own_words(new.version.body, ())
            return likeness.compare(words, words).is_long
        found = self.likeness(new, old)
        return found.is_plain or (found.is_long and self.has_grown(new, old))

    def likeness(self, new: Arrival, old: Record) -> Likeness:
        if (new, old.id) not in self._likenesses:
            text, share = self._old_text(new, old)
            ours, theirs = (self._own_words(body, old) for body in (new.version.body, text))
            found = likeness.compare(theirs, ours)
            if share < 1:  # the rest is forgotten, and is not in the new text
                found = found._replace(old=round(found.old / share) if found.old else found.new)
            self._likenesses[new, old.id] = found
        return self._likenesses[new, old.id]

    def is_series(self, new: Arrival, old: Record) -> bool:
        """Whether their names differ only by dates and numbers or, if they differ more, texts."""
        name = self._comparable_name(new, old)
        if name != new.name and likeness.is_series_of_names(name, new.name):
            return True
        if new.file and name == new.name:  # as "01/report.md" and "02/report.md" are
            return likeness.is_series_of_names(_folder(self._name(old)), _folder(new.place))
        text, _ = self._old_text(new, old)
        return likeness.is_series(text[:5000], new.version.body[:5000])

    def may_be_another_subject(self, new: Arrival, old: Record) -> bool:
        """Of alike texts in two places. No neighbour may show which lines are a template's."""
        name, (text, _) = self._comparable_name(new, old), self._old_text(new, old)
        if not name:
            return False
        was, now, is_named = name, new.name, not says_nothing(name)
        if was == now and is_named:  # only folders can tell, as "acme/" and "globex/" do
            was, now, is_named = _folder(self._name(old)), _folder(new.place), False
            if not new.file or was in new.place.split("/"):
                return False
        elif not (new.file or self.is_plainly_same(new, old)):
            return not likeness.is_respelled(was, now)
        renaming = likeness.Renaming.of(was, text, now, new.item.text)
        return likeness.is_filled_in_again(text, new.version.body, renaming, is_named=is_named)

    def is_moved_namesake(self, new: Arrival, old: Record) -> bool:
        """Of two files with one name in folders that hold much the same."""
        if self.has_left(old):
            return not self.is_series(new, old)
        return self.has_grown(new, old) or self.likeness(new, old).is_alike

    def shares_a_heading(self, new: Arrival, old: Record) -> bool:
        first = new.version.body.lstrip().partition("\n")[0]
        return first.startswith("#") and first in self._old_text(new, old)[0].split("\n")

    def _comparable_name(self, new: Arrival, old: Record) -> str:
        """The old item's name, in the form of `new.name`."""
        return stem(self._name(old)) if new.file else self._name(old)

    def _old_text(self, new: Arrival, old: Record) -> tuple[str, float]:
        history = self.history(old)
        if history.is_forgotten or old.owner not in self._old_texts:
            self._old_texts[old.owner] = history.last_version(new.version)
        return self._old_texts[old.owner]

    def _own_words(self, text: str, old: Record) -> set[str]:
        """Without the lines that the old item's neighbours have. A mere copy does not count."""
        near = self._lines_in(old.key[:-PART])
        lines = {line.strip() for line in text.split("\n")}
        boilerplate = frozenset(line for line in lines if near.get(line, set()) - {old.digest})
        return self._words(text, boilerplate)


def _lines_in(journal: Journal, source: bytes, folder: bytes) -> dict[str, set[bytes]]:
    """For each line of some items in that folder, the digests of those that have it."""
    near = defaultdict(set)
    with journal.reading():
        records = [*islice(sync_items.records_under(journal, folder), _NEIGHBOURS)]
        if len(records) < _NEIGHBOURS and folder.startswith(source):
            records += islice(sync_items.records_under(journal, source), _NEIGHBOURS)
        for record in records:
            for line in source_jobs.opening_of(journal, record.id).split("\n")[:_LINES_READ]:
                near[line.strip()].add(record.digest)
    return near


def _folder(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))


def shown_name(journal: Journal, old: Record) -> str:
    """Its file's folder and name when it was last written, or its title. Empty if forgotten."""
    with journal.reading():
        if (job := source_jobs.last_job_of(journal, old.owner)) is None:
            return ""
        if old.key[:1] == NOTES:
            return "/".join((job.place or "").split("/")[-2:])
        if (synced := History(journal, old.owner).synced) and synced.is_collected:
            return opening_words(source_jobs.opening_of(journal, old.owner))
        return job_records.note_title(journal, job.document) or ""
