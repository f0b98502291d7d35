import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import asdict

from rooqi_queue import Queue
from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.journal.store import Journal
from tests.simulated import SimulatedBridge


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.headers, sent))
        status, headers, chunks = self.server.routes[self.path.partition("?")[0]]
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    """A loopback server. `routes` maps a path to a status, headers and the body's chunks."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Vault:
    """A folder of notes, and a queue that writes to the simulator in process."""

    def __init__(self, folder):
        self.path, self.now = folder / "vault", time.time()
        self.path.mkdir()
        self.bridge = SimulatedBridge()
        self.open(folder / "journal.db")

    def open(self, journal):
        self.queue = Queue(Journal(journal, lambda: self.now), bridge=self.bridge)

    def save(self, name, text, encoding="utf-8", newline="\n"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text, encoding, newline=newline)
        return self.path / name

    def ingest(self, target=None, **options):
        """The report's counts of items, without those that are 0."""
        return counts(self.queue.ingest(target or self.path, **options))

    def scan(self, **settings):
        return self.queue.scan(SourceSettings(path=str(self.path), **settings))

    def sync(self, target=None, **options):
        found = self.ingest(target, **options)
        self.queue.drain()
        return found

    def notes(self):
        return self.bridge.notes()

    def texts(self):
        return sorted(text for _, text in self.notes())

    def appends(self):
        return [one.text for one in self.bridge.library.writes() if one.method == "appendText"]

    @property
    def today(self):
        return time.strftime("%Y-%m-%d", time.localtime(self.now))


def counts(report):
    others = ("source", "problems", "jobs", "requests", "approvals_left")
    return {name: n for name, n in asdict(report).items() if n and name not in others}


@pytest.fixture
def vault(tmp_path):
    vault = Vault(tmp_path)
    yield vault
    assert vault.queue.verify().ok
    vault.queue.close()
