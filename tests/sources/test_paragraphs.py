from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from rooqi_queue.core.paragraphs import (
    Edited,
    Grown,
    Snapshot,
    Unchanged,
    compare,
    split_paragraphs,
)

seeded = settings(derandomize=True, deadline=None, database=None)
texts = st.lists(st.sampled_from(["a", "汉", " ", "\n", "\n\n"]), max_size=10).map("".join)


def changes(first, *versions):
    snapshot = Snapshot.of(first)
    written, result = snapshot.paragraphs, []
    for version in versions:
        change = compare(version, Snapshot.from_bytes(snapshot.to_bytes()), written)
        snapshot, written = change.snapshot, change.written
        result.append((type(change), change.text))
    return result


@seeded
@given(st.lists(texts, min_size=1, max_size=6))
def test_the_note_of_a_growing_file_equals_the_file(parts):
    versions = ["".join(parts[: count + 1]) for count in range(len(parts))]
    note = parts[0] + "".join(text for _, text in changes(*versions))
    assert versions[-1].startswith(note) and note.rstrip() == versions[-1].rstrip()


@seeded
@given(texts, texts)
def test_an_edit_writes_exactly_the_paragraphs_that_are_new(old, new):
    [(_, text)] = changes("old\n\n" + old, "new\n\n" + new)
    expected = Counter(["new", *split_paragraphs(new)]) - Counter(split_paragraphs(old))
    assert Counter(split_paragraphs(text)) == expected


def test_moving_deleting_and_putting_back_write_nothing():
    assert changes("A\n\nB\n", "B\n\nA\n", "B\n", "", "A\n\nB\n") == [(Unchanged, "")] * 4


def test_a_restored_ending_is_not_written_again():
    assert changes("A\n\nB\n", "A\n", "A\n\nB\n\nC\n")[1] == (Edited, "C\n")


def test_growth_after_an_edit_is_not_glued_to_the_edit():
    assert changes(
        "A\n\nB", "A2\n\nB", "A2\n\nB more", "A2\n\nB more\nline", "A2\n\nB more\nlines"
    ) == [
        (Edited, "A2\n"),
        (Edited, "B more\n"),
        (Grown, "\n\nline"),
        (Grown, "s"),
    ]
