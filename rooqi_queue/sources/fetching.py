"""Downloading a feed politely, within limits of time and size."""

import asyncio
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz

import httpx

from rooqi_queue.core.errors import InputError
from rooqi_queue.files import MEGABYTE

MAX_FEED_BYTES = 32 * MEGABYTE
_MAX_REDIRECTS = 10
_LONGEST_WAIT = 7 * 86400
_ACCEPT = "application/atom+xml, application/rss+xml, application/xml;q=0.9, */*;q=0.5"

# httpx logs each URL at INFO, and a private feed's holds a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)


class FetchError(InputError):
    """A feed could not be had this time."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds that the server asked us to stay away, up to a week."""


@dataclass(frozen=True, slots=True)
class Download:
    body: bytes
    url: str
    """Where it came from after redirects, as `public_url` gives it."""
    content_type: str | None
    etag: str | None
    last_modified: str | None


def public_url(url: str) -> str:
    """The URL without the parts where credentials go: user, password and query."""
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise InputError("A feed's URL is not valid. Write it like https://example.org/feed.xml.")
    return str(parsed.copy_with(userinfo=b"", query=None, fragment=None))


def fetch(
    url: str,
    etag: str | None = None,
    last_modified: str | None = None,
    *,
    timeout: float = 60,
    max_bytes: int = MAX_FEED_BYTES,
) -> Download | None:
    """Download `url`, or give None if it is unchanged since the download with those validators.

    `timeout` covers the whole exchange, and `max_bytes` counts decompressed bytes.
    """
    name = public_url(url)
    headers = {
        "User-Agent": "rooqi-queue",
        "Accept": _ACCEPT,
        "If-None-Match": etag,
        "If-Modified-Since": last_modified,
    }
    # httpx's time limits start again with each byte, so only cancelling bounds the total.
    # The thread lets a caller that has an event loop of its own use this too.
    download = _download(url, {k: v for k, v in headers.items() if v}, max_bytes)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, asyncio.wait_for(download, timeout)).result()
    except TimeoutError:
        raise FetchError(f"{name}: It did not arrive within {timeout:g} seconds.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        cause = str(error).rstrip(".") or type(error).__name__
        raise FetchError(f"{name}: It could not be fetched: {cause}.") from None
    except FetchError as error:
        raise FetchError(f"{name}: {error}", error.retry_after) from None


async def _download(url: str, headers: dict[str, str], max_bytes: int) -> Download | None:
    async with httpx.AsyncClient(timeout=None) as client:
        request = client.build_request("GET", url, headers=httpx.Headers(headers, "latin-1"))
        # Left to follow redirects, httpx would read their bodies with no limit.
        for _ in range(_MAX_REDIRECTS + 1):
            response = await client.send(request, stream=True)
            try:
                if response.next_request is None:
                    return await _read(response, max_bytes)
                request = response.next_request
            finally:
                await response.aclose()
    raise FetchError(f"It redirects more than {_MAX_REDIRECTS} times.")


async def _read(response: httpx.Response, max_bytes: int) -> Download | None:
    if response.status_code == httpx.codes.NOT_MODIFIED:
        return None
    if not response.is_success:
        status = f"{response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
        raise FetchError(f"The server answered {status.strip()}.", _retry_after(response))
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > max_bytes:
            raise FetchError(f"It is over the limit of {max_bytes / MEGABYTE:g} MB.")
    # Latin-1 carries any validator back to the server byte for byte.
    headers = httpx.Headers(response.headers.raw, "latin-1")
    return Download(
        bytes(body),
        public_url(str(response.url)),
        headers.get("Content-Type"),
        headers.get("ETag"),
        headers.get("Last-Modified"),
    )


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return min(float(value), _LONGEST_WAIT)
    date = parsedate_tz(value)
    try:
        return min(max(mktime_tz(date) - time.time(), 0), _LONGEST_WAIT) if date else None
    except (ValueError, OverflowError):
        return None
