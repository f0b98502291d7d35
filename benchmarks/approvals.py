"""Approvals against the arithmetic floor, counted by `rooqi-sim` as a subprocess."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.report import print_table
from benchmarks.samples import prose, write_vault
from rooqi_queue import Append, Note, Queue
from rooqi_queue.demo.story import scratch_queue
from rooqi_queue.simulator import Library

Fill = Callable[[Queue], object]


def _long_note(queue: Queue) -> None:
    queue.enqueue(Note("Long", prose(random.Random(1), 60_000)))


def _lines(end: str) -> Fill:
    return lambda queue: queue.enqueue_many(
        Append("log", f"line {number}{end}", create=True) for number in range(100)
    )


def _measure(scratch: Path, versions: str, *fills: Fill) -> tuple[int, int, int]:
    """Operations, floor and approvals of the last fill. Those before it teach the profile."""
    folder = Path(mkdtemp(dir=scratch))
    with scratch_queue(folder, f"versions={versions}") as queue, Library(folder / "library") as app:
        for fill in fills:
            fill(queue)
            chains = [job.requests for job in queue.jobs("pending", limit=None)]
            before = app.windows()
            assert queue.drain().ok
        floor = max(-(-sum(chains) // 16), max(chains) if versions == "opaque" else 1)
        return sum(chains), floor, app.windows() - before


def _rows(scratch: Path, folders: list[Path]) -> Iterator[tuple[object, ...]]:
    for folder in [write_vault(scratch / "300 generated notes", 300), *folders]:

        def ingest(queue: Queue, folder: Path = folder) -> object:
            return queue.ingest(folder)

        yield folder.name, "opaque", *_measure(scratch, "opaque", ingest)
        yield folder.name, "counting", *_measure(scratch, "counter1", ingest)
    yield "A 60 KB note", "opaque", *_measure(scratch, "opaque", _long_note)
    yield "A 60 KB note", "counting, first use", *_measure(scratch, "counter1", _long_note)
    yield "A 60 KB note", "counting", *_measure(scratch, "counter1", _long_note, _long_note)
    for name, fills in {
        "100 lines to a new note": [_lines("\n")],
        "100 lines with no line end to a new note, first use": [_lines("")],
        "100 more of those": [_lines(""), _lines("")],
    }.items():
        operations, _, approvals = _measure(scratch, "opaque", *fills)
        yield name, "opaque", operations, "", approvals


def run(scratch: Path, folders: list[Path]) -> None:
    header = ("Input", "Versions", "Operations", "Floor", "Approvals")
    print_table("Approvals", header, _rows(scratch, folders))
