"""The facts and actions for the next request of a note that `read` or `list` was asked about."""

from typing import Final

from rooqi_queue.core.dialect import envelopes
from rooqi_queue.core.dialect.replies import Verdict
from rooqi_queue.core.model import (
    Cause,
    ReadbackReason,
    RetryState,
    Step,
    needs_listing,
)
from rooqi_queue.core.protocol import APPEND, CREATE, MAX_REQUESTS, Envelope
from rooqi_queue.core.settling.case import MAX_REFUSALS, UNLISTED_CAUSES, Case
from rooqi_queue.core.settling.readback import Presence
from rooqi_queue.core.settling.settlement import Progress
from rooqi_queue.core.states import State

_MAX_VERSIONS: Final = 6  # that one append is tried with


class LookupCase(Case):
    entry: Envelope | None = None  # what was shown of the note
    version: str | None = None
    presence = Presence.ABSENT  # of the request's text, in a read-back
    is_untouched = False  # the note holds our writes and nothing else
    has_later_writes = False  # a read-back shows writes of ours that came after it

    @property
    def is_created(self) -> bool:
        if self.method != CREATE or self.entry is None or not (self.retry.ran or self.may_be_there):
            return False
        # A caller's document ID may name a note that some other operation made.
        is_own_id = self.is_replay or not self.lead.caller_supplied
        return is_own_id or any(value == self.lead.body for _, value in envelopes.walk(self.entry))

    @property
    def is_shown(self) -> bool:
        return self.presence is Presence.UNMISTAKABLE or (
            self.presence is Presence.IN_PLACE and self.retry.unanswered
        )

    @property
    def has_moved_on(self) -> bool:
        is_free = not self.lead.is_pinned and len(self.retry.tried) < _MAX_VERSIONS
        return is_free and self.version not in (None, self.retry.version)

    @property
    def is_surely_unreadable(self) -> bool:
        if self.verdict is Verdict.REFUSED or self.document.uuid in envelopes.uuids_in(self.entry):
            return True
        if self.verdict is not Verdict.DOUBTED:  # the bridge crashed
            return self.retry.doubts + 1 >= MAX_REFUSALS
        is_expected = self.method == CREATE or self.retry.cause in UNLISTED_CAUSES
        return is_expected and self.settlement.is_attended

    @property
    def is_back(self) -> bool:
        is_missed = self.lead.state == State.BLOCKED and self.retry.cause in UNLISTED_CAUSES
        return is_missed and self.entry is not None

    @property
    def is_sought(self) -> bool:
        """Whether it is a replay's, whose note no `list` has shown."""
        return needs_listing(self.lead, self.document)

    @property
    def may_be_deleted(self) -> bool:
        """A replay's absent text, unless the library is just an older one, or `recreate` asked."""
        # Only a counter proves that nothing was deleted: a hash of the text goes back with it.
        is_unedited = self.profile.counts_up and self.version == self.lead.pinned
        is_older = is_unedited or self.profile.remembers(self.lead.position)
        return self.is_replay and not (is_older or self.document.has(ReadbackReason.RECREATED))

    @property
    def is_next_window(self) -> bool:
        return self.settlement.batch == self.retry.last_batch + 1

    @property
    def is_refused_alike(self) -> bool:
        is_plain = self.method == CREATE and self.retry.refusals > 0 and not self.may_be_there
        return is_plain and any(
            change.state is State.BLOCKED
            and change.retry_state
            and (change.retry_state.code, change.request.lead.method) == (self.retry.code, CREATE)
            for change in self.settlement.changes
        )

    def take_version(self) -> None:
        if self.is_untouched and not (self.is_replay or self.document.readback_reasons):
            self.profile.observe_misfit()
        retry = self.retry
        retry.version, retry.refusals, retry.doubts, retry.cause = self.version, 0, 0, None
        if not retry.failed_batches or not self.profile.echoes_ids:
            retry.max_batch_size = MAX_REQUESTS
        self.settlement.achieve(Progress.MADE)
        self.then(Step.SEND)

    def unexplained(self) -> None:
        """The note is as the append expected, so RooQi refuses it for another reason."""
        is_spent = len(self.retry.tried) > 1 and self.retry.version == self.version
        is_last = self.retry.refusals >= MAX_REFUSALS
        self.retry.cause, self.retry.doubts = Cause.ID_SPENT if is_spent and is_last else None, 0
        self.not_found()

    def go_ahead(self) -> None:
        """It has never run, and only waited for this look-up."""
        retry_state = RetryState(known_absent=True) if self.retry.known_absent else None
        self.settlement.change(self.request, State.PENDING, retry_state)

    def already_there(self) -> None:
        if self.is_replay and self.retry.refusals and not self.profile.refuses_repeats:
            self.profile.observe_forgotten(self.lead.position)
        self.finish()

    def send_absent(self) -> None:
        self.retry = RetryState(ran=self.retry.ran, known_absent=True)
        self.then(Step.SEND)

    def unblock(self) -> None:
        self.retry.refusals, self.retry.doubts, self.retry.cause = 0, 0, None
        self.settlement.achieve(Progress.SOME)
        self.then(Step.READ)

    def confirmed(self) -> None:
        """The note is new, and holds nothing that we do not know."""
        self.settlement.mark(self.document, off=self.document.readback_reasons)
        self.finish()

    def create_anew(self) -> None:
        self.settlement.mark(self.document, on=ReadbackReason.UNLISTED)

    def unconfirmed(self) -> None:
        self.settlement.mark(self.document, off=ReadbackReason.UNLISTED)
        if self.is_replay:
            self.block(Cause.HOLLOW)
        else:
            self.finish()

    def was_refused(self) -> None:
        """The person is approving, so the window before this one was no denial."""
        self.retry.max_batch_size = 1  # without IDs, its refusal spoils any batch
        self.settlement.is_attended = True
        self.settlement.achieve(Progress.SOME)
        if self.method == APPEND and self.entry is None:
            self.retry.cause = self.unlisted_cause
        if self.method == CREATE:  # this `list` was its search
            self.count_refusal()
            self.send_again_or_block()
        else:
            self.refused(search=self.method == APPEND or self.may_be_there)

    def doubt_read(self) -> None:
        self.retry.doubts += 1
        self.retry.last_batch = self.settlement.batch
        self.retry.code = self.retry.code or self.settlement.code
        self.settlement.achieve(Progress.SOME)
        self.then(Step.CHECK_READ if self.settlement.verdict is Verdict.DOUBTED else Step.READ)

    def read_refused(self) -> None:
        if self.settlement.verdict is Verdict.DOUBTED:
            self.settlement.verdict = Verdict.REFUSED
        is_refusal = self.settlement.verdict is Verdict.REFUSED
        self.unreadable(self.unlisted_cause if is_refusal else Cause.UNREADABLE)

    def read_again(self) -> None:
        self.retry.doubts *= self.is_next_window  # otherwise that `read` was denied
        self.settlement.achieve(Progress.SOME)
        self.then(Step.READ)
