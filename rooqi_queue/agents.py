"""`rooqi-queue mcp`: three tools on stdio, so that an agent's writes go through the journal.

Each client has keys of its own, and is told only of its own jobs.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Annotated, Any, Final

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from rooqi_queue.core.errors import InputError, NotFoundError, QueueError
from rooqi_queue.core.ids import is_uuid
from rooqi_queue.core.jobs import Append, Note, check_name
from rooqi_queue.core.states import State
from rooqi_queue.queue import Queue
from rooqi_queue.results.jobs import JobRecord

_PREFIX: Final = "mcp:"
_LONGEST_NAME: Final = 60
_LONGEST_KEY: Final = 200
_INSTRUCTIONS: Final = (
    "Writes to the user's notes in RooQi. A write is queued, not immediate, and cannot be undone. "
    "Give each write a key of your own; calling again with the same key is always safe. "
    "These tools cannot read notes."
)
_MEANINGS: Final[dict[str, str]] = {
    State.HELD: "Not written yet. The user must run `rooqi-queue review`, then `release` it.",
    State.PENDING: "Queued. It is written once the user approves it in RooQi.",
    State.UNCERTAIN: "Sent, and not confirmed yet. The queue will settle it; do not send it anew.",
    State.BLOCKED: "Stopped. The user can see why with `rooqi-queue status`; do not send it anew.",
    State.DONE: "Written to RooQi.",
    State.CANCELLED: "The user cancelled it. Do not send it again unless they ask.",
}

Key = Annotated[str, Field(description="Your own name for this write, such as 'report-2027-03'.")]
Text = Annotated[str, Field(description="Plain text or Markdown.")]


class JobStatus(BaseModel):
    job: int
    key: str
    state: str
    message: str
    document: str | None = Field(description="The UUID of a note that you added.")
    new: bool = Field(False, description="Whether this very call queued it.")


class _Agent:
    """One client's view of the queue. Its name is whatever it calls itself."""

    def __init__(self, queue: Queue, context: Context[Any, Any]) -> None:
        params = context.session.client_params
        self._queue, self._given_name = queue, params.client_info.name if params else ""
        self._name = self._given_name.strip()[:_LONGEST_NAME] or "unnamed"
        self._source = _PREFIX + self._name.replace("%", "%25").replace(":", "%3A")

    def _is_trusted(self) -> bool:
        with suppress(InputError):  # settings that cannot be read trust nobody
            return self._given_name in self._queue.config.latest().mcp.trusted
        return False

    def options(self, key: str) -> dict[str, Any]:
        check_name("key", key, _LONGEST_KEY)
        return {
            "key": f"{self._source}:{key}",
            "provider": self._name,
            "hold": not self._is_trusted(),
        }

    def enqueue(self, job: Note | Append) -> JobStatus:
        receipt = self._queue.enqueue(job, source=self._source)
        return self._told(self._queue.job(receipt.id), new=receipt.new)

    def note_named(self, name: str) -> str:
        """By a key of its own, a key that the user gave, or a UUID. Titles are not ours to tell."""
        if job := self._with_key(f"{self._source}:{name}") or (
            None if name.startswith(_PREFIX) else self._with_key(name)
        ):
            return str(job.key)
        if is_uuid(name):
            return name
        raise NotFoundError(
            f"No note has the key {name!r:.80}. Give the key that you gave to add_note, or ask "
            "the user for the note's key or UUID."
        )

    def status(self, key: str, number: int) -> JobStatus:
        if bool(key) == bool(number):
            raise InputError("Give either the key or the job's number.")
        job = self._with_key(f"{self._source}:{key}") if key else self._find(number)
        if job is None or job.source != self._source or not job.key:
            raise NotFoundError("You have no such job.")
        return self._told(job)

    def _find(self, name: int | str) -> JobRecord | None:
        with suppress(NotFoundError):
            return self._queue.job(name)
        return None

    def _with_key(self, key: str) -> JobRecord | None:
        job = self._find(f"key:{key}")
        return job if job and job.key == key else None

    def _told(self, job: JobRecord, *, new: bool = False) -> JobStatus:
        return JobStatus(
            job=job.id,
            key=str(job.key).removeprefix(f"{self._source}:"),
            state=job.state,
            message=_MEANINGS[job.state],
            document=job.document if job.kind == "note" else None,
            new=new,
        )


def create_server(queue: Queue) -> MCPServer:
    server = MCPServer(
        "rooqi-queue",
        instructions=_INSTRUCTIONS,
        version=version("rooqi-queue"),
        log_level="WARNING",
    )
    writes = ToolAnnotations(destructive_hint=False, idempotent_hint=True, open_world_hint=False)

    @contextmanager
    def acting(
        context: Context[Any, Any], outcome: str = " Nothing was queued."
    ) -> Iterator[_Agent]:
        try:
            yield _Agent(queue, context)
        except QueueError as error:
            raise ToolError(f"{str(error).rstrip('.')}.{outcome}") from None

    @server.tool(annotations=writes)
    def add_note(
        title: Annotated[str, Field(description="1 to 200 characters.")],
        text: Text,
        key: Key,
        context: Context[Any, Any],
    ) -> JobStatus:
        """Queue a new note. Its key also names the note for append_text."""
        with acting(context) as agent:
            return agent.enqueue(Note(title, text, **agent.options(key)))

    @server.tool(annotations=writes)
    def append_text(
        document: Annotated[str, Field(description="The note's key or UUID.")],
        text: Text,
        key: Key,
        context: Context[Any, Any],
    ) -> JobStatus:
        """Queue text for a new line at the end of a note. Each append needs a key of its own."""
        with acting(context) as agent:
            note = agent.note_named(document)
            return agent.enqueue(Append(note, text, new_line=True, **agent.options(key)))

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    def job_status(context: Context[Any, Any], key: str = "", job: int = 0) -> JobStatus:
        """Say whether one of your writes has reached RooQi. Give its key or its job number."""
        with acting(context, outcome="") as agent:
            return agent.status(key, job)

    return server
