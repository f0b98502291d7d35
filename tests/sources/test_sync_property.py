"""Random lives of a folder, judged only by what ends up in the simulator's library."""

import os
import random
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from rooqi_queue import Queue, StateError
from rooqi_queue.journal.store import Journal
from rooqi_queue.simulator import Faults
from tests.simulated import SimulatedBridge

SEEDS = int(os.environ.get("SYNC_SEEDS", "8"))
MODES = {
    "append": {},
    "new": {"on_edit": "new"},
    "collect": {"collect": "Digest %Y-%m-%d"},
}


class File:
    def __init__(self, number, path):
        self.mark, self.path = f"<{number}>", path
        self.paragraphs, self.only_grew = [], True
        self.was_warned_of = False  # a write that may have landed was cancelled, then edited

    @property
    def text(self):
        return "".join(f"{paragraph}\n\n" for paragraph in self.paragraphs)

    def save(self):
        self.path.write_text(self.text)


class World:
    def __init__(self, folder, seed, options):
        self.random, self.options = random.Random(seed), options
        self.vault, self.now = folder / "vault", 1.8e9
        self.vault.mkdir()
        self.bridge = SimulatedBridge(seed=seed, echo=self.random.choice(["upper", "none"]))
        journal = Journal(folder / "journal.db", lambda: self.now, self.random.randbytes)
        journal.connection.execute("PRAGMA synchronous=OFF")
        self.queue = Queue(journal, bridge=self.bridge)
        self.files, self.numbers = [], count()

    def paragraph(self, file):
        return file.mark + self.random.randbytes(self.random.choice([20, 20, 1400])).hex()

    def free_path(self):
        folder = self.vault / self.random.choice(["", "a", "a/b"])
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{next(self.numbers)}.md"

    def create(self, _=None):
        self.files.append(File(next(self.numbers), self.free_path()))
        self.grow(self.files[-1])

    def grow(self, file):
        file.paragraphs += [self.paragraph(file) for _ in range(self.random.randint(1, 7))]
        file.save()

    def edit(self, file):
        at, removed = self.random.randrange(len(file.paragraphs)), self.random.randint(0, 2)
        file.paragraphs[at : at + removed] = [self.paragraph(file)]
        file.only_grew = False
        file.save()

    def touch(self, file):
        file.path.write_text(file.text, newline="\r\n")

    def rename(self, file):
        self.scan()  # a file that is both renamed and rewritten is rightly a new note
        file.path = file.path.rename(self.free_path())
        self.scan()

    def delete(self, file):
        if len(self.files) > 1:
            file.path.unlink()
            self.files.remove(file)

    def scan(self, _=None):
        report = self.queue.ingest(self.vault, **self.options)
        for file in self.files:
            file.was_warned_of |= any(f"{file.path}: Part of" in one for one in report.problems)
        return report

    def cancel(self, _):
        if waiting := [job for job in self.queue.jobs() if job.state not in ("done", "cancelled")]:
            self.queue.cancel(self.random.choice(waiting).id)

    def cancel_folder(self, _):
        self.scan()
        self.queue.cancel_source(self.vault)

    def retry(self, _):
        if cancelled := self.queue.jobs("cancelled"):
            with suppress(StateError):
                self.queue.retry(self.random.choice(cancelled).id)

    def drain_some(self, _):
        write = self.random.randint(1, 2)
        faults = [Faults(crash_after_write=write), Faults(crash_before_write=write)]
        faults += [Faults(approval="deny"), Faults(), Faults()]
        self.bridge.upcoming = self.random.choices(faults, k=self.random.randint(1, 3))
        self.queue.drain(len(self.bridge.upcoming))
        self.bridge.upcoming = []

    def next_day(self, _):
        self.now += 86_400

    def live(self):
        self.create()
        steps = [self.create, self.touch, self.rename, self.delete, self.cancel_folder, self.retry]
        steps += [self.grow, self.edit, self.cancel] * 2 + [self.next_day]
        steps += [self.scan, self.drain_some] * 5
        for step in self.random.choices(steps, k=60):
            step(self.random.choice(self.files))
        self.scan()
        for _ in range(3):  # without IDs, a refusal can pass for a denial and end a drain
            self.queue.drain()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_paragraph_arrives_once_whatever_happens(tmp_path, seed, mode):
    world = World(tmp_path, seed, MODES[mode])
    with world.queue as queue:
        world.live()
        assert {job.state for job in queue.jobs(limit=None)} <= {"done", "cancelled"}
        assert world.scan().jobs == 0
        assert queue.verify().ok
    texts = [text for _, text in world.bridge.notes()]
    for text in texts if mode == "new" else ["\n".join(texts)]:
        lines = Counter(line for line in text.splitlines() if line.startswith("<"))
        assert max(lines.values(), default=1) == 1
    for file in world.files:
        own = [text for text in texts if file.mark in text]
        if mode == "collect":
            own = ["".join(own)]
        is_whole = any(all(paragraph in text for paragraph in file.paragraphs) for text in own)
        assert is_whole or (file.was_warned_of and not file.only_grew)
        assert len(own) == 1 or (mode == "new" and not file.only_grew)
        if file.only_grew and mode != "collect":
            assert own == [file.text]
