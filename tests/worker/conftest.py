import os
from datetime import datetime
from threading import Event

import msgspec
import pytest

from rooqi_queue import Config, Note, Queue
from rooqi_queue.journal.store import Journal
from rooqi_queue.sources.scheduler import Scheduler
from rooqi_queue.worker.worker import Worker
from tests.simulated import SimulatedBridge
from tests.sources.conftest import site  # noqa: F401


class TimedBridge(SimulatedBridge):
    """Its windows take time on the desk's clock, and are listed there."""

    def __init__(self, desk, **switches):
        super().__init__(**switches)
        self.desk = desk

    def run(self, call, stop):
        self.desk.windows.append(self.desk.now)
        self.desk.before_window()
        transcript = super().run(call, stop)
        self.desk.now += transcript.seconds + 2
        return transcript


class Desk:
    """The worker's real scheduler and worker, stepped by hand on a fake clock."""

    def __init__(self, folder, start, settings, switches):
        self.folder, self.now = folder, datetime.fromisoformat(start).timestamp()
        self.windows, self.notices, self.wake = [], [], Event()
        self.before_window = lambda: None
        self.bridge = TimedBridge(self, **switches)
        self.config = msgspec.convert(settings, Config)
        self.queue = None
        self.restart()

    def restart(self):
        if self.queue:
            self.queue.close()
        journal = Journal(self.folder / "journal.db", clock=lambda: self.now)
        journal.connection.execute("PRAGMA synchronous=OFF")  # months of commits, and no power cut
        self.queue = Queue(journal, bridge=self.bridge, config=self.config)
        self.worker = Worker(
            self.queue.runner(), self.config.worker, self.notify, Event(), self.wake
        )
        self.scheduler = Scheduler(journal, self.config, self.notify)

    def notify(self, event, message):
        self.notices.append((event, message))

    def add(self, count=1, **fields):
        self.queue.enqueue_many(Note(f"note {n} of {self.now}", **fields) for n in range(count))

    def save(self, path, text):
        path.write_text(text, encoding="utf-8")
        os.utime(path, (self.now, self.now))

    def run(self, seconds):
        """Stay awake for that long, stepping whenever something falls due."""
        end = self.now + seconds
        while True:
            for task in self.scheduler.due():
                self.scheduler.run(task, Event())
            runs = [source.next_run for source in self.queue.sources() if source.next_run]
            due = [self.worker.step(), *(run.timestamp() for run in runs)]
            soonest = min(filter(None, due), default=float("inf"))
            if soonest > max(end, self.now):
                break
            self.now = max(self.now, soonest)
        self.now = max(self.now, end)

    @property
    def holding(self):
        return self.queue.worker_status().holding


@pytest.fixture
def desk(tmp_path):
    made = []

    def desk(start="2024-06-03T10:00+00:00", source=(), switches=None, **worker):
        settings = {"worker": {"timezone": "UTC"} | worker, "source": source}
        made.append(Desk(tmp_path, start, settings, switches or {}))
        return made[-1]

    yield desk
    for desk in made:
        desk.queue.close()


LAUNCHCTL = """
case $1 in
  bootstrap) : > "$HOME/loaded" ;;
  bootout) /bin/rm "$HOME/loaded" ;;
  print) test -e "$HOME/loaded" && printf '\\tpid = 42\\n\\tlast exit code = (never exited)\\n' ;;
esac
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a script on an otherwise empty PATH. It logs its arguments, one to a line."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))

    def program(name, script=""):
        (tmp_path / name).write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> "$0.log"\n{script}')
        (tmp_path / name).chmod(0o755)
        return lambda: (tmp_path / f"{name}.log").read_text().splitlines()

    return program


@pytest.fixture
def launchctl(program):
    return program("launchctl", LAUNCHCTL)
