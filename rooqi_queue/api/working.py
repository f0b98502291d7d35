"""Running unattended."""

from rooqi_queue.api.base import QueueBase


class Working(QueueBase):
    pass
