"""Routes whose bodies are msgspec types, which also give the OpenAPI schemas."""

from collections.abc import Callable, Mapping
from functools import wraps
from inspect import iscoroutinefunction
from typing import Annotated, Any, Final, TypeVar, get_type_hints

import msgspec
from fastapi import APIRouter, Depends, FastAPI, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from rooqi_queue.core.protocol import encode_json
from rooqi_queue.web.problems import MEDIA_TYPE
from rooqi_queue.wire import ProblemDetails

Handler = TypeVar("Handler", bound=Callable[..., Any])

JSON: Final = "application/json"
# OpenAPI's named schemas. There an error is called `Problem`.
_problem = msgspec.json.schema(ProblemDetails)["$defs"]["ProblemDetails"]
_components: dict[str, Any] = {"Problem": _problem | {"title": "Problem"}}
_TROUBLE: Final = {
    "description": "It was not done.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}


class _Key(PathConvertor):
    regex = "(?s:.+)"  # a key may hold slashes and line breaks


register_url_convertor("key", _Key())


async def _body(request: Request) -> bytes:
    return await request.body()


Body = Annotated[bytes, Depends(_body)]


def reply(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode_json(value), status, headers, JSON)


def content(kind: Any, media_type: str = JSON) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components(
        [kind], ref_template="#/components/schemas/{name}"
    )
    _components.update(named)
    return {"content": {media_type: {"schema": schema}}}


def add_schemas(app: FastAPI) -> None:
    generate = app.openapi

    def with_schemas() -> dict[str, Any]:
        document = generate()
        document["components"].setdefault("schemas", {}).update(_components)
        return document

    app.openapi = with_schemas  # type: ignore[method-assign]


class Api:
    """A handler returns a msgspec value, None for 204, or a Response described by `answers`."""

    def __init__(self) -> None:
        self.router = APIRouter()

    def route(
        self, method: str, path: str, *, answers: dict[int, Any] | None = None, **openapi: Any
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            result = get_type_hints(handler)["return"]
            described = answers or (
                {204: {"description": "Done."}} if result is type(None) else {200: content(result)}
            )
            self.router.add_api_route(
                path,
                handler if iscoroutinefunction(handler) else _encoding(handler),
                methods=[method],
                operation_id=handler.__name__,
                response_model=None,
                response_class=Response,
                status_code=next(iter(described)),
                responses={**described, "4XX": _TROUBLE, "503": _TROUBLE},  # type: ignore[dict-item]
                openapi_extra=openapi,
            )
            return handler

        return add


def _encoding(handler: Callable[..., Any]) -> Callable[..., Response]:
    @wraps(handler)
    def endpoint(**arguments: Any) -> Response:
        result = handler(**arguments)
        if result is None:
            return Response(status_code=204)
        return result if isinstance(result, Response) else reply(result)

    return endpoint
