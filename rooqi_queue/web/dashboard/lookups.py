"""What a template needs only for some rows, fetched when first asked for."""

from functools import cache, cached_property

from rooqi_queue.queue import Queue
from rooqi_queue.results.history import BatchSummary
from rooqi_queue.web.dashboard.annotations import PdfRequest, lay_out


class Lookups:
    """It lasts for one request, so nothing that is forgotten lingers in it."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self.job, self.batch = cache(queue.job), cache(self._batch)
        self.note_end = queue.note_end

    @cached_property
    def titles(self) -> dict[str, str]:
        return self._queue.listed_titles()

    def folder(self, label: str) -> str:
        """Of a source. Unless it has a name, that is its label."""
        config = self._queue.config
        paths = {source.label: source.path for source in config.source}
        return str(config.locate(path)) if (path := paths.get(label)) else label

    def pdf_request(self, job: int) -> PdfRequest:
        return lay_out(self._queue.excerpt(job, limit=1).parts[0].text or "{}")

    def _batch(self, number: int) -> BatchSummary:
        return self._queue.batches(before=number + 1, limit=1)[0]
