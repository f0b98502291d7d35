"""What a scan answers."""

from datetime import datetime

from msgspec import Struct

from rooqi_queue.core.questions import Preview


class IngestReport(Struct):
    """Counts of items, down to `attachments`. A renamed item may also have grown."""

    source: str
    new: int = 0
    grown: int = 0
    edited: int = 0
    replaced: int = 0  # changed again before its waiting write was sent
    resumed: int = 0  # always 0, since a cancel holds until `retry`; programs read the key
    renamed: int = 0
    deleted: int = 0
    unchanged: int = 0
    skipped: int = 0  # edited in the middle, under on_edit = "skip"
    unsettled: int = 0  # changed too recently for a scheduled scan
    too_old: int = 0  # for `since`
    held_back: int = 0  # by `limit`, or because the scan was stopped
    unreadable: int = 0
    copies: int = 0  # with the title and text of a note that is already written
    kept_out: int = 0  # changed, but their notes are cancelled
    questions: int = 0  # held, because the scan was not sure
    left_out: dict[str, int] = {}  # by reason, such as "empty", "template" or "unsupported"
    attachments: int = 0  # local files that new notes name, which RooQi cannot take
    problems: list[str] = []  # a scheduled scan gives each only the first time
    jobs: int = 0
    held: int = 0  # of those jobs, by a question or by `hold`
    requests: int = 0  # operations; merging may send them in fewer requests
    approvals_left: int = 0  # for all that waits in the journal
    notes: list[Preview] = []  # what a dry run would queue

    def changes(self) -> dict[str, int]:
        """The counts of items that are not 0, but for `unchanged`."""
        others = ("unchanged", "attachments", "jobs", "held", "requests", "approvals_left")
        counts = {name: getattr(self, name) for name in self.__struct_fields__}
        return {
            name: count
            for name, count in counts.items()
            if isinstance(count, int) and count and name not in others
        }


class SourceStatus(Struct):
    label: str
    last_run: datetime | None
    last_result: dict[str, int] | None  # the counts that were not 0, if it succeeded
    last_error: str | None
    failures: int  # in a row
    next_run: datetime | None  # in the past if it is due; None unless `work` schedules it
    target: str = ""  # its path, its URL without any secret, or the name given to `sync`
    can_scan: bool = True  # by `scan_now`; not `sync`, nor a plain `ingest` of a private URL
    problems: list[tuple[str, str]] = []  # places that could not be read, and why; the first 200
    left_out: list[tuple[str, str]] = []  # places, and the reasons; the first 200
    left_out_counts: dict[str, int] = {}
