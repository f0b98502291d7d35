"""The requests that a job comes to, before they have IDs."""

from typing import Any

from msgspec import UNSET, Struct
from msgspec.json import Encoder

from rooqi_queue.core import protocol
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.ids import NIL, derived_id
from rooqi_queue.core.jobs import (
    Annotation,
    Append,
    Attach,
    Job,
    Note,
    PdfDocuments,
    PdfPage,
    PdfQuery,
    PdfTargets,
)
from rooqi_queue.core.protocol import APPEND, CREATE, to_json
from rooqi_queue.core.text import split_text

_canonical = Encoder(decimal_format="number", order="sorted").encode


class Draft(Struct):
    parts: list[tuple[str, str]]  # each request's method and body
    document: str | None  # None for a new note whose ID is ours to choose
    is_pdf: bool = False
    # The caller's own choices, which hold for the first request.
    operation_id: str | None = None
    pinned: str | None = None


def _appends(text: str) -> list[tuple[str, str]]:
    return [(APPEND, piece) for piece in split_text(text)]


def _pdf(method: str, document: str, fields: dict[str, Any], uuid: str | None = None) -> Draft:
    return Draft([(method, to_json(fields))], document.upper(), True, uuid and uuid.upper())


def canonical(value: object) -> str:
    """JSON that does not depend on the order of keys."""
    return _canonical(value).decode()


def draft_of(job: Job, namespace: bytes) -> Draft:
    match job:
        case Note():
            parts = [(CREATE, job.title), *_appends(job.text)]
            document, uuid = job.document, job.operation_id
            return Draft(parts, document and document.upper(), False, uuid and uuid.upper())
        case Append():
            pinned = None if job.expected_version is UNSET else to_json(job.expected_version)
            uuid = job.operation_id
            return Draft(_appends(job.text), job.document, False, uuid and uuid.upper(), pinned)
        case Attach():
            return Draft([], job.document.upper())
        case Annotation(annotation=fields):
            if "operationID" not in fields:  # from its content, so that a rerun doubles nothing
                uuid = derived_id(namespace, "annotation", job.key or "", canonical(fields))
                fields = {**fields, "operationID": uuid}
            request = {"pdfAnnotation": fields}
            return _pdf(protocol.ANNOTATE, fields["documentID"], request, fields["operationID"])
        case PdfDocuments():
            return _pdf(protocol.LIST_PDFS, NIL, {})
        case PdfTargets():
            return _pdf(protocol.LIST_TARGETS, job.document, {"documentID": job.document})
        case PdfPage():
            query = {"documentID": job.document, "surfaceID": job.surface}
            query["pageIndex"] = job.page_index
            if job.rect is not UNSET:
                query["rect"] = job.rect
            return _pdf(protocol.READ_PAGE, job.document, {"pdfQuery": query})
        case PdfQuery():
            fields = {"documentID": job.document, "operationID": job.operation_id}
            return _pdf(protocol.QUERY, job.document, fields)
    raise InputError(f"{type(job).__name__} is not a job, such as a Note or an Append")


def check_annotation(body: str, schema: dict[str, Any]) -> None:
    """Check an annotatePDF body against the schema that RooQi itself published."""
    import json

    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = json.loads(to_json(schema))  # plain floats, as the validator expects
    validator = validator_for(schema)(schema, registry=Registry())  # it fetches no $ref
    try:
        error = best_match(validator.iter_errors(json.loads(body)["pdfAnnotation"]))
    except Unresolvable:
        return
    if error:
        raise InputError(
            f"the annotation does not fit RooQi's schema at {error.json_path}: {error.message:.200}"
        )
