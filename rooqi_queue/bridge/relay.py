"""Reaching `rooqi` on another machine, through `rooqi-queue relay`.

The relay runs each call ID at most once and keeps its result, so any request here may be
repeated. While a call's fate cannot be learned its window may still be up, so no transcript
is made up for it: its batch stays open, and the next worker asks again.
"""

import time
from contextlib import suppress
from threading import Event
from typing import Annotated, Final

import httpx
import msgspec
from msgspec import Meta, Struct

from rooqi_queue.bridge.base import Bridge, Call, Connection
from rooqi_queue.bridge.mcp import McpCall, tools_for
from rooqi_queue.bridge.mcp_tools import Toolset
from rooqi_queue.config.service import check_token
from rooqi_queue.core.errors import BridgeError, InputError, OutOfReach
from rooqi_queue.core.ids import is_uuid
from rooqi_queue.core.messages import msg
from rooqi_queue.core.protocol import Ending, Transcript
from rooqi_queue.wire import ProblemDetails

RECONNECT_SECONDS: Final = 10.0
_PAUSE: Final = 0.2
_TIMEOUT: Final = httpx.Timeout(10, connect=5)
_STATUS_TIMEOUT: Final = httpx.Timeout(40, connect=5)  # `status` itself may take 30
GATEWAY_ERRORS: Final = (502, 503, 504)  # as from a proxy that cannot reach the server
_RUNNING, _BUSY = 202, 409


class Order(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A call as it travels. Only the bridge's fixed commands make one."""

    args: list[str]
    stdin: bytes
    deadline: Annotated[float, Meta(gt=0, le=86_400)]
    connection: str | None = None  # to go by MCP: the ID of that connection's first call
    tools: Toolset | None = None

    def __post_init__(self) -> None:
        match self.args:
            case ["status" | "list" | "run" | "pdf" | "mcp"]:
                return
            case ["read", document] if is_uuid(document):
                return
        raise InputError("the relay runs only status, list, read UUID, run, pdf and mcp")

    def call(self, call_id: str) -> Call:
        return McpCall(call_id, self.args, self.stdin, self.tools)


def connect(url: str, token: str, timeout: httpx.Timeout | float) -> httpx.Client:
    """A client for one of our servers."""
    try:
        return httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {check_token(token)}"},
            timeout=timeout,
            # With a transport of its own, httpx sends nothing to the environment's proxy.
            transport=httpx.HTTPTransport(),
        )
    except httpx.InvalidURL as error:
        raise InputError(f"The server's URL is malformed: {error}.") from None


def problem_in(response: httpx.Response) -> ProblemDetails:
    try:
        return msgspec.json.decode(response.content, type=ProblemDetails)
    except ValueError:  # a proxy's page, or not our server at all
        status, title = response.status_code, response.reason_phrase
        return ProblemDetails("about:blank", title, status, f"It answered {status} {title}.")


class RelayBridge(Bridge):
    def __init__(self, url: str, token: str, deadline: float) -> None:
        self._http, self._deadline = connect(url, token, _TIMEOUT), deadline
        self._name = f"relay at {self._http.base_url.netloc.decode()}"
        self._fetched: list[str] = []

    def status(self) -> Transcript:
        try:
            return self._transcript(self._ask("GET", "/v1/bridge", timeout=_STATUS_TIMEOUT))
        except httpx.RequestError as error:  # a sleeping Mac is a closed app
            return self._unstarted(error)

    def connect(self) -> Connection:
        return _RelayedConnection(self)

    def disconnect(self, connection: str) -> None:
        with suppress(httpx.RequestError):  # the relay also ends it at the next call
            self._ask("DELETE", f"/v1/connections/{connection}")

    def run(self, call: Call, stop: Event, connection: str | None = None) -> Transcript:
        order = msgspec.json.encode(
            Order(call.args, call.stdin, self._deadline, connection, tools_for(call))
        )
        path = f"/v1/calls/{call.id}"
        try:
            response = self._ask("PUT", path, order)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            return self._unstarted(error)  # no byte of it left this machine
        except httpx.RequestError:
            response = self._insist("PUT", path, stop, order)
        while response.status_code == _BUSY and not stop.wait(_PAUSE):
            response = self._insist("PUT", path, stop, order)
        if response.status_code in (_RUNNING, _BUSY):
            return self.recover(call.id, stop)
        return self._result(call.id, response)

    def recover(self, call_id: str, stop: Event) -> Transcript:
        while True:
            path = f"/v1/calls/{call_id}/outcome?halt={stop.is_set()}"
            if (response := self._insist("POST", path, stop)).status_code != _RUNNING:
                return self._result(call_id, response)

    def release(self) -> None:
        with suppress(httpx.RequestError):  # the next release tries again
            while self._fetched:
                self._ask("DELETE", f"/v1/calls/{self._fetched[-1]}")
                self._fetched.pop()

    def _ask(
        self, method: str, path: str, body: bytes | None = None, timeout: httpx.Timeout = _TIMEOUT
    ) -> httpx.Response:
        response = self._http.request(method, path, content=body, timeout=timeout)
        if response.status_code in GATEWAY_ERRORS:
            raise httpx.ProxyError(f"its proxy answered {response.status_code}")
        return response

    def _insist(
        self, method: str, path: str, stop: Event, body: bytes | None = None
    ) -> httpx.Response:
        end = time.monotonic() + RECONNECT_SECONDS
        while True:
            try:
                return self._ask(method, path, body)
            except httpx.RequestError as error:
                if time.monotonic() > end or stop.wait(_PAUSE):
                    raise OutOfReach(
                        f"the {self._name} stopped answering during a batch: {_cause(error)}"
                    ) from None

    def _unstarted(self, error: httpx.RequestError) -> Transcript:
        cause = f"the {self._name} does not answer: {_cause(error)}"
        return Transcript(stderr=cause.encode(errors="replace"), ending=Ending.UNSTARTED)

    def _result(self, call_id: str, response: httpx.Response) -> Transcript:
        transcript = self._transcript(response)
        self._fetched.append(call_id)
        return transcript

    def _transcript(self, response: httpx.Response) -> Transcript:
        with suppress(ValueError):
            # Every field has a default, so any other server's JSON would pass for one.
            if response.status_code == 200 and b'"ending"' in response.content:
                return msgspec.json.decode(response.content, type=Transcript)
        raise BridgeError(
            msg(
                "The {relay} cannot be used. {cause} Nothing is lost; "
                "check bridge.url and bridge.token, and run `rooqi-queue drain` again.",
                relay=self._name,
                cause=problem_in(response).detail,
            )
        )


class _RelayedConnection(Connection):
    """The relay is the MCP client, so a batch is still one call with a kept result."""

    transport = "mcp"

    def __init__(self, bridge: RelayBridge) -> None:
        self._bridge, self._id, self._is_open = bridge, "", True

    @property
    def is_open(self) -> bool:
        return self._is_open

    def send(self, call: Call, stop: Event) -> Transcript:
        self._id, self._is_open = self._id or call.id, False
        transcript = self._bridge.run(call, stop, self._id)
        self._is_open = transcript.is_connected
        if transcript.ending is Ending.UNSTARTED and call.id != self._id:  # its window did open
            return Transcript(stderr=transcript.stderr, ending=Ending.LOST, calls=0)
        return transcript

    def close(self) -> None:
        if self._is_open and self._id:
            self._bridge.disconnect(self._id)
        self._is_open = False


def _cause(error: httpx.RequestError) -> str:
    return str(error) or type(error).__name__
