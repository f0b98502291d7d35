"""Jobs a second, side by side with the other SQLite queues in Python."""

import time
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks import queues
from benchmarks.report import print_table, seconds
from benchmarks.samples import short_notes

ROUNDS = 5
JOBS = 10_000
# How to open each, the notes to give it, and the jobs that they come to.
CONTENDERS = {
    "rooqi-queue, `enqueue_many`": (partial(queues.rooqi_queue, bulk=True), JOBS // 2, JOBS),
    "rooqi-queue, `enqueue`": (partial(queues.rooqi_queue, bulk=False), JOBS // 2, JOBS),
    "huey": (queues.huey, JOBS, JOBS),
    # These three slow down as they grow, so they get a shorter queue.
    "persist-queue": (queues.persist_queue, 1_000, 1_000),
    "litequeue, one transaction": (partial(queues.litequeue, bulk=True), 1_000, 1_000),
    "litequeue": (partial(queues.litequeue, bulk=False), 1_000, 1_000),
    "DBOS": (queues.dbos, 500, 500),
}


def run(scratch: Path) -> None:
    notes = list(short_notes(JOBS))
    rates: dict[str, list[tuple[float, ...]]] = {name: [] for name in CONTENDERS}
    for _ in range(ROUNDS):  # in turns, so that a slow spell of the disk hits all alike
        for name, (opening, count, jobs) in CONTENDERS.items():
            with opening(Path(mkdtemp(dir=scratch))) as queue:
                enqueueing = seconds(partial(queue.enqueue, notes[:count]))
                started = time.perf_counter()
                assert queue.drain() == jobs
                draining = time.perf_counter() - started
            rates[name].append((jobs / enqueueing, jobs / draining, jobs / (enqueueing + draining)))
    medians = {name: list(map(median, zip(*rows, strict=True))) for name, rows in rates.items()}
    print_table(
        f"Jobs a second, median of {ROUNDS} rounds",
        ("Queue", "Enqueue", "Drain", "Both", "Against huey"),
        (
            (
                name,
                *(row if name != "DBOS" else ("", "", row[2])),
                f"{row[2] / medians['huey'][2]:.2f}x",
            )
            for name, row in medians.items()
        ),
    )
