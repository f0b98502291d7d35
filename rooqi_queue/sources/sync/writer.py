"""Queuing the job for each arrival, together with what sync remembers of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from hashlib import blake2b
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from rooqi_queue.config.sources import SourceSettings
from rooqi_queue.core.jobs import Append, Note, Origin, Provenance
from rooqi_queue.core.messages import msg
from rooqi_queue.core.questions import Question
from rooqi_queue.core.states import State
from rooqi_queue.journal.queries import sync_items
from rooqi_queue.journal.queries.recorded import is_given_up
from rooqi_queue.journal.queries.sync_items import Record, SyncStep
from rooqi_queue.journal.store import Journal
from rooqi_queue.journal.writes import holds, sync
from rooqi_queue.queueing.intake import Intake
from rooqi_queue.results.jobs import Receipt
from rooqi_queue.results.sources import IngestReport
from rooqi_queue.sources.places import Places
from rooqi_queue.sources.sync import format_0001, questions
from rooqi_queue.sources.sync.arrivals import Arrival
from rooqi_queue.sources.sync.collecting import attached_note, running_key
from rooqi_queue.sources.sync.evidence import shown_name
from rooqi_queue.sources.sync.identity import Match
from rooqi_queue.sources.sync.memory import History, encode
from rooqi_queue.sources.sync.updates import Write, write_changes, write_whole
from rooqi_queue.sources.sync.versions import Synced
from rooqi_queue.sources.titles import choose_title


class Hold(Struct, frozen=True):
    """Why a job waits for a person, if it does."""

    by_choice: bool
    question: Question | None = None
    rival: int | None = None  # the item that the question names


class Writer:
    """`origin` is what the jobs call their source. No other may add items while it exists."""

    def __init__(
        self,
        journal: Journal,
        provenance: Provenance,
        source: SourceSettings,
        origin: str,
        report: IngestReport,
    ) -> None:
        self._journal, self._provenance, self._source = journal, provenance, source
        self._origin, self._report = origin, report
        self._new_records: list[tuple[Record, bytes | None]] = []
        self._new_steps: list[SyncStep] = []
        self._new_questions: list[tuple[int, Question]] = []
        self._unflushed: set[int] = set()
        with journal.reading():  # of any source, before this scan, which meets each key only once
            self.last_known_item = self._last_item = sync_items.last_item(journal)
        self._job_options = source.job_options
        self.written = 0  # items that got a job

    @contextmanager
    def committing(self) -> Iterator[None]:
        with self._journal.writing():
            self._intake = Intake(self._journal, self._provenance)
            self._running_note = ""
            yield
            self._flush()

    def _flush(self) -> None:
        self._intake.close()
        sync.add_records(self._journal, self._new_records)
        sync.put_steps(self._journal, self._new_steps)
        for job, question in self._new_questions:
            holds.ask(self._journal, job, question)
        self._new_records, self._new_steps, self._new_questions = [], [], []
        self._unflushed = set()

    def history(self, record: Record) -> History:
        if record.owner in self._unflushed:
            self._flush()
        return History(self._journal, record.owner)

    @property
    def is_collecting_stopped(self) -> bool:
        """Whether a person has stopped the syncing of the note that collects items now."""
        return bool(self._source.collect) and is_given_up(self._journal, self._running())

    def add(self, new: Arrival, rival: Match | None = None) -> Record:
        """A new note. It is held if it may be the note of its `rival`."""
        hold = self._hold(new, rival, by_choice=self._source.hold)
        if new.item.is_conflict_copy and not hold.question:
            seen = msg("“{new}” is a conflict copy of a note that is gone.", new=new.item.place)
            hold = Hold(hold.by_choice, Question("conflict", seen))
        record = self._new_record(new)
        after = self._enqueue(new, record, None, self._whole(new, record.id_seed), hold)
        self._new_records.append((record, encode(after)))
        self._report.new += 1
        return record

    def add_copy(self, new: Arrival, original: Record) -> None:
        """It shares the note of the original, and adds only what that note lacks."""
        record = self._new_record(new)
        record.original_id = original.owner
        self._new_records.append((record, None))
        if new.digest == original.digest and not original.is_behind:
            self._report.copies += 1
        else:
            self._flush()
            record.digest, record.stamp = original.digest, original.stamp
            self.update(new, record)

    def update(self, new: Arrival, record: Record) -> None:
        history = self.history(record)
        is_same = new.digest == record.digest or format_0001.has_same_content(
            record.stamp, new.item
        )
        is_behind = False
        if is_same and history.is_of_0001:
            self._carry_over(new, history)
            change = "unchanged"
        elif history.is_kept_out:
            is_behind = bool(record.is_behind or not is_same)
            change = "kept_out" if is_behind else "unchanged"
        else:
            change = self._write(new, record, history, is_same=is_same and not record.is_behind)
        setattr(self._report, change, getattr(self._report, change) + 1)
        if not (is_behind and history.is_of_0001):  # its digest and stamp stand for what is synced
            record.title, record.digest, record.traits = new.title, new.digest, new.stored_traits
            record.stamp = new.stamp
        if is_behind:
            record.fall_behind()
        else:
            record.is_behind = 0
        record.deleted_at = None
        sync.save_record(self._journal, record)

    def withdraw(self, record: Record) -> None:
        """Take back all that has not been sent of an item."""
        history = self.history(record)
        if steps := history.replaceable_steps():
            self._flush()
            history.withdraw(steps)

    def day(self, new: Arrival) -> str:
        changed_at = new.file.stat.st_mtime if new.file else self._journal.now()
        return f"{self._local(changed_at):%Y-%m-%d}"

    def _write(self, new: Arrival, record: Record, history: History, *, is_same: bool) -> str:
        """Queue what the note lacks, in place of any job that waits. Returns what to count."""
        steps, hold = history.replaceable_steps(), Hold(self._source.hold)
        if is_same and not self._is_outdated(new, record, steps):
            return "unchanged"
        if steps:
            hold = self._inherited_hold(new, history, steps)
            self._flush()
            history = history.withdraw(steps)
        if (before := history.synced) is None:
            write = self._whole(new, sync_items.record_of(self._journal, record.owner).id_seed)
        else:
            is_own = (before.writer or record.owner) == record.id
            write = write_changes(history, new, self._source, self.day(new), is_own=is_own)
            hold = replace(
                hold, question=questions.about_cancelled(history, write) or hold.question
            )
        after = write.after
        if write.text or write.is_whole:
            sync.drop_steps(self._journal, history.jobs_in(State.DONE))
            after = self._enqueue(new, record, before, write, hold)
        history.save(replace(after, writer=record.original_id and record.id))
        return "replaced" if steps else write.change

    def _whole(self, new: Arrival, id_seed: bytes) -> Write:
        return write_whole(id_seed, new.item, new.version, collects=bool(self._source.collect))

    def _is_outdated(self, new: Arrival, record: Record, steps: list[SyncStep]) -> bool:
        """Whether the job that waits for this very text has an old title or an old doubt."""
        question = holds.question_of(self._journal, steps[0].job_id) if steps else None
        if question and question.kind in ("encoding", "date") and not new.item.doubt:
            return True
        return bool(steps) and steps[-1].before == b"" and new.title != record.title

    def _inherited_hold(self, new: Arrival, history: History, steps: list[SyncStep]) -> Hold:
        """A hold, or a question that has not been answered, passes to the job that replaces."""
        held, first = history.jobs_in(State.HELD), steps[-1]
        is_chosen = any(step.is_held_by_choice and step.job_id in held for step in steps)
        hold = Hold(self._source.hold or is_chosen)
        if (asked := holds.question_of(self._journal, first.job_id)) is None:
            return hold
        if first.rival_id:
            rival = sync_items.record_of(self._journal, first.rival_id)
            if asked.kind != "copy" or (new.digest, new.title) == (rival.digest, rival.title):
                return self._hold(new, Match(rival, asked.kind), by_choice=hold.by_choice)
        elif asked.kind in ("conflict", "restored", "saved"):  # no scan would ask these again
            return Hold(hold.by_choice, Question(asked.kind, asked.seen))
        return hold

    def _hold(self, new: Arrival, rival: Match | None, *, by_choice: bool) -> Hold:
        if not (rival and rival.question):
            return Hold(by_choice)
        history, name = self.history(rival.record), shown_name(self._journal, rival.record)
        asked = questions.about_rival(
            rival.question, new, history, name, self._source, self.day(new)
        )
        return Hold(by_choice, asked, rival.record.id)

    def _carry_over(self, new: Arrival, history: History) -> None:
        """Remember an unchanged item of format 0001 as it reads today."""
        old = history.synced
        assert old is not None
        is_exact = old.whole.rest_of(new.item.text) == ""
        synced = replace(
            new.version.synced(old.chain, old.document),
            in_step=old.in_step and is_exact,
            is_collected=old.is_collected,
            outline=None if history.text == new.version.text else new.version.markdown.outline(),
        )
        history.save(synced)

    def _new_record(self, new: Arrival) -> Record:
        # An item that was renamed keeps its id_seed, so the next one at that key needs another.
        for generation in count():
            id_seed = blake2b(b"%b%d" % (new.key, generation), digest_size=16).digest()
            if not (self.last_known_item and sync_items.has_id_seed(self._journal, id_seed)):
                break
        item = self._last_item = self._last_item + 1
        self._unflushed.add(item)
        return Record(
            item, new.key, id_seed, new.stamp, None, new.title, new.digest, new.stored_traits
        )

    def _enqueue(
        self, new: Arrival, record: Record, before: Synced | None, write: Write, hold: Hold
    ) -> Synced:
        question, after = questions.with_doubt(hold.question, new.item.doubt), write.after
        is_held = hold.by_choice or question is not None
        identity = f"sync {(before.chain if before else record.id_seed).hex()}"
        origin = Origin(self._origin, new.place, identity, record.owner)
        job: Note | Append
        if write.is_whole and not after.is_collected:
            job = Note(new.item.title, write.text, hold=is_held, **self._job_options)
        else:
            document = self._running() if after.is_collected else after.document
            job = Append(document, write.text, hold=is_held, **self._job_options)
        receipt = self._intake.add(job, origin)
        undo = encode(before) if before else b""
        step = SyncStep(
            receipt.id, record.owner, undo, int(write.is_whole), int(hold.by_choice), hold.rival
        )
        self._new_steps.append(step)
        self._unflushed.add(record.owner)
        if question:
            self._new_questions.append((receipt.id, question))
            self._report.questions += 1
        self._count(receipt)
        self.written += 1
        self._report.attachments += new.item.attachments if write.is_whole else 0
        return replace(after, document=receipt.document)

    def _running(self) -> str:
        """The UUID of the note that collects items now, which is queued on first use."""
        if self._running_note:
            return self._running_note
        journal, source = self._journal, self._source
        title = choose_title(self._local(journal.now()).strftime(source.collect or ""))
        self._running_note = attached_note(journal, title) or ""
        if not self._running_note:
            key = running_key(journal, Places(journal.namespace).part(title))
            note = Note(title, key=key, hold=source.hold, **self._job_options)
            receipt = self._intake.add(note, Origin(self._origin))
            self._count(receipt)
            self._running_note = receipt.document
        return self._running_note

    def _count(self, receipt: Receipt) -> None:
        if receipt.new:
            self._report.jobs += 1
            self._report.held += receipt.state == State.HELD
            self._report.requests += receipt.requests

    def _local(self, at: float) -> datetime:
        if self._source.timezone is None:
            return datetime.fromtimestamp(at).astimezone()
        from rooqi_queue.core.schedule import parse_zone

        return datetime.fromtimestamp(at, parse_zone(self._source.timezone))
