"""The MCP lane in a World: half have it, on any server that the probe would pass."""

import random

from rooqi_queue.bridge.lanes.mcp import PROOF
from rooqi_queue.bridge.mcp_tools import Toolset, bind, digest_of
from rooqi_queue.simulator import Library, Simulator

PROVABLE = {
    "mcp_approval": ("on_call", "on_list"),
    "mcp_tools": ("all", "all", "no_reads"),
    "mcp_fields": ("flat", "nested", "input"),
    "mcp_look_alikes": ("none", "named"),
    "mcp_results": ("both", "structured", "text"),
    "mcp_is_error": (True, False),
    "mcp_grant": ("connection", "connection", "calls"),
    "mcp_grant_limit": (9, 20),
}


class Lane:
    """It has dice of its own, so that a seed's work is the same with the lane and without."""

    def __init__(self, seed):
        self.random = random.Random(f"lane {seed}")
        self.is_proved = self.random.random() < 0.5
        self.switches = {name: self.random.choice(values) for name, values in PROVABLE.items()}

    def prove(self, journal, switches):
        """As the probe would, without its scratch note, of which the judge knows nothing."""
        if self.is_proved and switches.landed != "refused":
            tools = Simulator(Library(), switches).mcp().list_tools()["tools"]
            schemas = {tool["name"]: tool["inputSchema"] for tool in tools}
            bound = bind(schemas, {})
            journal.set(PROOF, Toolset(bound, digest_of(bound, schemas), is_proved=True))

    def is_enabled(self):
        """Work moves between the lanes, with whatever is uncertain."""
        return self.random.random() < 0.75

    def worker_settings(self):
        choose = self.random.choice
        limits = {"max_writes": choose([256, 20]), "keep_connection": choose([0, "2h"])}
        return limits if self.is_proved else {}
