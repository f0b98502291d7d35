import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from rooqi_queue import Queue
from rooqi_queue.simulator import Library
from rooqi_queue.testing import InstantBridge
from tests.simulated import SimulatedBridge

BIN = Path(sys.executable).parent


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test may touch the real user's settings, journal or simulated library."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    for name in list(os.environ):
        if name.startswith(("XDG_", "ROOQI_")):
            monkeypatch.delenv(name)


@pytest.fixture
def queue(tmp_path):
    with Queue(tmp_path / "journal.db", bridge=InstantBridge()) as queue:
        yield queue


@pytest.fixture
def simulated(tmp_path):
    """Opens a queue on the simulator's engine, with the switches given."""
    with ExitStack() as stack:

        def opening(config=None, **switches):
            bridge = SimulatedBridge(**switches)
            return stack.enter_context(Queue(tmp_path / "sim.db", bridge=bridge, config=config))

        yield opening


class Shell:
    """The installed command, in a scratch folder, with `rooqi-sim` as its bridge."""

    def __init__(self, folder):
        self.folder = folder
        self.config = folder / "config.toml"
        self.journal = folder / "journal.db"
        self.configure()

    def configure(self, *simulator_options, bridge="", more=""):
        command = [str(BIN / "rooqi-sim"), "--library", str(self.folder / "library")]
        self.config.write_text(
            f'[journal]\npath = "journal.db"\n'
            f"[bridge]\ncommand = {json.dumps([*command, *simulator_options])}\n{bridge}\n{more}\n",
            encoding="utf-8",
        )

    def command(self, *arguments):
        return [str(BIN / "rooqi-queue"), "--config", str(self.config), *map(str, arguments)]

    def __call__(self, *arguments, stdin=b"", code=0):
        done = subprocess.run(
            self.command(*arguments), input=stdin, capture_output=True, cwd=self.folder, timeout=120
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert code is None or done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(self.command(*arguments), cwd=self.folder, **pipes | options)

    def queue(self):
        return Queue.from_config(self.config)

    def library(self):
        return Library(self.folder / "library")

    def notes(self):
        """Sorted (title, text) pairs, as the simulator holds them."""
        with self.library() as library:
            return sorted((note.title, note.text) for note in library.notes())

    def windows(self):
        with self.library() as library:
            return library.windows()


@pytest.fixture
def shell(tmp_path):
    return Shell(tmp_path)
