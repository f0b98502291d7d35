"""The requests that a job comes to, before they have IDs."""

import hashlib
from typing import Any, Final

from msgspec import UNSET, Struct
from msgspec.json import Encoder

from rooqi_queue.core import protocol
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.ids import NIL, derived_id
from rooqi_queue.core.jobs import (
    MAX_LABEL_LENGTH,
    Annotation,
    Append,
    Attach,
    Job,
    Note,
    PdfDocuments,
    PdfPage,
    PdfQuery,
    PdfTargets,
    Provenance,
    check_job,
)
from rooqi_queue.core.protocol import APPEND, CREATE, MAX_APPEND_BYTES, decode_json, to_json
from rooqi_queue.core.text import split_text

NEEDS_RECT: Final = (
    "RooQi needs the area of the page to read, so give --rect (`rect`). It does not document the "
    'form; try {"x": 0, "y": 0, "width": 612, "height": 792}'
)
NOT_SENT: Final = "not sent"
_PROVENANCE: Final = {"provider": "provider", "model": "model", "promptVersion": "prompt_version"}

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
    check_job(job)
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


def spelt_otherwise(job: Job) -> list[Job]:
    """An annotation that is known by its content alone, with its document's UUID in each case."""
    if not isinstance(job, Annotation) or job.key is not None or "operationID" in job.annotation:
        return []
    uuid = job.annotation["documentID"]
    others = {uuid.upper(), uuid.lower()} - {uuid}
    return [Annotation(job.annotation | {"documentID": other}) for other in sorted(others)]


def content_digest(job: Job, draft: Draft) -> bytes:
    """What a key stands for. Priority, time, provenance and `new_line` are not part of it."""
    if isinstance(job, Note | Append):
        content = [job.title if isinstance(job, Note) else "", job.text]
    else:
        content = [canonical(decode_json(body)) for _, body in draft.parts]
    kind = job.__struct_config__.tag
    identity = canonical([kind, draft.document, draft.operation_id, draft.pinned, content])
    return hashlib.sha256(identity.encode()).digest()[:16]


def on_new_line(parts: list[tuple[str, str, str]], spare_id: str) -> list[tuple[str, str, str]]:
    """An append's operations, each an ID, a method and a text, after a line break."""
    (uuid, method, text), *rest = parts
    if text.startswith("\n"):
        return parts
    if len(text.encode()) < MAX_APPEND_BYTES:
        return [(uuid, method, "\n" + text), *rest]
    return [(spare_id, method, "\n"), *parts]


def provenance_of(job: Job, defaults: Provenance) -> Provenance:
    if not (job.provider or job.model or job.prompt_version):
        return defaults
    return Provenance(
        *(getattr(job, name) or getattr(defaults, name) for name in _PROVENANCE.values())
    )


def finish_annotation(job: Annotation, draft: Draft, schema: dict[str, Any] | None) -> Provenance:
    """Add the job's provenance to the draft, and return what RooQi will be told.

    RooQi refuses fields that it does not know, so only those in its schema are added.
    """
    ((method, body),) = draft.parts
    fields = decode_json(body)["pdfAnnotation"]
    if schema:
        for field, name in _PROVENANCE.items():
            if field in schema.get("properties", ()) and getattr(job, name):
                fields.setdefault(field, getattr(job, name))
        draft.parts = [(method, body := to_json({"pdfAnnotation": fields}))]
        _check_annotation(body, schema)
    told = (fields.get(field, NOT_SENT) for field in _PROVENANCE)
    labels = (value if value and isinstance(value, str) else to_json(value) for value in told)
    return Provenance(*(label[:MAX_LABEL_LENGTH] for label in labels))


def is_same_request(known: str, new: str) -> bool:
    """Whether two PDF requests agree, but for provenance that `finish_annotation` has added."""
    old, asked = decode_json(known), decode_json(new)
    for field in _PROVENANCE.keys() - asked.get("pdfAnnotation", _PROVENANCE).keys():
        old.get("pdfAnnotation", {}).pop(field, None)
    return bool(old == asked)


def _check_annotation(body: str, schema: dict[str, Any]) -> None:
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
