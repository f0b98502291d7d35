"""Posts that arrive while one commit is being flushed to disk share the next one."""

import asyncio
from contextlib import suppress

from rooqi_queue.core.jobs import Job
from rooqi_queue.queue import Queue
from rooqi_queue.results.jobs import Receipt


class GroupCommit:
    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._waiting: list[tuple[Job, asyncio.Future[Receipt | Exception]]] = []
        self._writer: asyncio.Task[None] | None = None

    async def enqueue(self, job: Job) -> Receipt:
        """Like `Queue.enqueue`, it returns only once the job is durable."""
        answer: asyncio.Future[Receipt | Exception] = asyncio.Future()
        self._waiting.append((job, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())
        if isinstance(result := await asyncio.shield(answer), Exception):
            raise result
        return result

    async def _write(self) -> None:
        while self._waiting:
            group, self._waiting = self._waiting, []
            results = await asyncio.to_thread(self._commit, [job for job, _ in group])
            for (_, answer), result in zip(group, results, strict=True):
                answer.set_result(result)

    def _commit(self, jobs: list[Job]) -> list[Receipt | Exception]:
        if len(jobs) > 1:
            with suppress(Exception):  # none was journaled, and one caller's error is not another's
                return [*self._queue.enqueue_many(jobs)]
        return [self._commit_alone(job) for job in jobs]

    def _commit_alone(self, job: Job) -> Receipt | Exception:
        try:
            return self._queue.enqueue(job)
        except Exception as error:
            return error
