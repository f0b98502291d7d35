"""`review` and `release`."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Final

from click import argument, command, option

from rooqi_queue.cli.options import flag, json_option, several
from rooqi_queue.cli.render import whereabouts
from rooqi_queue.cli.session import session
from rooqi_queue.cli.terminal import Lines, counted, harmless, one_line, report
from rooqi_queue.core.questions import OpenQuestion, Preview

_COMMANDS: Final = {"release": "release {}", "same": "release --same {}", "cancel": "cancel {}"}
_SCREENFUL: Final = 100  # lines

selection_options = several(
    argument("jobs", nargs=-1, help="Jobs, by number or key."),
    option("--source", help="Those of a source, folder or URL."),
    option("--question", metavar="KIND", help="Those that ask this question."),
)


def _heading(preview: Preview) -> str:
    action = "New note" if preview.is_new else "Append to"
    title = one_line(preview.title) or preview.document
    job = f"job {preview.job}, " if preview.job else ""
    source = whereabouts(preview.source, preview.place)
    return f"{action} “{title}” ({job}{preview.state}){source and f', from {source}'}"


def _quoted(text: str, indent: str = "") -> Lines:
    """The bar keeps a note's own lines from passing for ours."""
    return (f"{indent}│ {line}" for line in text.removesuffix("\n").split("\n") if text)


def _question_lines(question: OpenQuestion, job: int | None) -> Lines:
    yield f"Question: {question.seen}"
    for answer in question.answers:
        yield f"  `rooqi-queue {_COMMANDS[answer.action].format(job or 'JOB')}`: {answer.effect}"
        yield from _quoted(answer.text or "", "    ")


def _summary(previews: Sequence[Preview]) -> Lines:
    new = sum(preview.is_new for preview in previews)
    held = sum(preview.state == "held" for preview in previews)
    notes, appends = counted(new, "new note"), counted(len(previews) - new, "append")
    yield f"{notes} and {appends}" + (f"; {held:,} held until you release them." if held else ".")
    alike = defaultdict(list)
    for preview in previews:
        if preview.question:
            alike[preview.question.kind].append(preview.question)
    for kind, questions in alike.items():
        if len(questions) > 1:
            yield f"{len(questions):,} ask alike questions, such as: {questions[0].seen}"
            ways = (
                _COMMANDS[way.action].format(f"--question {kind}") for way in questions[0].answers
            )
            yield f"  One answer does for all: {', or '.join(f'`{way}`' for way in ways)}."


def _lines(previews: Sequence[Preview], *, brief: bool) -> Lines:
    yield from _summary(previews)
    for preview in sorted(previews, key=lambda each: (not each.question, each.state != "held")):
        if brief:
            yield _heading(preview) + (
                f"; asks: {preview.question.kind}" if preview.question else ""
            )
            continue
        yield ""
        yield _heading(preview)
        if preview.question:
            yield from _question_lines(preview.question, preview.job)
            yield "Its text:"
        yield from _quoted(preview.text)


def show_previews(previews: Sequence[Preview], *, brief: bool = False) -> None:
    """A summary, then questions, then the rest. At a terminal, a long list goes to the pager."""
    text = harmless("\n".join(_lines(previews, brief=brief)))
    if sys.stdout.isatty() and text.count("\n") > _SCREENFUL:
        import pydoc

        pydoc.pager(text + "\n")
    else:
        print(text)


def held_lines(jobs: Mapping[str, int]) -> Lines:
    if held := jobs["held"]:
        asking = sum(session().queue.questions().values())
        questions = f", {asking:,} with a question" if asking else ""
        subject = f"{counted(held, 'job')} {'is' if held == 1 else 'are'}"
        yield f"{subject} held{questions}. Run `rooqi-queue review`."


@command()
@selection_options
@option("--state", help="Only held, pending, uncertain or blocked.")
@flag("--brief", help="One line for each, without text.")
@json_option
def review_command(jobs: tuple[str, ...], brief: bool, **selection: Any) -> None:
    """Show the exact text of what is held or waiting.

    Jobs with a question come first, each with what its answers will write.
    """
    previews = session().queue.review(*jobs, **selection)
    if previews and not session().wants_json:
        show_previews(previews, brief=brief)
    else:
        is_narrowed = jobs or any(selection.values())
        none = "No such job is held or waiting." if is_narrowed else "Nothing is held or waiting."
        report(previews, none)


@command()
@selection_options
@flag("--all", "everything", help="Every held job.")
@flag("--same", help="It is the existing note that its question names.")
@json_option
def release_command(jobs: tuple[str, ...], same: bool, **selection: Any) -> None:
    """Let held jobs go, as `review` shows them."""
    if released := session().queue.release(*jobs, same=same, **selection):
        count = counted(len(released), "job")
        done = f"Matched {count} to existing notes." if same else f"Released {count}."
        report(released, f"{done} `rooqi-queue drain` sends what waits.")
    else:
        report(released, "No such job is held. `rooqi-queue review` shows those that are.")
