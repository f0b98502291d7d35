"""The commands that `rooqi` does not have: looking at the library, and acting as its user."""

import json
import sys
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from textwrap import fill, indent

from .library import Library
from .records import Json
from .settings import Faults, Switches
from .terminal import describe, printable


def run_command(parser: ArgumentParser, args: Sequence[str], library: Library) -> int:
    """Each command is a function, and its arguments have the names of its parameters."""
    commands = parser.add_subparsers(dest="command", required=True)

    def add(name: str, run: Callable[..., str | int | None], *arguments: str) -> ArgumentParser:
        command = commands.add_parser(name)
        command.set_defaults(run=run)
        for argument in arguments:
            command.add_argument(argument, metavar=argument.removeprefix("note_"))
        return command

    for name in ("notes", "pdfs", "annotations", "writes", "calls", "log"):
        listing = add(name, partial(_print_listing, name, library))
        listing.add_argument("--json", dest="as_json", action="store_true")
    add("show", partial(_show, library), "note_id")
    add("export", partial(_export, library), "directory")
    add("windows", library.windows)
    add("switches", _explain_settings)
    add("type", library.type_in, "note_id", "text")
    add("rewrite", library.set_text, "note_id", "text")
    add("rename", library.rename, "note_id", "title")
    add("delete", library.delete_note, "note_id")
    add("pick", library.pick, "note_id")
    add("unpick", partial(library.pick, picked=False), "note_id")
    add("forget-ids", library.forget_ids).add_argument("--keep-annotations", action="store_true")
    note, pdf = add("add-note", library.add_note, "title"), add("add-pdf", library.add_pdf, "title")
    note.add_argument("--id", dest="note_id")
    note.add_argument("--text", default="")
    pdf.add_argument("--id", dest="pdf_id")
    pdf.add_argument("--pages", type=int, default=30)

    options = vars(parser.parse_args(args))
    del options["command"]
    try:
        if (result := options.pop("run")(**options)) is not None:
            print(result)
    except ValueError as error:
        parser.error(str(error))
    return 0


def _print_listing(name: str, library: Library, as_json: bool) -> None:
    rows = list(_listing(name, library))
    if as_json:
        print(json.dumps([data for data, _ in rows], indent=2))
    else:
        sys.stdout.writelines(f"{line}\n" for _, line in rows)


def _listing(name: str, library: Library) -> Iterator[tuple[Json, str]]:
    """Each row as data and as a line for people."""
    match name:
        case "notes":
            for note in library.notes():
                size = len(note.text.encode())
                yield note._asdict(), f"{note.id} {size:8} B {printable(note.title)}"
        case "pdfs":
            for pdf in library.pdfs():
                line = f"{pdf.id} surface {pdf.surface_id} {pdf.pages} pages {printable(pdf.title)}"
                yield pdf._asdict() | {"surface_id": pdf.surface_id}, line
        case "calls":
            for call in library.tool_calls():
                remark = " (look-alike)" if call.look_alike else ""
                yield call._asdict(), f"{call.process} {printable(call.tool)}{remark}"
        case "writes" | "annotations":
            for write in library.writes() if name == "writes" else library.annotations():
                key = "pdfAnnotation" if write.method == "annotatePDF" else "mutation"
                line = describe({"method": write.method, key: write.fields})
                yield write._asdict(), f"{write.operation_id} {line}"
        case "log":
            yield from _log(library)


def _log(library: Library) -> Iterator[tuple[Json, str]]:
    received = defaultdict(list)
    with library.transaction():
        processes = library.processes()
        for number, request, outcome in library.requests():
            received[number].append((request, outcome))
    for process in processes:
        ending = "no exit" if process.exit_code is None else f"exit {process.exit_code}"
        command, window = printable(" ".join(process.args)), process.window or "no window"
        lines, requests = f"{process.number} {command}: {window}, {ending}", []
        for request, outcome in received[process.number]:
            requests.append({"request": request, "outcome": outcome})
            lines += f"\n    {outcome or 'not run'}: {describe(request)}"
        stdin = process.stdin.decode(errors="replace")
        yield process._asdict() | {"stdin": stdin, "requests": requests}, lines


def _show(library: Library, note_id: str) -> None:
    text = library.text(note_id)
    if sys.stdout.isatty():
        text = "\n".join(map(printable, text.split("\n"))) + "\n"
    sys.stdout.buffer.write(text.encode())


def _export(library: Library, directory: str) -> None:
    Path(directory).mkdir(parents=True, exist_ok=True)
    for note in library.notes():
        path = Path(directory, f"{note.id}.txt")
        path.write_bytes(note.text.encode())
        print(f"{path} {printable(note.title)}")


def _explain_settings() -> None:
    for setting in fields(Switches) + fields(Faults):
        values = setting.metadata.get("values", [setting.default])
        print(f"{setting.name}={'|'.join(map(json.dumps, values))}".replace('"', ""))
        print(indent(fill(setting.metadata["meaning"], 76), "    "))
