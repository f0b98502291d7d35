"""History, proof and replay."""

from rooqi_queue.api.base import QueueBase


class Auditing(QueueBase):
    pass
