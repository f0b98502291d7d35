"""The servers' tokens, and passes signed with them, which can be shown where a token cannot."""

import fcntl
import hmac
import os
import secrets
import time
from pathlib import Path

from rooqi_queue.config import Config
from rooqi_queue.config.service import check_token
from rooqi_queue.core.errors import InputError


def server_token(config: Config, journal: Path) -> str:
    return config.server.token or _stored(Path(f"{journal.resolve()}.token"))


def relay_folder(config: Config) -> Path:
    return config.journal_path.with_name(f"{config.journal_path.name}.relay")


def relay_token(config: Config) -> str:
    return config.relay.token or _stored(relay_folder(config) / "token")


def _stored(path: Path) -> str:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b", 0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # two first uses at once must agree
        os.fchmod(file.fileno(), 0o600)
        if not (token := file.read().decode("utf-8-sig", "replace").strip()):
            token = secrets.token_hex(32)
            file.write(f"{token}\n".encode())
            os.fsync(file.fileno())
    try:
        return check_token(token)
    except InputError as error:
        raise InputError(f"{path}: {error}. Delete the file to get a new one.") from None


def is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def signature(token: str, text: str) -> str:
    return hmac.new(token.encode(), text.encode(), "sha256").hexdigest()[:32]


def issue_pass(token: str, purpose: str, seconds: int) -> str:
    end = f"{int(time.time()) + seconds:012}"
    return end + signature(token, f"{purpose} {end}")


def is_valid_pass(token: str, purpose: str, given: str) -> bool:
    end, signed = given[:12], given[12:]
    return is_same(signed, signature(token, f"{purpose} {end}")) and int(end) > time.time()
