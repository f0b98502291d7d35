import json
import uuid

from rooqi_queue.simulator import SAMPLE_PDF, Faults, Library, Simulator, Switches

NOTE = "0f1e2d3c-4b5a-4968-8776-655443322110"
OTHER = "1f1e2d3c-4b5a-4968-8776-655443322110"


def new_id():
    return str(uuid.uuid4())


def request(method, **fields):
    return {"version": 1, "requestID": new_id(), "method": method, **fields}


def mutation(method, **fields):
    usual = {"operationID": new_id(), "provider": "test", "model": "none", "promptVersion": "1"}
    return request(method, mutation=usual | fields)


def create(title="阅读笔记", note=None, **fields):
    return mutation("createNote", documentID=note or new_id(), title=title, **fields)


def append(text, version, note=NOTE, **fields):
    return mutation("appendText", documentID=note, text=text, expectedVersion=version, **fields)


def annotate(fields):
    return request("annotatePDF", pdfAnnotation={"operationID": new_id()} | fields)


def query(annotation):
    operation = annotation["pdfAnnotation"]["operationID"]
    return request("queryPDFOperation", documentID=SAMPLE_PDF, operationID=operation)


def changed(original, **fields):
    return original | {"mutation": original["mutation"] | fields}


def encode(*requests):
    return json.dumps(requests, ensure_ascii=False).encode()


class Bridge:
    """A simulator on an in-memory library. Calls give the exit code and the envelopes."""

    def __init__(self, **switches):
        self.library = Library()
        self.switches = Switches(**switches)
        self.simulator = Simulator(self.library, self.switches)

    def call(self, *args, stdin=b"", **faults):
        self.last = self.simulator.run(args, stdin, Faults(**faults))
        return self.last.exit_code, [json.loads(line) for line in self.last.stdout.splitlines()]

    def run(self, *requests, **faults):
        return self.call("run", stdin=encode(*requests), **faults)

    def pdf(self, *requests, **faults):
        return self.call("pdf", stdin=encode(*requests), **faults)

    def version(self):
        return self.library.note(NOTE).version

    def text(self):
        return self.library.note(NOTE).text

    def titles(self):
        return [note.title for note in self.library.notes()]


def with_note(**switches):
    bridge = Bridge(**switches)
    bridge.run(create(note=NOTE))
    return bridge
