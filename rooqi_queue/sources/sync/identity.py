"""Which known item each file, row or entry is. `RULES` holds all of it, surest first.

An arrival is an item that is new at its key, or has changed. It is compared with the candidates:
the known items that this scan did not find as they were. The first rule that pairs it decides,
or asks if its evidence is weak. An arrival that no rule pairs is a new note.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from itertools import chain, product
from typing import Final, NamedTuple
from zlib import crc32

from rooqi_queue.core.states import State
from rooqi_queue.journal.queries.sync_items import Record
from rooqi_queue.sources.places import PART
from rooqi_queue.sources.sync.arrivals import Arrival, traits_of
from rooqi_queue.sources.sync.evidence import Evidence
from rooqi_queue.sources.sync.likeness import word_pairs
from rooqi_queue.sources.sync.stamps import parse_stamp

_CROWDED: Final = 50  # a clue that more items share points to none of them
_COMPARED: Final = 10  # candidates whose texts an arrival is compared with
_SAMPLES: Final = 48  # pairs of words by which a candidate is found
_TELLING_BYTES: Final = 24  # a shorter text, such as "done", may well belong to another row
_FEW_WORDS: Final = 8

Pair = tuple[Arrival, Record]
Pairs = Iterable[Pair]


class Match(NamedTuple):
    record: Record
    question: str | None = None  # its kind, if a person must confirm this
    is_copy: bool = False  # the known item is still in its own place too


class Matcher:
    def __init__(
        self, arrivals: list[Arrival], candidates: Iterable[Record], evidence: Evidence
    ) -> None:
        self.arrivals = dict.fromkeys(arrivals)
        by_key = {old.key: old for old in candidates}
        self.candidates = {
            key: old for key, old in by_key.items() if old.digest or not old.deleted_at
        }
        self.evidence = evidence
        self.matches: dict[Arrival, Match] = {}
        self._all_arrivals = arrivals

    def run(self) -> dict[Arrival, Match]:
        owners = set()
        for rule, question in RULES:
            for new, old in list(rule(self)) if self.arrivals and self.candidates else ():
                is_free = old.key in self.candidates and old.owner not in owners
                if new in self.arrivals and (is_free or old is self.at_its_place(new)):
                    is_copy = old is not new.known and not self.evidence.has_left(old)
                    self.matches[new] = Match(old, question, is_copy)
                    owners.add(old.owner)
                    del self.arrivals[new], self.candidates[old.key]
        return self.matches

    def at_its_place(self, new: Arrival) -> Record | None:
        return self.candidates.get(new.key)

    def in_place(self) -> Pairs:
        return [(new, old) for new in self.arrivals if (old := self.at_its_place(new))]

    def sharing(
        self, of_new: Callable[[Arrival], Hashable], of_old: Callable[[Record], Hashable]
    ) -> Iterator[Pair]:
        """The pairs that have a value in common, other than None, unless very many have it."""
        index = defaultdict(list)
        for old in self.candidates.values():
            index[of_old(old)].append(old)
        for new in self.arrivals:
            if (value := of_new(new)) is not None and len(index[value]) <= _CROWDED:
                yield from product([new], index[value])

    @cached_property
    def trait_counts(self) -> Counter[tuple[str, bytes]]:
        return Counter(chain.from_iterable(new.traits.items() for new in self._all_arrivals))

    def is_telling(self, trait: tuple[str, bytes]) -> bool:
        """Whether just one arrival has this trait, and just one known item."""
        return self.trait_counts[trait] == 1 and self.evidence.trait_counts[trait] <= 1

    def best_first(self, pairs: Pairs) -> Pairs:
        possible = [pair for pair in pairs if not _have_other_ids(*pair)]
        return sorted(possible, key=lambda pair: -self.evidence.likeness(*pair).score)

    @cached_property
    def _similar(self) -> Pairs:
        recent = self.evidence.recently_here(self.candidates.values())
        if len(recent) <= _COMPARED:
            return self.best_first(product(self.arrivals, recent))
        index = defaultdict(list)
        for old in recent:
            for sample in _samples(self.evidence.history(old).text):
                index[sample].append(old)
        pairs: list[Pair] = []
        for new in self.arrivals:
            found = (index.get(sample, ()) for sample in _samples(new.version.body))
            votes = Counter(chain.from_iterable(olds for olds in found if len(olds) <= _CROWDED))
            pairs += [(new, old) for old, _ in votes.most_common(3)]
        return self.best_first(pairs)

    def similar(self) -> Pairs:
        """The pairs whose texts are worth comparing, the most alike first."""
        return [(new, old) for new, old in self._similar if new in self.arrivals]


def same_id(matcher: Matcher) -> Pairs:
    """A key column, an ID in the front matter or an app's ID, unless other items have it too."""
    for new, old in matcher.sharing(
        lambda new: new.traits.get("id"), lambda old: traits_of(old).get("id")
    ):
        if not new.file or matcher.is_telling(("id", new.traits["id"])):
            yield new, old


