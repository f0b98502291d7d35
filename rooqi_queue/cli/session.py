"""The settings and the queue of the command that is running, each opened only if it needs them."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rooqi_queue.config import Config
    from rooqi_queue.queue import Queue
    from rooqi_queue.setup.config_file import ConfigFile


class Session:
    def __init__(self, config_path: Path | None) -> None:
        self.config_path = config_path
        self.wants_json = False

    @cached_property
    def config(self) -> "Config":
        from rooqi_queue.config import Config

        return Config.load(self.config_path)

    @cached_property
    def config_file(self) -> "ConfigFile":
        from rooqi_queue.setup.config_file import ConfigFile

        return ConfigFile(self.config_path)

    @cached_property
    def queue(self) -> "Queue":
        from rooqi_queue.queue import Queue

        return Queue(config=self.config)

    def close(self) -> None:
        if "queue" in vars(self):
            self.queue.close()


def session() -> Session:
    current: Session = click.get_current_context().obj
    return current
