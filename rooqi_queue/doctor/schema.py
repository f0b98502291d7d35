"""Listing the tools of `rooqi mcp`, and keeping what their schemas say of PDF requests."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Final

from jsonschema.exceptions import SchemaError
from jsonschema.validators import validator_for

from rooqi_queue.bridge.lanes.mcp import McpLane
from rooqi_queue.bridge.mcp_tools import ANNOTATE_TOOL, Json, Schemas, bind, declared
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.planning.planner import Plan
from rooqi_queue.core.protocol import READ_PAGE
from rooqi_queue.doctor.findings import Finding, Level
from rooqi_queue.journal.store import Journal
from rooqi_queue.worker.runner import BridgeRunner

_IDS: Final = ("operationID", "documentID")
_CAUSES: Final = {Verdict.HUNG: "bridge.deadline passed", Verdict.TIMED_OUT: "nobody answered"}
_found = partial(Finding, "schema")


class NoTools(Exception):
    def __init__(self, verdict: Verdict, finding: Finding) -> None:
        self.verdict, self.finding = verdict, finding


def list_tools(runner: BridgeRunner, lane: McpLane) -> Schemas:
    """With the runner taken. The connection stays open, with no tool allowed on it yet."""
    if (connection := lane.connect(runner.bridge)) is None:
        message = "This bridge has no `rooqi mcp`, so only RooQi will judge annotations."
        raise NoTools(Verdict.UNSTARTED, _found("fetch", Level.UNTESTED, message))
    with runner.journal.writing():
        opened = runner.open_batch(Plan("mcp"), connection)
    with runner.sending(opened) as (transcript, settlement):
        verdict = settlement.verdict
    if verdict is Verdict.READY:
        return dict(json.loads(transcript.stdout)["inputSchemas"])
    said = (transcript.stdout or transcript.stderr).decode(errors="replace").strip()[-200:]
    cause = _CAUSES.get(verdict) or settlement.code or said or verdict
    remedy = "Run `rooqi-queue doctor --schema` again, and approve any window."
    message = f"`rooqi mcp` listed no tools: {cause}."
    raise NoTools(verdict, _found("fetch", Level.FAILED, message, remedy))


def fetch_schema(runner: BridgeRunner) -> list[Finding]:
    """With the runner taken. A fetch that fails leaves an earlier schema in place."""
    try:
        return list(keep_schemas(runner.journal, list_tools(runner, McpLane(runner.journal))))
    except NoTools as failure:
        return [failure.finding]


def keep_schemas(journal: Journal, schemas: Schemas) -> Iterator[Finding]:
    if reader := bind(schemas, {}).get(READ_PAGE):
        required = declared(schemas[reader.name], reader.key).get("required", ())
        journal.set("rect_optional", "rect" not in required)
    if flaw := _flaw(schemas.get(ANNOTATE_TOOL)):
        remedy = "Annotations can still be sent. Report it, with `doctor --schema --report FILE`."
        yield _found("fetch", Level.FAILED, flaw, remedy)
    else:
        journal.set("annotation_schema", schemas[ANNOTATE_TOOL])
        yield _found("fetch", Level.OK, f"The schema of {ANNOTATE_TOOL} is stored.")
        yield _judge_ids(schemas[ANNOTATE_TOOL])


def _flaw(schema: Json | None) -> str | None:
    if schema is None:
        return f"`rooqi mcp` has no tool called {ANNOTATE_TOOL}."
    try:
        validator_for(schema).check_schema(schema)
    except SchemaError as error:
        return f"The schema of {ANNOTATE_TOOL} cannot be used: {error.message:.200}."
    return None


def _judge_ids(schema: Json) -> Finding:
    fields = list(schema.get("properties", ()))
    if not fields:
        return _found("annotation ids", Level.UNTESTED, "The schema does not list its fields.")
    if missing := [name for name in _IDS if name not in fields]:
        message = f"pdfAnnotation has no {' or '.join(missing)}. It has: {', '.join(fields)}."
        remedy = "Queue no annotations. Report it, with `doctor --schema --report FILE`."
        return _found("annotation ids", Level.FAILED, message, remedy)
    return _found("annotation ids", Level.OK, "pdfAnnotation holds operationID and documentID.")
