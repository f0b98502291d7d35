"""Settings. Every key is optional, and an unknown one is an error.

Each command loads this package, so it imports nothing slow.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

import msgspec
from msgspec import Meta, Struct

from rooqi_queue.config.lane import LaneSettings
from rooqi_queue.config.service import RelaySettings, ServerSettings
from rooqi_queue.config.sources import SourceSettings, check_labels
from rooqi_queue.config.worker import NotifySettings, WorkerSettings
from rooqi_queue.core.dialect.profile import Overrides
from rooqi_queue.core.errors import InputError
from rooqi_queue.core.jobs import Provenance
from rooqi_queue.files import read_text

APP_NAME = "rooqi-queue"
MAX_CONFIG_BYTES = 1024 * 1024
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class JournalSettings(Struct, frozen=True, forbid_unknown_fields=True):
    path: Annotated[str, Meta(min_length=1)] | None = None
    backups: Annotated[int, Meta(ge=0, le=365)] = 3  # that `work` keeps, one a day


class BridgeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    command: Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    url: str | None = None
    token: str | None = None
    deadline: Seconds = 600.0
    approval_timeout: Seconds = 120.0
    profile: Overrides = Overrides()
    mcp: LaneSettings = LaneSettings()

    def __post_init__(self) -> None:
        if self.url is not None and self.command is not None:
            raise InputError("set either command or url, not both")
        if self.url is not None and not self.url.startswith(("http://", "https://")):
            raise InputError("url must start with http:// or https://")
        if self.url is not None and not self.token:
            raise InputError("url needs a token; `rooqi-queue relay` says where to find it")


class McpSettings(Struct, frozen=True, forbid_unknown_fields=True):
    trusted: tuple[str, ...] = ()  # clients of `rooqi-queue mcp` whose jobs are not held


class Config(Struct, frozen=True, forbid_unknown_fields=True, dict=True):
    journal: JournalSettings = JournalSettings()
    bridge: BridgeSettings = BridgeSettings()
    provenance: Provenance = Provenance()
    worker: WorkerSettings = WorkerSettings()
    notify: NotifySettings = NotifySettings()
    server: ServerSettings = ServerSettings()
    relay: RelaySettings = RelaySettings()
    mcp: McpSettings = McpSettings()
    source: tuple[SourceSettings, ...] = ()

    def __post_init__(self) -> None:
        check_labels(self.source)

    @classmethod
    def load(cls, path: str | os.PathLike[str] | None = None) -> Self:
        """Read `path`, or else $ROOQI_QUEUE_CONFIG, or else the user's file if there is one."""
        file = find_config(path)
        watched = file or default_config_path()
        stamp = _stamp(watched)
        config = cls.parse(read_text(file, MAX_CONFIG_BYTES), file) if file else cls()
        vars(config).update(watched=watched, stamp=stamp)
        return config

    @classmethod
    def parse(cls, text: str, file: Path) -> Self:
        """The settings that `file` would give if it held `text`."""
        import tomllib

        try:
            config = msgspec.convert(tomllib.loads(text), cls)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            cause = str(error).replace("`$.", "`").rstrip(".")
            raise InputError(f"{file}: {cause}. See config.example.toml.") from None
        vars(config)["file"] = file
        return config

    def latest(self) -> Self:
        """These settings as their file has them now. It is read again only if it has changed.

        Raises InputError once for a file that became invalid, and then gives the last good ones.
        """
        state = vars(self)
        if "watched" in state and (stamp := _stamp(state["watched"])) not in (None, state["stamp"]):
            state["stamp"] = stamp
            state["reloaded"] = self.load(state["watched"])
        latest: Self = state.get("reloaded", self)
        return latest

    @property
    def file(self) -> Path | None:
        """The file that these settings were read from."""
        return vars(self).get("file")

    def locate(self, path: str) -> Path:
        """A path from the settings: `~` is expanded, and a relative one starts at their file."""
        return (self.file.parent if self.file else Path.cwd()) / os.path.expanduser(path)  # noqa: PTH111

    @property
    def journal_path(self) -> Path:
        if self.journal.path:
            return self.locate(self.journal.path)
        from platformdirs import user_data_path

        return user_data_path(APP_NAME) / "journal.db"

    @property
    def bridge_command(self) -> list[str]:
        program, *arguments = self.bridge.command or ("rooqi",)
        return [str(self.locate(program)) if "/" in program else program, *arguments]


def _stamp(file: Path) -> tuple[int, int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def default_config_path() -> Path:
    from platformdirs import user_config_path

    return user_config_path(APP_NAME) / "config.toml"


def find_config(path: str | os.PathLike[str] | None) -> Path | None:
    if named := path or os.environ.get("ROOQI_QUEUE_CONFIG"):
        return Path(named).expanduser().absolute()
    default = default_config_path()
    return default if default.exists() else None
