"""Replays a vault's history through sync, a day at a time, and judges the notes that result.

    python -m benchmarks.history HISTORY.jsonl [FOLDER_FOR_THE_NOTES]

Each line is a day: {"day": "2024-05-01", "deleted": [path], "renamed": {old: new},
"written": {path: text}}. A renamed file gets a new inode, as after `git checkout`, and each
question is answered as the history says.
"""

import json
import os
import re
import sys
import time
from collections import Counter, defaultdict
from datetime import datetime
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rooqi_queue import Queue
from rooqi_queue.core.questions import Preview
from rooqi_queue.journal.store import Journal
from rooqi_queue.sources.sync.blocks import Markdown
from rooqi_queue.sources.sync.versions import UPDATED_LINE, Version
from tests.simulated import SimulatedBridge

_MARKER = re.compile(r"^[\s>]*(?:(?:[-*+]|\d+[.)])\s+)*")
_LAYOUT = re.compile(r"[\s|:*_-]*")


def _words(line: str) -> str:
    """A line without what renumbering or realigning would change."""
    return "" if _LAYOUT.fullmatch(line) else "".join(_MARKER.sub("", line).split())


def _lines(text: str) -> set[str]:
    return set(map(_words, text.splitlines())) - {""}


class Replay:
    def __init__(self, folder: Path) -> None:
        self.vault, self.now = folder / "vault", 0.0
        self.vault.mkdir()
        self.bridge = SimulatedBridge()  # type: ignore[no-untyped-call]
        self.queue = Queue(Journal(folder / "journal.db", lambda: self.now), bridge=self.bridge)
        self._numbers = count()
        self._deleted: dict[str, int] = {}  # by name
        self._returned: set[int | None] = set()  # these may rightly get a second note
        self.files: dict[str, int] = {}  # each path's file, which keeps its number through renames
        self.lines_ever: dict[int, set[str]] = defaultdict(set)
        self.notes: dict[str, set[int]] = defaultdict(set)  # the files that wrote to each note
        self.written: dict[str, set[str]] = defaultdict(set)
        self.questions: list[str] = []
        self.totals: Counter[str] = Counter()

    def live(self, day: dict[str, Any]) -> None:
        self.now = datetime.fromisoformat(f"{day['day']}T12:00").timestamp()
        moved = {new: (self.vault / old).read_bytes() for old, new in day["renamed"].items()}
        numbers = {new: self.files[old] for old, new in day["renamed"].items()}
        # The old files are kept open, so that no new one gets the inode of any.
        gone = [(self.vault / path).open() for path in [*day["deleted"], *day["renamed"]]]
        self._deleted |= {Path(path).name: self.files[path] for path in day["deleted"]}
        for path in [*day["deleted"], *day["renamed"]]:
            (self.vault / path).unlink()
            del self.files[path]
        self.files |= numbers
        for path, data in (
            moved | {k: text.encode() for k, text in day["written"].items()}
        ).items():
            (file := self.vault / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(data)
            os.utime(file, (self.now, self.now))
            if path not in self.files:  # Git shows a move with a large edit as a deletion
                number = self._deleted.pop(file.name, None)
                self.files[path] = next(self._numbers) if number is None else number
                self._returned.update([number])
            self.lines_ever[self.files[path]] |= _lines(data.decode("utf-8-sig"))
        for old in gone:
            old.close()
        self.queue.ingest(self.vault)
        for preview in self.queue.review(state="held"):
            self._answer(preview)
        for preview in self.queue.review():
            self._count(preview)
        self.queue.drain()

    def _file_of(self, preview: Preview) -> int:
        return self.files[str(Path(preview.place or "").relative_to(self.vault))]

    def _answer(self, preview: Preview) -> None:
        assert preview.job and preview.question
        is_same = self._file_of(preview) in self.notes[preview.question.note or ""]
        self.questions.append(f"{preview.question.seen} ({'same' if is_same else 'new'})")
        self.queue.release(preview.job, same=is_same)

    def _count(self, preview: Preview) -> None:
        note = preview.document or ""
        self.notes[note].add(self._file_of(preview))
        if not preview.is_new:
            self.totals["updates"] += 1
            for line in UPDATED_LINE.sub("", preview.text).splitlines():
                if not line.startswith("#") and _words(line):
                    self.totals["bytes"] += len(line.encode())
                    is_repeat = _words(line) in self.written[note]
                    self.totals["repeated"] += is_repeat * len(line.encode())
        self.written[note] |= _lines(preview.text)

    def judge(self) -> dict[str, list[str]]:
        """What is wrong, by kind."""
        notes = {note.id: note for note in self.bridge.library.notes()}
        faults: dict[str, list[str]] = {
            "lines missing from their file's note": [],
            "notes with another file's text": [],
            "files with a second note": [],
            "open fences": [],
        }
        missing, mixed, doubled, fences = faults.values()
        for path, number in self.files.items():
            body = Version((self.vault / path).read_text("utf-8-sig")).body
            own = [notes[note].text for note, files in self.notes.items() if number in files]
            own = own or [note.text for note in notes.values() if body in note.text]
            # A reflowed paragraph is there, though on other lines.
            text = "".join(map(_words, "\n".join(own).splitlines()))
            missing += [f"{path}: {line}" for line in _lines(body) if line not in text]
            doubled += [path] * (len(own) > 1 and number not in self._returned)
        for uuid, note in notes.items():
            own_lines = set().union(*(self.lines_ever[number] for number in self.notes[uuid]))
            strange = _lines(UPDATED_LINE.sub("", note.text)) - own_lines - {"```"}
            mixed += [note.title] * (len(self.notes[uuid]) > 1 or bool(strange))
            blocks = Markdown(note.text).blocks
            code = (block for block in blocks if block.kind == "code")
            lines = note.text.split("\n")
            is_open = any("\n\n*Updated 2" in "\n".join(lines[b.start : b.end]) for b in code)
            fences += [note.title] * (is_open or bool(blocks and blocks[-1].missing_fence))
        return faults


def main(history: str, notes_folder: str | None = None) -> bool:
    started = time.process_time()
    with TemporaryDirectory() as folder, Path(history).open(encoding="utf-8") as days:
        replay = Replay(Path(folder).resolve())
        with replay.queue:
            for line in days:
                replay.live(json.loads(line))
            faults = replay.judge()
    notes, totals = replay.bridge.library.notes(), replay.totals
    repeated = totals["repeated"] / (totals["bytes"] or 1)
    print(f"{len(notes)} notes and {totals['updates']} updates, in", end=" ")
    print(f"{time.process_time() - started:.0f} s of CPU.")
    print(f"Repeated: {repeated:.1%} of the updates' {totals['bytes']:,} bytes, headings aside.")
    for kind, found in {"questions": replay.questions, **faults}.items():
        print(f"{kind.capitalize()}: {len(found)}", *found[:20], sep="\n  ")
    if notes_folder:
        Path(notes_folder).mkdir(exist_ok=True)
        for number, note in enumerate(notes):
            Path(notes_folder, f"{number}.md").write_text(f"{note.title}\n\n{note.text}", "utf-8")
    return not any(faults.values())


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
