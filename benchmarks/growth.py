"""Whole commands: their start-up, how they grow with their input, and an idle worker."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.commands import Installation
from benchmarks.report import median_ms, print_table
from benchmarks.samples import write_vault

SIZES = (1_000, 10_000)
IDLE_SECONDS = 60


def _life_of_a_vault(scratch: Path, files: int) -> Iterator[tuple[str, str]]:
    site, vault = Installation(scratch / f"of {files}"), write_vault(scratch / f"{files}", files)
    site.run("status")
    steps = {
        "`ingest`": ("ingest", vault),
        "`drain`, with `rooqi-sim` as a subprocess": ("drain",),
        "`ingest`, unchanged": ("ingest", vault),
        "`export`": ("export",),
        "`export --format csv`": ("export", "--format", "csv"),
        "`verify`": ("verify",),
        "`backup`": ("backup", site.folder / "backup.db"),
        "`search`, with no index yet": ("search", "note"),
        "`forget`, one note": ("forget", "job:1", "--yes"),
        "`replay --all`": ("replay", "--all"),
    }
    for name, arguments in steps.items():
        yield name, site.cost(*arguments)


def _idle_percent(site: Installation) -> float:
    site.run("drain")
    with site.running("work") as worker:
        time.sleep(10)
        process = psutil.Process(worker.pid)
        before = sum(process.cpu_times()[:2])
        time.sleep(IDLE_SECONDS)
        return 100 * (sum(process.cpu_times()[:2]) - before) / IDLE_SECONDS


def run(scratch: Path) -> None:
    small, large = (dict(_life_of_a_vault(scratch, files)) for files in SIZES)
    header = ("Command", *(f"{files:,} files" for files in SIZES))
    print_table("Growth", header, ((name, small[name], large[name]) for name in small))
    site = Installation(scratch / "start-up")
    importing = [sys.executable, "-c", "import sqlalchemy"]
    baseline = median_ms(lambda: subprocess.run(importing, check=True), 21)
    adding = median_ms(lambda: site.run("add", "--title", "Title", "--text", "text"), 21)
    rows = [
        ("`import sqlalchemy`", f"{baseline:.0f} ms"),
        ("`rooqi-queue add`", f"{adding:.0f} ms, {adding / baseline:.2f}x"),
        ("Idle `work`", f"{_idle_percent(site):.2f}% of a core"),
    ]
    print_table("Start-up and idling", ("Process", "Cost"), rows)
