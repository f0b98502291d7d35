"""Showing what is about to be written, and letting held jobs go."""

from collections.abc import Sequence

import msgspec

from rooqi_queue.config import Config
from rooqi_queue.core.errors import InputError, StateError
from rooqi_queue.core.messages import msg
from rooqi_queue.core.protocol import CREATE
from rooqi_queue.core.questions import Preview, Question, with_answers
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import job_records
from rooqi_queue.journal.queries import review as queries
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds
from rooqi_queue.queueing.resolve_id import find_jobs
from rooqi_queue.results.filters import check_count


def select_jobs(
    journal: Journal,
    config: Config,
    names: Sequence[int | str],
    states: Sequence[str],
    source: str | None,
    question: str | None,
) -> list[int]:
    """The jobs in these states for which all that is given holds, oldest first."""
    chosen = {job for state in states for job in job_records.jobs_in_state(journal, State(state))}
    if names:
        chosen &= {job for name in names for job in find_jobs(journal, name)}
    if question is not None:
        chosen &= set(queries.jobs_asking(journal, question))
    if source is not None:
        from rooqi_queue.sources.registry import jobs_from

        chosen &= set(jobs_from(journal, config, source, list(WAITING)))
    return sorted(chosen)


def review(
    journal: Journal,
    config: Config,
    names: Sequence[int | str],
    *,
    state: str | None,
    source: str | None,
    question: str | None,
    after: int,
    limit: int | None,
) -> list[Preview]:
    if state is not None and state not in WAITING:
        raise InputError(f"{state!r:.40} is not a waiting state. Use one of: {', '.join(WAITING)}.")
    check_count(limit)
    with journal.reading():
        jobs = select_jobs(journal, config, names, [state] if state else WAITING, source, question)
        page = [job for job in jobs if job > after][:limit]
        return [_preview(journal, parts) for parts in queries.unwritten(journal, page)]


def _preview(journal: Journal, parts: list[queries.Unwritten]) -> Preview:
    first = parts[0]
    preview = Preview(
        job=first.job,
        state=first.state,
        document=first.document,
        title=first.title,
        is_new=first.method == CREATE,
        source=first.source,
        place=first.place,
        text="".join(part.body for part in parts if part.method != CREATE),
    )
    if first.question:
        question = msgspec.json.decode(first.question, type=Question)
        title = question.note and job_records.note_title(journal, question.note)
        preview.question = with_answers(question, title, is_new=preview.is_new)
    return preview


def release(
    journal: Journal,
    config: Config,
    names: Sequence[int | str],
    *,
    source: str | None,
    question: str | None,
    everything: bool,
    same: bool,
) -> list[int]:
    if everything == bool(names or source or question):
        raise InputError("Name the jobs, a source or a kind of question, or else give --all.")
    with journal.writing():
        for name in names:
            states = job_records.states_of(journal, find_jobs(journal, name))
            if State.HELD not in states.values():
                raise StateError(
                    msg("Job {job} is not held, so nothing was released.", job=max(states))
                )
        jobs = select_jobs(journal, config, names, [State.HELD], source, question)
        if same:
            return _accept_same_notes(journal, jobs, must_all_fit=bool(names))
        return holds.release(journal, jobs + queries.held_empty_notes(journal, jobs))


def _accept_same_notes(journal: Journal, jobs: list[int], *, must_all_fit: bool) -> list[int]:
    fitting = [job for job in jobs if (asked := holds.question_of(journal, job)) and asked.note]
    if must_all_fit and (others := set(jobs) - set(fitting)):
        raise StateError(
            msg("Job {job} names no existing note, so nothing was released.", job=min(others))
        )
    from rooqi_queue.sources.sync.answers import accept_same_note

    for job in fitting:
        accept_same_note(journal, job)
    return fitting