def same_file(matcher: Matcher) -> Pairs:
    """A file that has moved keeps its inode, its size and its time."""

    def marks(found: Arrival | Record) -> Hashable:
        stamp = parse_stamp(found.stamp)
        return stamp.inode, stamp.size, stamp.modified, found.digest

    pairs = matcher.sharing(lambda new: new.file and marks(new), marks)
    return [(new, old) for new, old in pairs if matcher.evidence.has_left(old)]


def same_place_and_text_lives_on(matcher: Matcher) -> Pairs:
    evidence = matcher.evidence
    has_rivals = len(matcher.arrivals) + len(matcher.candidates) > 2
    for new, old in matcher.in_place():
        if not new.file or new.item.doubt or (not has_rivals and _is_saved_again(new, old)):
            yield new, old
        elif old.deleted_at is None:
            if evidence.has_grown(new, old) or evidence.likeness(new, old).is_alike:
                yield new, old
        elif (
            evidence.is_plainly_same(new, old) and not evidence.may_be_another_subject(new, old)
        ) or (evidence.has_grown(new, old) and evidence.likeness(new, old).shared):
            yield new, old


def same_title_and_text(matcher: Matcher) -> Pairs:
    """Of files with one text, first those whose paths end alike."""
    for parts in (3, 2, 1):
        yield from _with_same_ending(matcher, parts * PART)
    pairs = matcher.sharing(
        lambda new: (new.digest, new.title), lambda old: (old.digest, old.title)
    )
    for new, old in pairs:
        if not (_have_other_ids(new, old) and matcher.evidence.is_here(old)):
            yield new, old


def same_file_added_to(matcher: Matcher) -> Pairs:
    """An inode alone proves little, since Linux gives a deleted file's to the next one."""
    for new, old in matcher.sharing(lambda new: new.file and _inode(new), _inode):
        if old.deleted_at is None and matcher.evidence.is_only_added_to(new, old):
            yield new, old


def same_raw_entry(matcher: Matcher) -> Pairs:
    """Format 0001 knows an entry by its raw form, and may have titled a row otherwise."""
    yield from matcher.sharing(lambda new: new.raw_stamp, lambda old: old.stamp)
    yield from (
        (new, old) for new, old in _with_same_text(matcher) if old.is_behind and not new.file
    )


def most_traits_agree(matcher: Matcher) -> Pairs:
    """Feeds reuse, leave out and change each of GUID, link, title and date, so they vote."""
    names = {name for new in matcher.arrivals if not new.file for name in new.traits}
    pairs = dict.fromkeys(chain.from_iterable(_with_trait(matcher, name) for name in sorted(names)))
    votes = {pair: _votes(matcher, *pair) for pair in pairs if not _have_other_ids(*pair)}
    return sorted((pair for pair in votes if votes[pair] > 0), key=lambda pair: -votes[pair])


def same_name_and_text_lives_on(matcher: Matcher) -> Pairs:
    """A file in another folder, or one of the rows that share a title."""
    evidence = matcher.evidence
    namesakes = chain(
        matcher.sharing(lambda new: new.file and new.key[-PART:], lambda old: old.key[-PART:]),
        matcher.sharing(lambda new: new.title, lambda old: old.title),
        (pair for pair in matcher.similar() if pair[0].title == pair[1].title),
    )
    for new, old in matcher.best_first(dict.fromkeys(namesakes)):
        if evidence.is_series(new, old) or new.key == old.key:
            continue
        if new.file and evidence.may_be_another_subject(new, old):
            continue
        likeness = evidence.likeness(new, old)
        lives_on = likeness.is_alike or (likeness.shared and evidence.has_grown(new, old))
        is_slight = bool(new.file) and not (new.title == old.title and likeness.is_long)
        is_suspect = new.has_no_name or is_slight or _have_other_dates(new, old)
        if evidence.is_plainly_same(new, old) if is_suspect else lives_on:
            yield new, old


