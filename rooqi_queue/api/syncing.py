"""Ingesting folders, feeds and tables."""

from rooqi_queue.api.base import QueueBase


class Syncing(QueueBase):
    pass
