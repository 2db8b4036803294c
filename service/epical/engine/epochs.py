"""The core's rhythm. Within an *epoch* the model and the policy stand still, and at its end both catch up.

An epoch ends after a fixed count of events, or sooner once it has had a fixed count of replies. Both counts
grow with the stream, as one more answer then changes little. So where it ends never depends on how the events
were cut into batches. A reply has its record at once, and only the learning waits.
"""

from collections.abc import Sequence

from epical.engine.causes import Causes
from epical.engine.core import Core, Part
from epical.engine.loop import Loop
from epical.engine.periods.prover import Prover
from epical.engine.queries.cases import Stage
from epical.engine.replies import Replies
from epical.engine.report import Reporter
from epical.engine.shelf.epiphany import EpiphanyWatch
from epical.parameters import EPOCH
from oracle_adapters import Reply


class Epochs(Part):
    def __init__(self, core: Core, loop: Loop, replies: Replies, watch: EpiphanyWatch, prover: Prover):
        super().__init__(core)
        self._loop, self._replies, self._watch, self._prover = loop, replies, watch, prover
        self._causes, self._reporter, self._backlog = Causes(core), Reporter(core), core.state.backlog
        settings = core.task.learner
        self._growth = 0.0 if settings.preset or settings.passive else EPOCH.reply_share
        """The paper's learners take each answer before the next event."""
        self._generation = self._learner.generation

    @property
    def room(self) -> int:
        """How many events may come before `keep_up` is needed."""
        end = self._counts.ticked_events + self._length
        room = min(end, self._router.next_due_event() or end) - self._counts.events
        return 1 if self._learner.learns_imputed else room

    def keep_up(self) -> bool:
        """Take the simulated replies that are due. Return whether an epoch has ended."""
        has_ended, counts = self._deliver(), self._counts
        if self._is_pool:
            counts.ticked_events = counts.events
        elif counts.events >= counts.ticked_events + self._length:
            self._pass_events(counts.events - counts.ticked_events)
            return True
        return has_ended

    def take_replies(self, replies: Sequence[Reply]) -> None:
        """People answer whether or not events flow, so the last of their replies ends an epoch too."""
        for count, reply in enumerate(replies, 1):
            self._backlog.replies_since_review += 1
            if self._take(reply) or count == len(replies):
                self.end()

    def end(self, *, review_now: bool = False) -> None:
        """Something other than events has come in."""
        self._backlog.replies_since_review = max(1, self._backlog.replies_since_review)
        if not self.learn(review_now=review_now):
            self._loop.review_if_due()
        self.spend()

    def learn(self, *, review_now: bool = False) -> bool:
        """One update of the model and one of the policy, for all replies. Return whether it has reviewed."""
        counts = self._counts
        replies, counts.epoch_replies = counts.epoch_replies, 0
        self._learner.catch_up()
        self.fit_if_due()
        review_now |= self._watch.conclude()
        self._controller.update()
        self._causes.notice()
        self._generation = self._learner.generation
        if review_now:
            self._loop.review()
        if replies:
            self._core.host.on_query(counts.queries - self._router.open_count)
        return review_now

    def fit_if_due(self) -> None:
        if job := self._learner.start_fit_if_due(self._router.now):
            if self._core.host.fits_at_once:
                self._learner.finish_fit(job())
            else:
                self._publisher.effects.fit = job

    def spend(self) -> None:
        """Put the backlog's questions and a proof's, as far as the budget goes."""
        while self._loop.spend() or self._prover.advance():
            self._deliver()
        self._deliver()

    def drain(self) -> None:
        """No more events will come, so simulated replies need not wait for any."""
        while self._deliver(all_now=True) or self._counts.epoch_replies:
            self.learn()

    def finish(self) -> None:
        """At the end of a stream, settle all that can be."""
        router, backlog, learner = self._router, self._backlog, self._learner
        self._loop.repeat_expired()
        if len(router.simulated) == len(router.chain):
            self._watch.probe_if_due(at_end=True)
            self.drain()
        # While people still have queries, their replies bring the reviews on.
        while not router.backlog and backlog.finished_at != learner.version + self._counts.answers:
            backlog.finished_at = learner.version + self._counts.answers
            self._loop.review(final=True)
            while self._loop.spend():
                self.drain()
                self._loop.stand_in_for_events()
            self.drain()
        self._prover.end_input()
        while self._prover.advance():
            self.drain()

    @property
    def _length(self) -> int:
        """Events that wait for the budget get their turn only at an epoch's end, so they keep it short."""
        if self._task.budget.share is not None or self._book.stages[Stage.WAITING]:
            return EPOCH.min_events
        grown = int(EPOCH.event_share * self._counts.ticked_events)
        return min(EPOCH.max_events, max(EPOCH.min_events, grown))

    @property
    def _is_over(self) -> bool:
        """An abstention or the paper's learning from a guess changes a model at once. A drift cannot wait."""
        has_enough = self._counts.epoch_replies > self._growth * self._learner.answers_since_drift
        return has_enough or self._generation != self._learner.generation or self._causes.has_new_alarm

    def _take(self, reply: Reply) -> bool:
        """Return whether the epoch is over."""
        self._core.refuse(self._replies.take(reply))
        self._counts.epoch_replies += 1
        return self._is_over

    def _deliver(self, *, all_now: bool = False) -> bool:
        """Return whether an epoch has ended."""
        if has_ended := self._is_over:
            self.learn()
        while reply := self._router.next_own_reply(all_now=all_now):
            if self._take(reply):
                has_ended = True
                self.learn()
        return has_ended

    def _pass_events(self, events: int) -> None:
        core, counts = self._core, self._counts
        if counts.epoch_replies:
            self.learn()
        counts.ticked_events += events
        self.fit_if_due()
        self._backlog.events_since_review += events
        core.budget.pass_events(events)
        core.controller.pass_events(events)
        core.controller.update()
        self._watch.probe_if_due()
        self._loop.review_if_due()
        self.spend()
        self._reporter.sample_if_due()
