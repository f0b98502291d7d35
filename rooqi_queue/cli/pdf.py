"""`pdf …`: the five PDF methods, as jobs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from click import argument, group, option

from rooqi_queue.cli import enqueue
from rooqi_queue.cli.drain import drain_aloud
from rooqi_queue.cli.options import PATH, flag, json_option, several
from rooqi_queue.cli.render import state_of
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import exit_unless, report, warn
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import (
    MAX_SUBMISSION_BYTES,
    Annotation,
    Job,
    PdfDocuments,
    PdfPage,
    PdfQuery,
    PdfTargets,
)
from rooqi_queue.core.protocol import to_json
from rooqi_queue.core.states import State
from rooqi_queue.core.submission import json_values

MAX_PAGES: Final = 10_000

document_argument = argument("document", help="The PDF's UUID, from `pdf list`.")
pdf_options = several(flag("--now", help="Drain at once, and print each result."), json_option)


@group(no_args_is_help=False)
def pdf_command() -> None:
    """Read and annotate PDFs."""


def _enqueue(jobs: Sequence[Job], now: bool) -> None:
    queue = session().queue
    receipts = queue.enqueue_many(jobs)
    if not now:
        enqueue.report_many(receipts)
        return
    if message := drain_aloud().message:
        warn(message)
    records = [queue.job(receipt.id) for receipt in receipts]
    for record in records:
        report(record, [to_json(record.result)] if record.result else [])
        if record.state == State.BLOCKED:
            warn(state_of(record))
    exit_unless(all(record.state == State.DONE for record in records))


def _page_indexes(pages: str) -> list[int]:
    indexes: list[int] = []
    for part in pages.split(","):
        if not (found := re.fullmatch(r" *([0-9]{1,9})(?: *- *([0-9]{1,9}))? *", part)):
            raise InputError(f"--pages takes indexes from 0, such as 0-15,20; not {pages!r}")
        first, last = int(found[1]), int(found[2] or found[1])
        if last < first or len(indexes) + last - first >= MAX_PAGES:
            raise InputError(f"--pages must count upwards, and name at most {MAX_PAGES:,} pages")
        indexes += range(first, last + 1)
    return indexes


def _annotations(text: str, fields: dict[str, Any]) -> list[Annotation]:
    values = [value for _, value in json_values(text)]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    if not items or (fields["key"] is not None and len(items) > 1):
        raise InputError("it must hold at least one annotation, and with --key just one")
    jobs = []
    for number, item in enumerate(items, 1):
        try:
            jobs.append(Annotation(item, **fields))
        except InputError as error:
            raise InputError(f"item {number}: {error}") from None
    return jobs


@pdf_command.command()
@pdf_options
def list_command(now: bool) -> None:
    """Ask which PDFs RooQi lets us see.

    This queues a listApprovedDocuments request.
    """
    _enqueue([PdfDocuments()], now)


@pdf_command.command()
@document_argument
@pdf_options
def targets_command(document: str, now: bool) -> None:
    """Ask for a PDF's surfaces, which `pdf read` needs.

    This queues a listPDFTargets request.
    """
    _enqueue([PdfTargets(document)], now)


@pdf_command.command()
@document_argument
@option("--surface", required=True, help="The surfaceID, from `pdf targets`.")
@option("--pages", required=True, help="pageIndex values, from 0: 3, 0-31 or 1,4-6.")
@option("--rect", metavar="JSON", help="The area of each page to read.")
@pdf_options
@enqueue.nothing_queued_on_error()
def read_command(document: str, surface: str, pages: str, rect: str | None, now: bool) -> None:
    """Read pages of a PDF, 16 to an approval.

    This queues a readPDFPage request for each page. It needs --rect, unless RooQi's schema says
    otherwise.
    """
    area = enqueue.json_value("--rect", rect)
    _enqueue([PdfPage(document, surface, index, area) for index in _page_indexes(pages)], now)


@pdf_command.command()
@argument("file", type=PATH, help="pdfAnnotation objects as JSON or JSON Lines; - is stdin.")
@enqueue.job_options
@pdf_options
@enqueue.nothing_queued_on_error()
def annotate_command(file: Path, now: bool, **options: Any) -> None:
    """Queue annotations for PDFs.

    Each becomes an annotatePDF request. The same annotation twice is written once.
    """
    text, fields = enqueue.read_input(file, MAX_SUBMISSION_BYTES), enqueue.job_fields(**options)
    try:
        _enqueue(_annotations(text, fields), now)
    except InputError as error:
        raise InputError(f"{enqueue.name_of(file)}: {error}") from None


@pdf_command.command()
@document_argument
@argument("operation", help="The annotation's operationID.")
@pdf_options
def query_command(document: str, operation: str, now: bool) -> None:
    """Ask whether an annotation was written.

    This queues a queryPDFOperation request. If RooQi refuses it, as it may for an absent
    annotation, the job is blocked with RooQi's code.
    """
    _enqueue([PdfQuery(document, operation)], now)
