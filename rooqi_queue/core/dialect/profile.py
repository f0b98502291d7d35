"""What is known of the installed bridge beyond its reference.

Nothing here is trusted for safety. A wrong entry costs an approval or sets a job aside.
"""

from functools import cache
from typing import Any, Final, Literal

from msgspec import Struct

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.envelopes import Path
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.protocol import Envelope, decode_json, to_json

Source = Literal["write", "refusal", "read", "list"]

_PROTOCOL_VERSION: Final = ("version",)
_STEPS_TO_TRUST: Final = 2


@cache
def _expression(text: str) -> Any:
    import jmespath

    return jmespath.compile(text)


def search(expression: str | None, envelope: Envelope) -> Any:
    try:
        return None if expression is None else _expression(expression).search(envelope)
    except (ValueError, TypeError):  # a function in it met an envelope of another shape
        return None


class Overrides(Struct, frozen=True, forbid_unknown_fields=True):
    """`[bridge.profile]`: JMESPath expressions over an envelope."""

    version: str | None = None
    text: str | None = None
    pdf_applied: str | None = None

    def __post_init__(self) -> None:
        for field in self.__struct_fields__:
            if (expression := getattr(self, field)) is not None:
                try:
                    _expression(expression)
                except ValueError:
                    raise InputError(f"{field} is not valid JMESPath: {expression!r}") from None


def successor(version: str) -> str | None:
    """The version that a counter gives next, in the same JSON form."""
    value = decode_json(version)
    if type(value) is int:
        return str(value + 1)
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        return f'"{int(value) + 1}"'
    return None


class Profile(Struct, omit_defaults=True):
    overrides: Overrides = Overrides()
    echoes_ids: bool | None = None  # false also where only refusals lack them
    names_refusals: bool | None = None
    denial_code: str | None = None  # of a `list` that was denied
    preamble: int | None = None  # the most envelopes of its own seen before the replies
    status_paths: list[Path] = []
    version_paths: dict[Source, Path] = {}
    rejected_paths: list[Path] = []
    misfits: int = 0  # versions in a row from writes' replies that a read-back contradicted
    list_has_versions: bool | None = None
    first_version: str | None = None
    counted_steps: int = 0
    counts_up: bool | None = None
    separator: str | None = None  # what RooQi puts between two appends
    refuses_repeats: bool = False
    read_first: list[int] = []  # notes where a stale append has cost its ID, and a person's time
    replay_misses: int = 0  # replayed notes in a row that needed a read-back
    remembered_from: int | None = None  # the position from which a replay may trust the IDs

    def version_in(self, envelope: Envelope, source: Source) -> str | None:
        """The note's version as JSON, learning where it was."""
        value = search(self.overrides.version, envelope)
        if value is None and source in self.version_paths:
            value = envelopes.value_at(envelope, self.version_paths[source])
        if value is None:
            for path in envelopes.version_paths(envelope):
                if self._may_hold_version(path, envelope, source):
                    value = envelopes.value_at(envelope, path)
                    if path != _PROTOCOL_VERSION or value != 1 or source == "read":
                        self.version_paths[source] = path
                    break
        return None if value is None else to_json(value)

    def _may_hold_version(self, path: Path, envelope: Envelope, source: Source) -> bool:
        if "code" not in envelope:  # one entry of a list, which `status` says nothing about
            return True
        if path in self.status_paths or (source == "write" and path in self.rejected_paths):
            return False
        # A top-level 1 is the protocol's version, unless `read` has nothing better to offer.
        return (
            path != _PROTOCOL_VERSION
            or envelope["version"] != 1
            or source == "read"
            or self.version_paths.get("read") == path
        )

    def reply_to_read(self, replies: list[Envelope]) -> Envelope:
        """The envelope that shows the note, among the bridge's greetings and farewells."""
        return next(filter(self.shows_note, reversed(replies)), replies[-1])

    def shows_note(self, envelope: Envelope) -> bool:
        """Whether it has a text or a version, as no farewell would."""
        return (
            isinstance(search(self.overrides.text, envelope), str)
            or envelopes.find_text(envelope, may_guess=False) is not None
            or any(
                self._may_hold_version(path, envelope, "write")
                for path in envelopes.version_paths(envelope)
            )
        )

    def text_in(self, envelope: Envelope) -> str | None:
        text = search(self.overrides.text, envelope)
        return text if isinstance(text, str) else envelopes.find_text(envelope)

    def proves_applied(self, envelope: Envelope) -> bool:
        if self.overrides.pdf_applied is not None:
            return search(self.overrides.pdf_applied, envelope) is True
        return envelopes.says_applied(envelope)

    def observe_status(self, status: list[Envelope]) -> None:
        self.status_paths = [path for reply in status for path in envelopes.version_paths(reply)]

    def observe_write(self, before: str | None, after: str) -> None:
        """Learn from a first-time write whether versions count up. A create has no `before`."""
        if before is not None:
            self.misfits = 0
        if self.counts_up is False:
            return
        if before is None and self.first_version is None and successor(after):
            self.first_version = after
        elif after != (self.first_version if before is None else successor(before)):
            self.counts_up = False
        elif before is not None and self.counted_steps < _STEPS_TO_TRUST:
            self.counted_steps += 1
        if self.counts_up is None and self.first_version and self.counted_steps == _STEPS_TO_TRUST:
            self.counts_up = True

    def observe_second_denial(self) -> None:
        """Until a refusal has borne an ID, the first request may have been refused both times."""
        if self.echoes_ids and not self.names_refusals:
            self.echoes_ids = False

    def observe_misfit(self) -> None:
        """A note that nobody edited has another version than its last write's reply gave."""
        self.misfits += 1
        if self.misfits >= 2 and "write" in self.version_paths:
            self.rejected_paths.append(self.version_paths.pop("write"))
            self.misfits = 0

    def observe_recognised(self, position: int) -> None:
        """A replayed write was recognised. A bridge that forgets IDs forgets the oldest first."""
        if not self.remembers(position):
            self.remembered_from = position

    def observe_forgotten(self, position: int) -> None:
        """A replayed write is there, yet was refused. So what passed for recognised was written."""
        if self.remembers(position):
            self.remembered_from = None

    def remembers(self, position: int) -> bool:
        return self.remembered_from is not None and position >= self.remembered_from

    def predict(self, before: str | None) -> str | None:
        """The version that a write will leave, if it can be known. A create has no `before`."""
        if not self.counts_up:
            return None
        return self.first_version if before is None else successor(before)
