"""A bridge for tests of programs that use the queue."""

from random import getrandbits
from threading import Event
from typing import Any

from msgspec import Struct

from rooqi_queue.bridge.base import Bridge, Call
from rooqi_queue.core.protocol import (
    ANNOTATE,
    APPEND,
    CREATE,
    QUERY,
    READY,
    Envelope,
    Transcript,
    decode_json,
    encode_json,
)


class InstantNote(Struct):
    title: str
    version: str
    pieces: list[str] = []

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class InstantBridge(Bridge):
    """In process and in memory. It approves everything, and its versions are opaque.

    `notes` and `annotations` hold what was written, and `approvals` counts the windows.
    For faults and other dialects, use `rooqi-sim`.
    """

    def __init__(self) -> None:
        self.notes: dict[str, InstantNote] = {}
        self.annotations: dict[str, dict[str, Any]] = {}
        self.approvals = 0
        self._versions_left: dict[str, str] = {}  # by operationID

    def status(self) -> Transcript:
        return _printed([{"code": READY, "app": "rooqi-sim, in process"}])

    def run(self, call: Call, stop: Event) -> Transcript:
        self.approvals += 1
        if call.args[0] == "list":
            listed = [{"id": uuid, "title": note.title} for uuid, note in self.notes.items()]
            return _printed([{"code": READY, "documents": listed}])
        if call.args[0] == "read":
            if (note := self.notes.get(call.args[1])) is None:
                return _printed([{"code": "unknown", "id": call.args[1]}])
            return _printed([{"code": READY, "text": note.text, "revision": note.version}])
        replies = []
        for request in decode_json(call.stdin):
            replies.append({"code": READY, "requestID": request["requestID"], **self._do(request)})
            if replies[-1]["code"] != READY:
                break
        return _printed(replies)

    def _do(self, request: dict[str, Any]) -> Envelope:
        method = request["method"]
        if method in (CREATE, APPEND):
            return self._write(method, request["mutation"])
        if method == ANNOTATE:
            annotation = request["pdfAnnotation"]
            self.annotations.setdefault(annotation["operationID"].upper(), annotation)
        elif method == QUERY:
            return {"applied": request["operationID"].upper() in self.annotations}
        return {}

    def _write(self, method: str, mutation: dict[str, Any]) -> Envelope:
        if version := self._versions_left.get(mutation["operationID"]):
            return {"revision": version}
        note, version = self.notes.get(mutation["documentID"]), f"v{getrandbits(48):012x}"
        if method == CREATE and note is None:
            self.notes[mutation["documentID"]] = InstantNote(mutation["title"], version)
        elif method == APPEND and note and note.version == mutation["expectedVersion"]:
            note.pieces.append(mutation["text"])
            note.version = version
        else:
            return {"code": "conflict"}
        self._versions_left[mutation["operationID"]] = version
        return {"revision": version}


def _printed(replies: list[Envelope]) -> Transcript:
    stdout = b"\n".join(map(encode_json, replies)) + b"\n"
    return Transcript(stdout, exit_code=int(replies[-1]["code"] != READY))
