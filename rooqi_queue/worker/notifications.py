"""Telling a person that the queue needs them. A failure here is logged and never stops work."""

import logging
import shutil
import subprocess
from collections.abc import Callable
from threading import Thread

from rooqi_queue.config.worker import NotifySettings

log = logging.getLogger(__name__)

Notify = Callable[[str, str], None]  # an event's kind, and a sentence

_TITLE = "rooqi-queue"
_LONGEST_MESSAGE = 500
_TIMEOUT = 5
_SCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


class Notifier:
    """It uses the desktop where there is an `osascript`, as on a Mac, and the webhook if set."""

    def __init__(self, settings: NotifySettings) -> None:
        self._settings = settings

    def notify(self, event: str, message: str) -> None:
        """Send `message`, which must not hold a note's body. `event` names its kind."""
        message = "".join(c if c.isprintable() else " " for c in message[:_LONGEST_MESSAGE])
        if self._settings.desktop and shutil.which("osascript"):
            self._show(message)
        if self._settings.webhook:
            self._post(self._settings.webhook, event, message)

    def notify_aside(self, event: str, message: str) -> None:
        """Like `notify`, without waiting for a slow webhook."""
        Thread(target=self.notify, args=(event, message), name="notify", daemon=True).start()

    def _show(self, message: str) -> None:
        script = [part for line in _SCRIPT for part in ("-e", line)]
        try:
            # The fixed title comes first and ends the options, so a leading dash is only text.
            subprocess.run(
                ["osascript", *script, _TITLE, message],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT,
                check=True,
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            log.warning("The desktop notification failed: %s", error)

    def _post(self, url: str, event: str, message: str) -> None:
        import httpx

        logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs each URL at INFO.
        payload = {"source": _TITLE, "event": event, "text": message}
        try:
            # Streaming leaves the reply's body unread, however long or slow it is.
            with httpx.stream("POST", url, json=payload, timeout=_TIMEOUT) as response:
                if not response.is_success:
                    log.warning("The webhook answered %d.", response.status_code)
        except Exception as error:
            # Only the type is logged, since the message may quote the URL.
            log.warning("The webhook could not be reached: %s.", type(error).__name__)