def long_text_plainly_the_same(matcher: Matcher) -> Pairs:
    """Names that differ by a date or a number are a series, however alike the texts."""
    evidence = matcher.evidence
    merged = _merged(matcher)
    for new, old in chain(_with_same_text(matcher), matcher.similar()):
        if new in merged or evidence.is_series(new, old):
            continue
        is_same_date = bool(new.date and new.date == traits_of(old).get("date"))
        is_row = not new.file and (is_same_date or not new.date)
        if evidence.is_plainly_same(new, old):
            is_same = new.digest == old.digest or not _have_other_dates(new, old)
        elif is_row and new.version.whole.size >= _TELLING_BYTES:
            likeness = evidence.likeness(new, old)
            is_same = new.digest == old.digest or (is_same_date and likeness.score > 0.8)
        else:
            continue
        if is_same and (new.date or not evidence.may_be_another_subject(new, old)):
            yield new, old


def same_text_and_never_sent(matcher: Matcher) -> Pairs:
    """A note that is held or cancelled follows its file, whole or cut, as that writes nothing."""
    found = {pair: matcher.evidence.likeness(*pair) for pair in matcher.similar()}
    cut = [pair for pair, alike in found.items() if alike.is_plain and alike.shared == alike.new]
    for new, old in chain(_with_same_text(matcher), cut):
        steps = matcher.evidence.history(old).steps
        states = {state for step, state in steps if step.is_whole}
        is_unsent = bool(states) and states <= {State.HELD, State.CANCELLED}
        if new.file and is_unsent and not matcher.evidence.is_series(new, old):
            yield new, old


def moved_with_its_folder(matcher: Matcher) -> Pairs:
    """Where the neighbours show that a folder has moved, a name in it is the same file."""
    moves: Counter[tuple[bytes, bytes]] = Counter()
    for new, match in matcher.matches.items():
        here, there = new.key, match.record.key
        while new.file and len(here) > PART < len(there) and here[-PART:] == there[-PART:]:
            here, there = here[:-PART], there[:-PART]
            moves[here, there] += here != there
    came_from = {here: there for (here, there), count in reversed(moves.most_common()) if count}
    for new in matcher.arrivals if came_from else ():
        for cut in range(len(new.key) - PART, 0, -PART):
            found = matcher.candidates.get(came_from.get(new.key[:cut], b"") + new.key[cut:])
            is_possible = found and found.deleted_at is None and not new.has_no_name
            if found and is_possible and matcher.evidence.is_moved_namesake(new, found):
                yield new, found


def same_place(matcher: Matcher) -> Pairs:
    """A file that never went away is the same however it is rewritten, unless it is "Untitled"."""
    for new, old in matcher.in_place():
        if old.deleted_at is not None or _have_other_ids(new, old):
            continue
        likeness, synced = matcher.evidence.likeness(new, old), matcher.evidence.history(old).synced
        if (
            not likeness.old
            or (synced and synced.is_often_rewritten)
            or (
                not new.has_no_name
                and (
                    _is_saved_again(new, old)
                    or not likeness.is_unrelated
                    or min(likeness.old, likeness.new) < _FEW_WORDS
                    or matcher.evidence.shares_a_heading(new, old)
                )
            )
        ):
            yield new, old


def alike(matcher: Matcher) -> Pairs:
    evidence = matcher.evidence
    for new, old in _with_same_text(matcher):
        is_telling = new.version.whole.size >= _TELLING_BYTES and not new.date
        if (
            new.file
            or evidence.likeness(new, old).is_long
            or (is_telling and not evidence.is_series(new, old))
        ):
            yield new, old
    for new, old in matcher.similar():
        is_series = evidence.is_series(new, old) and new.key != old.key
        if is_series and not (new.file and evidence.is_only_added_to(new, old)):
            continue
        if _have_other_dates(new, old) and not evidence.is_plainly_same(new, old):
            continue
        likeness = evidence.likeness(new, old)
        is_kept = 2 <= likeness.shared == likeness.old or evidence.has_grown(new, old)
        if likeness.is_alike or (new.file and likeness.shared and is_kept):
            yield new, old


