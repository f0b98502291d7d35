"""Timing, and printing tables in the form that docs/performance.md uses."""

import time
from collections.abc import Callable, Iterable, Sequence
from statistics import median


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def median_ms(
    action: Callable[[], object], rounds: int = 5, settle: Callable[[], object] = lambda: None
) -> float:
    """`settle` runs before each round, untimed."""
    return 1000 * median((settle(), seconds(action))[1] for _ in range(rounds))


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n## {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(cell, row))} |", flush=True)
