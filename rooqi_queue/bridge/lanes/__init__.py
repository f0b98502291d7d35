"""The transports whose one approval carries many batches. Each module here is one.

Its `offer(journal, settings)` returns a `Lane` from bridge/base.py, or None while it is off.
"""

from importlib import import_module
from pkgutil import iter_modules

from rooqi_queue.bridge.base import Lane
from rooqi_queue.config import BridgeSettings
from rooqi_queue.journal.store import Journal


def find_lane(journal: Journal, settings: BridgeSettings) -> Lane | None:
    """The first that is on, in the order of the modules' names."""
    modules = (import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__))
    return next(filter(None, (module.offer(journal, settings) for module in modules)), None)
