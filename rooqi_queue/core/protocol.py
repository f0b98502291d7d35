"""What the vendor's reference fixes about the bridge, and what one process leaves behind."""

from decimal import Decimal
from enum import StrEnum
from typing import Any, Final

import msgspec

MAX_REQUESTS: Final = 16
MAX_BATCH_BYTES: Final = 262_144
MAX_APPEND_BYTES: Final = 6_000
READY: Final = "ready"
USAGE_EXIT: Final = 64

CREATE: Final = "createNote"
APPEND: Final = "appendText"
ANNOTATE: Final = "annotatePDF"
LIST_PDFS: Final = "listApprovedDocuments"
LIST_TARGETS: Final = "listPDFTargets"
READ_PAGE: Final = "readPDFPage"
QUERY: Final = "queryPDFOperation"
WRITES: Final = frozenset({CREATE, APPEND, ANNOTATE})

Envelope = dict[str, Any]

# Decimals, because a version or a rectangle must go back with every digit it came with.
decode_json = msgspec.json.Decoder(float_hook=Decimal).decode
encode_json = msgspec.json.Encoder(decimal_format="number").encode


def to_json(value: object) -> str:
    return encode_json(value).decode()


class Ending(StrEnum):
    EXITED = "exited"
    UNSTARTED = "unstarted"  # certain that no process ran
    HUNG = "hung"  # killed at the deadline
    INTERRUPTED = "interrupted"  # killed because the worker was told to stop
    LOST = "lost"  # the worker or the connection died, so the exit code is unknown


class Transcript(msgspec.Struct, frozen=True):
    """All that is known of one bridge process."""

    stdout: bytes = b""
    stderr: bytes = b""
    exit_code: int | None = None
    seconds: float = 0.0
    ending: Ending = Ending.EXITED
