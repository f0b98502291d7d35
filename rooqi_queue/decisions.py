"""A person's `retry`, `cancel` and `resolve`: which jobs they mean, and when they are refused.

Each takes several names, and changes all of those jobs or none.
"""

from collections.abc import Sequence
from itertools import takewhile

from rooqi_queue.config import Config
from rooqi_queue.core.errors import InputError, OutOfOrderError, StateError
from rooqi_queue.core.messages import Message, msg
from rooqi_queue.core.protocol import WRITES
from rooqi_queue.core.states import WAITING, State
from rooqi_queue.journal.queries import source_jobs, sync_items
from rooqi_queue.journal.queries.job_records import jobs_in_state, states_of
from rooqi_queue.journal.queries.operations import (
    creation_of,
    first_unsettled,
    is_key_freed,
    is_orphan,
    item_of,
    operations_of,
    overtaken_by,
)
from rooqi_queue.journal.queries.review import jobs_asking
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds
from rooqi_queue.queueing import steering
from rooqi_queue.queueing.resolve_id import find_jobs
from rooqi_queue.results.jobs import Cancelled

Names = Sequence[int | str]


def retry(journal: Journal, names: Names, *, out_of_order: bool) -> list[int]:
    with journal.writing():
        if not names:
            return steering.retry(journal, jobs_in_state(journal, State.BLOCKED))
        chosen = sorted({job for name in names for job in _to_retry(journal, name)})
        freed = set(steering.retry(journal, chosen))
        for job in chosen:
            if job not in freed:
                freed.update(revive(journal, job, out_of_order=out_of_order))
        return sorted(freed)


def rescan_freed(journal: Journal, config: Config, freed: list[int]) -> list[int]:
    """Scan the sources of freed jobs whose items have changed, so that no old text is sent."""
    with journal.reading():
        keys = source_jobs.keys_behind(journal, freed)
    if keys:
        from rooqi_queue.sources.ingest import scan_sources_of

        scan_sources_of(journal, config, keys)
    return freed


def _to_retry(journal: Journal, name: int | str) -> list[int]:
    """Of a whole note, its blocked jobs or else those cancelled since anything else was queued."""
    states = states_of(journal, find_jobs(journal, name))
    blocked = [job for job, state in states.items() if state == State.BLOCKED]
    cancelled = takewhile(lambda job: states[job] == State.CANCELLED, reversed(states))
    if found := blocked or list(cancelled):
        return found
    job = max(states)
    raise StateError(
        msg("Job {job} is {state}, so there is nothing to retry.", job=job, state=states[job])
    )


def revive(journal: Journal, job: int, *, out_of_order: bool) -> list[int]:
    revived = steering.revive(journal, job)
    for other in sorted(revived, key=lambda other: other != job):
        if obstacle := _obstacle(journal, other):
            raise StateError(obstacle)
    if not out_of_order and (later := overtaken_by(journal, job)):
        raise OutOfOrderError(
            msg(
                "Job {later} has been sent to that note since, so the text of job {job} would "
                "land after it, out of order. Nothing was changed. To send it anyway, run "
                "`rooqi-queue retry {job} --out-of-order`.",
                job=job,
                later=later,
            )
        )
    # Cancelling a job was no answer to its question.
    holds.hold(journal, [other for other in revived if holds.question_of(journal, other)])
    return revived


def _obstacle(journal: Journal, job: int) -> Message | None:
    """Why a cancelled job cannot come back."""
    first = operations_of(journal, job)[0]
    create = creation_of(journal, first.document_id)
    if item_of(journal, job) is not None and sync_items.step_of(journal, job) is None:
        return msg("A later job from its source has taken the place of job {job}.", job=job)
    if first.replay_of:
        return msg(
            "Job {job} was a replay. Run `rooqi-queue replay {job}` to queue it anew.", job=job
        )
    if is_key_freed(journal, job):
        return msg("A later job has taken the key of job {job}, and its place.", job=job)
    if is_orphan(journal, first):
        return msg(
            "Job {creator} has queued the note of job {job} anew. Add the text again.",
            job=job,
            creator=create.job_id,
        )
    if create and create.state == State.CANCELLED:
        return msg(
            "Job {job} needs the note of job {creator}, which was cancelled. "
            "Run `rooqi-queue retry {creator} {job}`.",
            job=job,
            creator=create.job_id,
        )
    return None


def cancel(
    journal: Journal, names: Names, question: str | None, *, dry_run: bool
) -> list[Cancelled]:
    if bool(names) == (question is not None):
        raise InputError("Name the jobs to cancel, or else a kind of question.")
    with journal.rehearsing() if dry_run else journal.writing():
        chosen = [job for name in names for job in _to_cancel(journal, name)]
        cancelled = steering.cancel(journal, chosen or jobs_asking(journal, question or ""))
    return cancelled  # noqa: RET504 - a rehearsal ends by an exception, which would drop a return


def _to_cancel(journal: Journal, name: int | str) -> list[int]:
    states = states_of(journal, find_jobs(journal, name))
    if waiting := [job for job, state in states.items() if state in WAITING]:
        return waiting
    job = max(states)
    raise StateError(
        msg("Job {job} is already done. What was written cannot be undone.", job=job)
        if states[job] == State.DONE
        else msg("Job {job} is already cancelled.", job=job)
    )


def resolve(journal: Journal, name: int | str, *, present: bool, seen: str | None) -> list[int]:
    """A person's word holds only for the write that they looked for, which `seen` names."""
    with journal.writing():
        jobs = find_jobs(journal, name)
        write = next(filter(None, (first_unsettled(journal, job) for job in jobs)), None)
        if write is None or write.method not in WRITES:
            raise StateError(
                msg("Job {job} has no blocked or uncertain write to resolve.", job=jobs[-1])
            )
        if seen is not None and not (
            seen and (write.merged_as or write.uuid).startswith(seen.upper())
        ):
            raise StateError(
                msg(
                    "Job {job} has moved on since you looked. Nothing was changed. "
                    "`rooqi-queue show {job}` shows the write that is in doubt now.",
                    job=write.job_id,
                )
            )
        return steering.resolve(journal, write, present=present)
