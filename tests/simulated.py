"""The simulator's engine as an in-process bridge, for tests that need faults without processes."""

import math

from rooqi_queue.bridge.base import Bridge
from rooqi_queue.core.protocol import Ending, Transcript
from rooqi_queue.simulator import Faults, Library, Simulator, Switches


class SimulatedBridge(Bridge):
    """`faults` hold for every process; each of `upcoming` replaces them for one window."""

    def __init__(self, library=None, seed=0, **switches):
        self.library = library or Library()
        self.switches = Switches(**switches)
        self.simulator = Simulator(self.library, self.switches, seed)
        self.faults = Faults()
        self.upcoming = []
        self.calls = []

    def status(self):
        return self.transcript(["status"], b"", self.faults)

    def run(self, call, stop):
        self.calls.append(call)
        faults = self.upcoming.pop(0) if self.upcoming else self.faults
        return self.transcript(call.args, call.stdin, faults)

    def transcript(self, args, stdin, faults):
        result = self.simulator.run(args, stdin, faults)
        if math.isinf(result.seconds):
            return Transcript(result.stdout, result.stderr, None, 600.0, Ending.HUNG)
        exit_code = -9 if result.exit_code is None else result.exit_code
        return Transcript(result.stdout, result.stderr, exit_code, float(result.seconds))

    def notes(self):
        return sorted((note.title, note.text) for note in self.library.notes())