def replaced_in_place(matcher: Matcher) -> Pairs:
    """Another file has taken its name, or a few of its words are left."""
    for new, old in matcher.in_place():
        is_missed = old.deleted_at is not None or new.has_no_name or _have_other_ids(new, old)
        if not (is_missed and matcher.evidence.likeness(new, old).is_unrelated):
            yield new, old


# Each rule, and the kind of question that it asks. None: it decides.
RULES: Final[tuple[tuple[Callable[[Matcher], Pairs], str | None], ...]] = (
    (same_id, None),
    (same_file, None),
    (same_place_and_text_lives_on, None),
    (same_title_and_text, None),
    (same_file_added_to, None),
    (same_raw_entry, None),
    (most_traits_agree, None),
    (same_name_and_text_lives_on, None),
    (long_text_plainly_the_same, None),
    (same_text_and_never_sent, None),
    (moved_with_its_folder, None),
    (same_place, None),
    (replaced_in_place, "rewritten"),
    (alike, "renamed"),
)


def _votes(matcher: Matcher, new: Arrival, old: Record) -> float:
    """A trait that agrees has a vote if no other item has it. A GUID that differs has two."""
    evidence, theirs = matcher.evidence, traits_of(old)
    common = [name for name in new.traits if name in theirs and name != "id"]
    if "raw title" in common:
        common.remove("title")
    votes = sum(
        matcher.is_telling((name, theirs[name]))
        if new.traits[name] == theirs[name]
        else -1 - name.endswith("guid")
        for name in common
    )
    if common == ["title"] or not 0 <= votes <= 1:  # a row has nothing else, whatever its text
        return votes
    if new.digest == old.digest and new.raw_stamp:  # its title has only another count in it
        return votes + 1
    if evidence.is_series(new, old) and votes < 1:
        return votes
    likeness = evidence.likeness(new, old)
    return votes + (1 if likeness.is_alike or likeness.score == 1 else -0.5)


def _merged(matcher: Matcher) -> set[Arrival]:
    """The arrivals that hold two known texts, and so are no more the one than the other."""
    parts = defaultdict(set)
    for new, old in matcher.similar():
        if matcher.evidence.likeness(new, old).is_plain:
            parts[new].add(old.digest)
    exact = {new for new, _ in _with_same_text(matcher)}
    return {new for new, texts in parts.items() if len(texts) > 1} - exact


def _with_trait(matcher: Matcher, name: str) -> Pairs:
    def of_new(new: Arrival) -> bytes | None:
        value = new.traits.get(name)
        return value if value and matcher.is_telling((name, value)) else None

    return matcher.sharing(of_new, lambda old: traits_of(old).get(name))


def _with_same_ending(matcher: Matcher, size: int) -> Pairs:
    return matcher.sharing(
        lambda new: new.file and (new.digest, new.key[-size:]),
        lambda old: (old.digest, old.key[-size:]),
    )


def _with_same_text(matcher: Matcher) -> Pairs:
    pairs = matcher.sharing(lambda new: new.digest, lambda old: old.digest)
    return [pair for pair in pairs if not _have_other_ids(*pair)]


def _inode(found: Arrival | Record) -> str:
    return parse_stamp(found.stamp).inode


def _is_saved_again(new: Arrival, old: Record) -> bool:
    return _inode(new) == _inode(old) and old.deleted_at is None and not new.has_no_name


def _differ_in(name: str, new: Arrival, old: Record) -> bool:
    ours = new.traits.get(name)
    return ours is not None and traits_of(old).get(name, ours) != ours


def _have_other_ids(new: Arrival, old: Record) -> bool:
    return _differ_in("id", new, old)


def _have_other_dates(new: Arrival, old: Record) -> bool:
    return any(_differ_in(name, new, old) for name in ("date", "raw date", "created"))


def _samples(text: str) -> list[str]:
    pairs = word_pairs(text[:20_000])
    return heapq.nsmallest(_SAMPLES, pairs, key=lambda pair: crc32(pair.encode()))
