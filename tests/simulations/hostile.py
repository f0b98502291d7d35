"""A journal whose worker dies around commits, and a bridge that draws its faults by lot."""

import json
import re
from contextlib import contextmanager

from rooqi_queue.bridge.mcp import McpConnection
from rooqi_queue.core.protocol import Ending, Transcript
from rooqi_queue.journal.store import Journal
from rooqi_queue.simulator import Faults
from tests.simulated import SimulatedBridge

CALM = Faults()


class WorkerDied(BaseException):
    pass


class MortalJournal(Journal):
    """Dies just before or just after a commit whenever `dies` says so."""

    dies = staticmethod(lambda: False)

    @contextmanager
    def writing(self):
        is_outermost = not self.connection.in_transaction
        with super().writing():
            yield
            if is_outermost and self.dies():
                raise WorkerDied
        if is_outermost and self.dies():
            raise WorkerDied


class HostileBridge(SimulatedBridge):
    def __init__(self, world, **switches):
        super().__init__(seed=world.seed, **switches)
        self.world, self.spool, self.approvals = world, {}, []

    def run(self, call, stop):
        faults = self.next_faults()
        transcript = self.transcript(call.args, call.stdin, faults)
        if transcript.exit_code == 64:  # which opens no window
            self.approvals.pop()
        return self.befall(call, faults, transcript)

    def connect(self):
        return HostileConnection(self)

    def next_faults(self):
        self.approvals.append((faults := self.world.draw_faults()).approval)
        return faults

    def befall(self, call, faults, transcript):
        world = self.world
        assert not world.queue.journal.connection.in_transaction
        world.now += transcript.seconds + 1
        if world.tracing:
            world.trace(*_outline(call, faults, transcript))
        if faults.approval == "closed":
            self.faults = faults
        if world.is_stormy and world.random.random() < 0.04:
            # Else its output is lost too, as through a relay, and always on the MCP lane.
            if world.random.random() < 0.7 and transcript.calls is None:
                self.spool[call.id] = transcript.stdout
            raise WorkerDied
        return transcript

    def recover(self, call_id, stop):
        return Transcript(self.spool.pop(call_id, b""), ending=Ending.LOST)


class HostileConnection(McpConnection):
    def __init__(self, bridge):
        super().__init__(bridge.start_session, 600)
        self.bridge = bridge

    def send(self, call, stop):
        transcript = super().send(call, stop)
        self.bridge.world.tally["calls by MCP"] += transcript.calls
        return self.bridge.befall(call, self.bridge.sessions[-1].faults, transcript)


def _outline(call, faults, transcript):
    yield " ".join(
        [
            *call.args,
            "by MCP" * (transcript.calls is not None),
            *(f"{k}={v}" for k, v in vars(faults).items() if v != vars(CALM)[k]),
        ]
    )
    for request in json.loads(call.stdin or "[]"):
        fields = request.get("mutation") or request.get("pdfAnnotation") or request
        names = ("operationID", "documentID", "expectedVersion", "title", "text")
        yield f"> {request['method']} " + " ".join(
            repr(fields[n])[:14] for n in names if n in fields
        )
    codes = re.findall(r'"code": ?"(\w+)', transcript.stdout.decode(errors="replace"))
    yield f"< {' '.join(codes)}; exit {transcript.exit_code}, {transcript.ending}"
