"""Each method's fields as JSON Schema: `mcp` publishes the same schemas that batches must meet."""

import re
from functools import cache
from typing import Any

from .records import Json, Pdf
from .settings import Switches
from .store import SAMPLE_PDF

_UUID_PATTERN = "^[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}$"
UUID: Json = {"type": "string", "format": "uuid", "pattern": _UUID_PATTERN}
_STRING: Json = {"type": "string"}
_NUMBER: Json = {"type": "number"}
_PAGE: Json = {"type": "integer", "minimum": 0}
_KIND: Json = {"type": "string", "enum": ["highlight", "underline", "strikeout", "note"]}
_PROVENANCE = {"provider": _STRING, "model": _STRING, "promptVersion": _STRING}
_IDS = {"operationID": UUID, "documentID": UUID}


def is_uuid(text: str) -> bool:
    return re.fullmatch(_UUID_PATTERN, text) is not None


def closed_object(required: Json, optional: Json | None = None) -> Json:
    return {
        "type": "object",
        "properties": required | (optional or {}),
        "required": list(required),
        "additionalProperties": False,
    }


@cache
def method_fields(annotation_schema: str, rect_form: str) -> dict[str, Json]:
    """For each method, the fields of its request besides version, requestID and method."""
    rect = closed_object(dict.fromkeys(("x", "y", "width", "height"), _NUMBER))
    if rect_form == "array":
        rect = {"type": "array", "items": _NUMBER, "minItems": 4, "maxItems": 4}
    place = {"surfaceID": UUID, "pageIndex": _PAGE, "rect": rect}
    annotations = {
        "flat": closed_object(
            _IDS | {"pageIndex": _PAGE},
            {"surfaceID": UUID, "rect": rect, "kind": _KIND, "text": _STRING, "color": _STRING}
            | _PROVENANCE,
        ),
        "quads": closed_object(
            _IDS
            | {"page": _PAGE, "style": _KIND}
            | {"quads": {"type": "array", "items": rect, "minItems": 1}}
            | _PROVENANCE,
            {"comment": _STRING},
        ),
        "nested": closed_object(
            _IDS
            | {"target": closed_object(place)}
            | {"content": closed_object({"kind": _KIND}, {"text": _STRING})}
        ),
        "open": closed_object(_IDS) | {"additionalProperties": True},
    }
    append = {"text": _STRING, "expectedVersion": {"description": "The note's current version"}}
    return {
        "createNote": {"mutation": closed_object(_IDS | {"title": _STRING} | _PROVENANCE)},
        "appendText": {"mutation": closed_object(_IDS | append | _PROVENANCE)},
        "listApprovedDocuments": {},
        "listPDFTargets": {"documentID": UUID},
        "readPDFPage": {"pdfQuery": closed_object({"documentID": UUID} | place)},
        "annotatePDF": {"pdfAnnotation": annotations[annotation_schema]},
        "queryPDFOperation": _IDS,
        "readDocument": {"documentID": UUID},
    }


def sample_rect(switches: Switches) -> Any:
    rect = {"x": 72, "y": 144, "width": 300, "height": 18}
    return rect if switches.rect == "object" else list(rect.values())


def sample_annotation(
    switches: Switches, text: str, page: int = 0, document_id: str = SAMPLE_PDF
) -> Json:
    """An annotation that fits the schema in force, once it is given an operationID."""
    rect = sample_rect(switches)
    surface = Pdf(document_id.upper(), "", 0).surface_id
    place = {"surfaceID": surface, "pageIndex": page, "rect": rect}
    fields: Json = place | {"kind": "highlight", "text": text}
    if switches.annotation_schema == "quads":
        fields = {"page": page, "style": "highlight", "quads": [rect], "comment": text}
        fields |= {"provider": "sample", "model": "none", "promptVersion": "1"}
    elif switches.annotation_schema == "nested":
        fields = {"target": place, "content": {"kind": "highlight", "text": text}}
    return {"documentID": document_id} | fields
