"""A made-up transport, whole. test_lanes.py puts this file among the lanes."""

from rooqi_queue.bridge.base import Connection, Lane
from rooqi_queue.core.protocol import APPEND, CREATE, Transcript


def offer(journal, settings):
    return PipeLane()


class PipeLane(Lane):
    methods = frozenset({CREATE, APPEND})

    def connect(self, bridge):
        return Pipe(bridge)

    def give_up(self, ending):
        return "The pipe is broken."


class Pipe(Connection):
    transport, is_open = "pipe", True

    def __init__(self, bridge):
        self.bridge = bridge

    def send(self, call, stop):
        ran = self.bridge.run(call, stop)
        calls = len(ran.stdout.splitlines())
        return Transcript(
            ran.stdout, exit_code=ran.exit_code, calls=calls, is_approved=True, is_connected=True
        )
