"""What `doctor --probe` and `doctor --schema` do with the bridge."""

from collections.abc import Callable
from threading import Event

from rooqi_queue.core.errors import QueueError
from rooqi_queue.doctor.findings import Exchange, Finding, Level
from rooqi_queue.doctor.probe import Probe
from rooqi_queue.doctor.schema import fetch_schema
from rooqi_queue.queue import Queue
from rooqi_queue.worker.runner import Interrupted


def try_out(
    queue: Queue, stop: Event, say: Callable[[str], None], *, is_probing: bool
) -> tuple[list[Finding], list[Exchange]]:
    """`say` hears what each window is for, before it opens."""
    runner, findings, exchanges = queue.runner(), list[Finding](), list[Exchange]()
    try:
        with runner.taken(stop, say):
            if why := runner.why_unreachable():
                return [Finding("bridge", "status", Level.FAILED, why, "Open RooQi.")], []
            runner.lanes.lane = None  # the probe brings its own, and judges it
            if is_probing:
                probe = Probe(runner, queue.config, stop, say)
                exchanges = probe.scratch.exchanges
                findings += probe.run()
                if not probe.is_complete or queue.config.bridge.mcp.enabled:
                    return findings, exchanges
            say("approve in RooQi: list its tools, if it asks")
            findings += fetch_schema(runner)
    except Interrupted:
        findings.append(Finding("bridge", "stopped", Level.FAILED, "It was interrupted."))
    except QueueError as error:
        remedy = "Mend that, and run `rooqi-queue doctor` again."
        findings.append(Finding("bridge", "stopped", Level.FAILED, str(error), remedy))
    return findings, exchanges
