"""Running the worker as a launchd agent, which starts at login and again if it ends."""

import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from platformdirs import user_log_path

from rooqi_queue.config import APP_NAME, Config
from rooqi_queue.core.errors import InputError, QueueError

LABEL = "local.rooqi-queue.worker"
_USUAL_PATH = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
_STOP_SECONDS = 30
# An agent has none of the shell's variables. These decide its journal, its network and its clock.
_INHERITED = re.compile(r"XDG_\w+|(?i:(https?|all|no)_proxy)|TZ")
_INHERITED_PATHS = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class AgentError(QueueError):
    """launchd is missing, or refused a request."""


class AgentStatus(Struct, frozen=True):
    installed: bool
    loaded: bool
    pid: int | None
    last_exit_code: int | None
    plist: str
    log: str


def plist_path() -> Path:
    return Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"


def log_path() -> Path:
    return user_log_path(APP_NAME) / "work.log"


def is_available() -> bool:
    return shutil.which("launchctl") is not None


def worker_plist(config: Config) -> bytes:
    """The agent that runs `work` with these settings."""
    named = ["--config", str(config.file)] if config.file else []
    # -P keeps a file in the working folder from being imported in place of a library.
    command = [sys.executable, "-P", "-m", "rooqi_queue", *named, "work", "--log", str(log_path())]
    bridge_program = None if config.bridge.url else config.bridge_command[0]
    return build_plist(command, log_path().with_name("launchd.log"), bridge_program)


def build_plist(
    arguments: Sequence[str], output: Path, bridge_program: str | None = "rooqi"
) -> bytes:
    """An agent that runs `arguments`, and prints to `output`.

    launchd's PATH is short, so both programs are looked up now. Links are left unresolved: a
    venv's Python works only under its own name, and an upgrade moves what Homebrew's point to.
    launchd never rotates `output`, so the worker should keep its log elsewhere.
    """
    folders = [str(_find(bridge_program).parent)] if bridge_program else []
    path = os.pathsep.join(dict.fromkeys([*folders, *_USUAL_PATH]))
    return plistlib.dumps(
        {
            "Label": LABEL,
            "ProgramArguments": [str(_find(arguments[0])), *arguments[1:]],
            "EnvironmentVariables": {"PATH": path, **_environment()},
            # launchd fails a job whose folder is gone or protected, and home is neither.
            "WorkingDirectory": str(Path.home()),
            # Without this, reading a file that iCloud has evicted fails instead of fetching it.
            "MaterializeDatalessFiles": True,
            # If the worker dies, its bridge finishes the batch, and the next worker journals it.
            "AbandonProcessGroup": True,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": 60,
            "Umask": 0o077,
            "StandardOutPath": str(output.absolute()),
            "StandardErrorPath": str(output.absolute()),
        }
    )


def _environment() -> dict[str, str]:
    paths = {name: os.environ.get(name) for name in _INHERITED_PATHS}
    return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)} | {
        name: str(Path(path).absolute()) for name, path in paths.items() if path
    }


def install(plist: bytes) -> Path:
    """Write the agent and start it, replacing an earlier one."""
    _stop()
    path = plist_path()
    try:
        Path(plistlib.loads(plist)["StandardOutPath"]).parent.mkdir(parents=True, exist_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_bytes(plist)
    except OSError as error:
        raise AgentError(f"The agent could not be installed: {error}.") from None
    result = _launchctl("bootstrap", _domain(), str(path))
    if result.returncode:
        # Left there, it would start at the next login although installing had failed.
        path.unlink()
        raise AgentError(
            f"launchd refused the agent, so it is not installed: {result.stderr.strip()}\n"
            "Run `rooqi-queue agent install` while logged in at the Mac's desktop."
        )
    return path


def uninstall() -> bool:
    """Stop the agent and remove it. Say whether there was one."""
    before = status()
    _stop()
    plist_path().unlink(missing_ok=True)
    return before.installed or before.loaded


def status() -> AgentStatus:
    """Apple does not promise the format of `launchctl print`, so the numbers may be None."""
    result = _launchctl("print", f"{_domain()}/{LABEL}")

    def number(name: str) -> int | None:
        match = re.search(rf"^\s*{name} = (\d+)", result.stdout, re.MULTILINE)
        return int(match[1]) if match else None

    path, is_loaded = plist_path(), result.returncode == 0
    pid, code = number("pid"), number("last exit code")
    return AgentStatus(path.exists(), is_loaded, pid, code, str(path), str(log_path()))


def _stop() -> None:
    if not status().loaded:
        return
    result = _launchctl("bootout", f"{_domain()}/{LABEL}")
    # bootout can return while the worker is still ending, and bootstrap fails until it has.
    deadline = time.monotonic() + _STOP_SECONDS
    while status().loaded:
        if time.monotonic() > deadline:
            raise AgentError(f"launchd did not stop the agent. {result.stderr}".strip())
        time.sleep(0.2)


def _find(program: str) -> Path:
    found = shutil.which(program)
    if found is None:
        raise InputError(
            f"{program!r} was not found, so the agent was not installed."
            " Put it on PATH, or give its full path in the config."
        )
    return Path(found).absolute()


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _launchctl(*arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            ["launchctl", *arguments], capture_output=True, text=True, errors="replace", timeout=60
        )
    except FileNotFoundError:
        raise AgentError(
            "The agent needs macOS, and `launchctl` was not found. Run `rooqi-queue work` instead."
        ) from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise AgentError(f"launchctl failed: {error}.") from None
