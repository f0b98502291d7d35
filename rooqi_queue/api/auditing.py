"""Proof of what was written, and what can be done with it: replay, forget and backup."""

from typing import TYPE_CHECKING

from rooqi_queue.api.base import QueueBase

if TYPE_CHECKING:
    from rooqi_queue.audit.verify import Verification


class Auditing(QueueBase):
    def verify(self, head: str | None = None) -> "Verification":
        """Check the journal against its history. The result's `ok` says how that went.

        `head` is one that an earlier check gave, and must still be in the chain.
        """
        from rooqi_queue.audit.verify import verify

        return verify(self.journal, head)
