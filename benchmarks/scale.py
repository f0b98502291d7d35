"""A journal of a million operations against one of a thousand, through each interface."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from pathlib import Path
from statistics import median
from typing import Any

import httpx
from msgspec.structs import asdict

from benchmarks.commands import TOKEN, Installation
from benchmarks.report import cell, median_ms, print_table, seconds
from benchmarks.samples import prose, short_notes
from rooqi_queue import Client, Filter, Note, Queue
from rooqi_queue.testing import InstantBridge

SMALL = 1_000
_BATCHES = 30
_CHUNK = 10_000


def _fill(queue: Queue, operations: int, first: int = 0) -> None:
    for start in range(0, operations // 2, _CHUNK):
        queue.enqueue_many(short_notes(min(_CHUNK, operations // 2 - start), first + start))


def _batch_ms(queue: Queue) -> float:
    return 1000 * seconds(lambda: queue.drain(_BATCHES)) / _BATCHES


def _batch_costs(scratch: Path, large: Queue) -> tuple[float, float]:
    """In turns, so that a slow spell of the disk hits both alike."""
    pairs = []
    for _ in range(9):
        (scratch / "fresh.db.lock").unlink(missing_ok=True)
        (scratch / "fresh.db").unlink(missing_ok=True)
        with Queue(scratch / "fresh.db", bridge=InstantBridge()) as small:
            _fill(small, SMALL)
            if not large.status().requests:
                _fill(large, 16 * _BATCHES, first=10**7 + large.status().jobs["done"])
            pairs.append((_batch_ms(small), _batch_ms(large)))
    small_ms, large_ms = map(median, zip(*pairs, strict=True))
    return small_ms, large_ms


def _searches(queue: Queue) -> dict[str, tuple[str, dict[str, Any]]]:
    """The hard ones find little or nothing, though many notes have each piece of them."""
    text = queue.show("note-250").text
    hanzi = [character for character in text if character > "一"]
    phrase = {"phrase": True}
    times = [batch.started_at for batch in queue.batches(limit=40)]
    early = queue.show("batch:9").started_at
    return {
        "a word in every note": ("Note", {}),
        "a title": ("Note 250", {}),
        "two Chinese characters": (hanzi[0] + hanzi[1], {}),
        "two that are seldom together": (hanzi[0] + hanzi[5], {}),
        "two rare letters": ("qx", {}),
        "a rare word of common letters": ("eeeeee", {}),
        "eight short words": ("ee tt aa oo ii nn ss hh", {}),
        "Markdown's marks": ("**", {}),
        "a phrase of common letters": ("ee ee ee ee", phrase),
        "a phrase of a word in every note": ("note note", phrase),
        "a long phrase, wrong at its end": (f"{text[:300]}e", phrase),
        "a common word, lately": ("Note", {"where": Filter(since=times[-1])}),
        "a common word, long ago": ("Note", {"where": Filter(until=early)}),
        "a common word, by a rare model": ("Note", {"where": Filter(model="rare")}),
    }


def _features(queue: Queue, folder: Path) -> Iterator[tuple[str, list[Any], Callable[[Any], Any]]]:
    """Each one's name, its command line, and its call on a Queue or a Client."""
    job = queue.job("note-250")
    yield "status", ["status"], lambda api: api.status()
    yield "jobs", ["jobs"], lambda api: api.jobs()
    yield "show a job", ["show", job.key], lambda api: api.show(job.key)
    yield "show a document", ["show", job.document], lambda api: api.show(job.document)
    yield "a page of log", ["log"], lambda api: api.log()
    own = Filter(document=job.document)
    yield "log of a document", ["log", "--document", job.document], lambda api: api.log(own)
    for name, (query, options) in _searches(queue).items():
        where, phrase = options.get("where", Filter()), options.get("phrase", False)
        flags = [f"--{field}={value}" for field, value in asdict(where).items() if value]
        arguments = ["search", *flags, *["--phrase"] * phrase, query]
        yield f"search, {name}", arguments, methodcaller("search", query, **options)
    (lines := folder / "jobs.jsonl").write_text('{"kind":"note","title":"T","text":"x"}\n' * 1000)
    yield "submit 1,000 jobs", ["submit", lines], lambda api: api.submit(lines)
    yield "plan a drain", ["drain", "--dry-run"], lambda api: api.plan()
    for name, size in (("add 1 KB", 2**10), ("add 10 MB", 10 * 2**20)):
        body = prose(random.Random(size), size)
        (file := folder / f"{size}.md").write_text(body, encoding="utf-8")
        adding = ["add", "--title", "Added", "--file", file]
        yield name, adding, lambda api, body=body: api.enqueue(Note("Added", body))


def _interfaces(site: Installation) -> dict[str, list[float | str]]:
    times: dict[str, list[float | str]] = {}
    with Queue(site.journal) as queue:
        queue.pause()
        queue.index()
        document = queue.job(250).document
        pages = [
            "/",
            "/jobs",
            "/jobs/250",
            f"/documents/{document}",
            "/batches/7",
            "/search?q=Note",
            "/search?q=eeeeee",
        ]
        with site.serving() as (address, link), httpx.Client(base_url=address) as browser:
            browser.get(link)
            for page in pages:
                load = partial(lambda page: browser.get(page).raise_for_status(), page)
                times[f"dashboard `{page.replace(document, 'ID')}`"] = ["", "", median_ms(load)]
            with Client(address, TOKEN) as client:
                for name, arguments, call in _features(queue, site.folder):
                    actions = (
                        partial(site.run, *arguments),
                        partial(call, queue),
                        partial(call, client),
                    )
                    times[name] = [median_ms(action, 3, queue.index) for action in actions]
    return times


def run(scratch: Path, operations: int) -> None:
    small, large = Installation(scratch / "small"), Installation(scratch / "large")
    with Queue(small.journal, bridge=InstantBridge()) as queue:
        _fill(queue, SMALL)
        queue.drain()
    with Queue(large.journal, bridge=InstantBridge()) as queue:
        _fill(queue, operations)
        costs = {"waiting": _batch_costs(scratch, queue)}
        assert queue.drain().ok
        costs["done"] = _batch_costs(scratch, queue)
        notes = queue.status().jobs["done"]
    print_table(
        "Milliseconds a batch",
        ("Operations are", f"{SMALL:,}", f"{operations:,}", "Ratio"),
        ((state, *pair, f"{pair[1] / pair[0]:.2f}x") for state, pair in costs.items()),
    )
    size = large.journal.stat().st_size
    print(f"\nThe journal: {size // notes:,} bytes a 1 KB note.")
    with Queue(large.journal) as queue:
        print(f"\nIndexing it from nothing: {seconds(queue.index):.0f} s.")
    print(f"\nThe search index: {(large.journal.stat().st_size - size) // notes:,} bytes a note.")
    before, after = _interfaces(small), _interfaces(large)
    print_table(
        f"Milliseconds, with {SMALL:,} / {operations:,} operations",
        ("Feature", "Command", "Python", "HTTP"),
        (
            (
                name,
                *(
                    few and f"{cell(few)} / {cell(many)}"
                    for few, many in zip(before[name], row, strict=True)
                ),
            )
            for name, row in after.items()
        ),
    )
    rows = [(f"`{command}`", large.cost(command)) for command in ("verify", "export")]
    print_table(f"With {operations:,} operations", ("Command", "Cost"), rows)
