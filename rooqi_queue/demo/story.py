"""The demo: notes go through `rooqi-sim`, which crashes in mid-batch, and each lands once."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Final

from rooqi_queue.config import BridgeSettings, Config
from rooqi_queue.config.worker import NotifySettings
from rooqi_queue.demo.samples import write_notes
from rooqi_queue.queue import Queue
from rooqi_queue.simulator import Library

_CRASH_AFTER: Final = 5


def scratch_queue(folder: Path, *faults: str) -> Queue:
    """A queue on a simulated library in `folder`, whatever the user's own settings say."""
    for name in [name for name in os.environ if name.startswith("ROOQI_SIM_")]:
        del os.environ[name]
    simulator = (sys.executable, "-m", "rooqi_queue.simulator", f"--library={folder / 'library'}")
    bridge = BridgeSettings(command=(*simulator, *(f"--set={fault}" for fault in faults)))
    config = Config(bridge=bridge, notify=NotifySettings(desktop=False))
    return Queue(folder / "journal.db", config=config)


def tell(folder: Path, say: Callable[[str], None]) -> bool:
    """Returns whether the simulator's library ends with each note once and whole."""
    texts = write_notes(folder / "notes")
    say("This runs against rooqi-sim, a simulator, in a scratch folder. RooQi is not touched.\n")
    with scratch_queue(folder) as queue, Library(folder / "library") as library:
        queued = queue.ingest(folder / "notes")
        say(
            f"1. ingest   {queued.new} notes make {queued.requests} requests, "
            f"planned as {queued.approvals_left} approvals."
        )
        say(f"2. drain    The first approval creates {queue.drain(1).completed} empty notes.")
        with scratch_queue(folder, f"crash_after_write={_CRASH_AFTER}") as doomed:
            before, crashed = len(library.writes()), doomed.drain(1)
        say(
            f"3. crash    The bridge is killed in mid-batch, with {len(library.writes()) - before} "
            f"texts written and {crashed.completed} confirmed. "
            f"{crashed.jobs['uncertain']} jobs are uncertain."
        )
        recovered = queue.drain()
        say(
            "4. drain    They go again under the same operation IDs. "
            f"{recovered.jobs['done']} jobs are done, after {library.windows()} approvals in all."
        )
        say(f"5. ingest   A second run queues {queue.ingest(folder / 'notes').jobs} jobs.")
        is_verified = queue.verify().ok
        say(f"6. verify   The journal's history is {'intact' if is_verified else 'BROKEN'}.\n")
        notes = library.notes()
    copies = Counter(note.text for note in notes)
    for note in notes:
        is_sound = copies[note.text] == 1 and note.text in texts.values()
        verdict = "once, whole" if is_sound else "WRONG"
        say(f"   {verdict:11}  {len(note.text.encode()):6,} bytes  {note.title}")
    is_exact = copies == Counter(texts.values())
    say("\nEvery note is in the library exactly once." if is_exact else "\nThe library is WRONG.")
    return is_exact and is_verified
