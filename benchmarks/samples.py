"""Seeded text to measure with."""

import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from rooqi_queue import Note


@cache
def _sentences() -> list[str]:
    rng = random.Random(0)
    hanzi = [chr(0x4E00 + rng.randrange(6000)) for _ in range(1500)]
    words = ["".join(rng.choices("etaoinshrdlucmfw", k=rng.randint(2, 9))) for _ in range(4000)]
    return [
        "".join(rng.choices(hanzi, k=rng.randint(8, 30))) + "。"
        if index % 2
        else " ".join(rng.choices(words, k=rng.randint(5, 14))).capitalize() + ". "
        for index in range(20_000)
    ]


def prose(rng: random.Random, size: int) -> str:
    """Paragraphs of Chinese and Latin sentences, of `size` bytes give or take a character."""
    paragraphs = [
        "".join(rng.choices(_sentences(), k=rng.randint(2, 7))) for _ in range(size // 100 + 1)
    ]
    return "\n\n".join(paragraphs).encode()[: size - 1].decode(errors="ignore") + "\n"


def short_notes(count: int, first: int = 0) -> Iterator[Note]:
    """Keyed notes of 1 KB. Each is two operations."""
    rng = random.Random(first)
    for number in range(first, first + count):
        yield Note(title=f"Note {number}", text=prose(rng, 1024), key=f"note-{number}")


def write_vault(folder: Path, count: int) -> Path:
    """Markdown files of about 2 KB, with a long tail of larger ones."""
    rng = random.Random(count)
    for number in range(count):
        path = folder / f"topic {number // 100}" / f"note {number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        size = min(int(rng.lognormvariate(7.3, 0.9)) + 50, 100_000)
        path.write_text(f"# Note {number}\n\n{prose(rng, size)}", encoding="utf-8")
    return folder
