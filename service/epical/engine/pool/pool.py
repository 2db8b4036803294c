"""The life of a pool. Each call of `advance` does a small part of it, so that answers never wait long.

It goes from learning to proving, and back if the model has come to know much better. Then it publishes, and
is closed. If the budget or the oracle gives out first, it publishes guesses and is paused until the next run.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from epical.control.audits import Account
from epical.control.proof import risk_of
from epical.engine.core import Core, Part
from epical.engine.messages import CurrentRecord, LabelRecord
from epical.engine.moves import Moves
from epical.engine.period_calendar import Calendar
from epical.engine.pool.extension import ProofExtension
from epical.engine.pool.publication import Publication
from epical.engine.pool.questions import Questions
from epical.engine.pool.strategy import Strategy, Turn
from epical.engine.pool.survey import Doubt, Place, Survey
from epical.engine.pool.surveyor import Surveyor
from epical.engine.pool_progress import Reserve
from epical.engine.pool_rows import PoolRows, in_batches
from epical.engine.queries.cases import Case, Stage
from epical.engine.queries.router import KINDS_OF_PEOPLE
from epical.engine.rules import round_size
from epical.engine.status import Obstacle, Proof, Verdict
from epical.events.event import Event
from epical.parameters import GUARD, POOL
from epical.state.codec import Changes
from epical.state.parts import PartStore


class Pool(Part):
    def __init__(self, core: Core, moves: Moves, rows: PoolRows):
        super().__init__(core)
        self.rows, self._moves, progress = rows, moves, self._progress
        self._store, self._seed = PartStore("pool", core.stored), progress.random.seed
        survey = Survey.load(
            self._seed, self._coding, self._store.parts if progress.phase != "closed" else {}
        )
        self._surveyor = surveyor = Surveyor(core, survey, rows)
        self.questions = Questions(core, moves, surveyor, rows)
        self._strategy = Strategy(core, surveyor, self.questions)
        self._publication = Publication(core, moves, surveyor, rows)
        self._extension = ProofExtension(core, moves)
        core.state.backlog.ranking, core.state.backlog.cleared = [], []
        self._silence_began, self._waiting_seen = self._replies_of_reference(), (0, 0, 0)
        self._awaits_vectors = False
        self._has_new_scores = False
        """They may allow a freeze, which must not wait until more answers have outdated them."""
        self._first_serial = core.counts.serial
        """Queries that expired in an earlier run are given another chance."""
        if progress.phase == "paused":
            progress.phase, progress.obstacle = "proving" if progress.is_frozen else "learning", None

    def advance(self) -> bool:
        """Return whether there may be more to do at once."""
        progress, surveyor = self._progress, self._surveyor
        if progress.phase in ("closed", "learning"):
            self._take_back()
        if progress.has_new_rows and progress.phase != "publishing":
            self._open()
        if progress.phase in ("closed", "paused"):
            return progress.phase == "closed" and self._extension.advance()
        has_asked = False
        if progress.phase != "publishing":
            surveyor.follow_model()
            has_asked = not self._is_ahead_of_model() and self._decide()
        if surveyor.is_scoring:
            self._awaits_vectors = not self._core.host.attempt(surveyor.score_due)
            self._has_new_scores = not surveyor.is_scoring
            return True
        if progress.phase == "publishing":
            if not self._publication.publish_some():
                self._close()
            return True
        return has_asked or not (self._router.open_count or self._learner.is_fitting)

    def put_back(self, rows: Sequence[tuple[Event, CurrentRecord]]) -> None:
        """A second pass has made them unsettled again."""
        self.rows.put_back(rows)
        self._progress.has_new_rows = True

    def renew(self) -> None:
        """Every row is back, so the next proof replaces all others. Those also covered the believed votes."""
        for case in self._book.of_entries(self._log.believed()):
            if case.current and (answer := case.answer) and not case.open_query:
                record = CurrentRecord(answer.label, "queried", case.revision, None, 0, answer.oracle, None)
                if answer.oracle in self._votes.voters:  # a former reference's answer is more than a vote
                    self._moves.retract(case)
                    self._moves.set_aside(case)
                self.rows.put_back([(case.event, record)])
        self._progress.is_renewal = self._progress.has_new_rows = True

    def copies(self, case: Case) -> int:
        """The rows with its content."""
        return self._surveyor.survey.copies_of(case.digest)

    def held_rows(self) -> int:
        """Those that nobody is asked about for being like shelved ones, and that have no record yet."""
        survey = self._surveyor.survey
        is_held = (survey.places == Place.REST) & (survey.is_held | (survey.doubts == Doubt.UNDECIDED))
        return int(survey.copies[is_held].sum())

    def changes(self) -> Changes:
        """The empty part stays when the pool is closed, and tells that the state has held one."""
        return self._store.changes({**self._surveyor.survey.parts(), "used": b""})

    def unsettled_records(self) -> Iterator[LabelRecord]:
        return self._publication.guesses()

    def _open(self) -> None:
        """A row whose content has been put to the reference, under any id, gets the same reply."""
        progress, stages = self._progress, self._book.stages
        self._take_over_periods()
        if progress.has_stale_digests:
            for events in in_batches(self.rows):
                self.rows.put([event._replace(digest=self._reader.digest(event)) for event in events])
        self._surveyor.open(self._seed)
        survey, answered = self._surveyor.survey, self._book.of_entries(self._log.in_force())
        asked = [
            case.digest
            for case in chain(stages[Stage.ASKED].values(), stages[Stage.SHELVED].values(), answered)
            if case.current and (case.open_query or not case.answer or case.answer.trusted)
        ]
        survey.places[:] = np.where(np.isin(survey.keys, survey.keys_of(asked)), Place.ASKED, Place.REST)
        progress.has_new_rows = progress.has_stale_digests = False
        progress.obstacle, progress.guessed_replies = None, -1
        progress.rows = progress.unsettled = int(survey.copies.sum())
        self._thaw()

    def _take_over_periods(self) -> None:
        """What the proofs of an earlier stream have shown stays, as if it had been a pool."""
        evidence, calendar = self._evidence, Calendar(self._core)
        self._controller.count_imputed()
        if self._periods.closed and not calendar.unproved:
            whole, pooled = Account.total(evidence.lifetimes), evidence.pooled
            pooled.pools, pooled.pooled_wrong = pooled.pools + 1, self._periods.wrong
            pooled.pooled, self._state.reserve = int(whole.unaudited.sum()) + whole.replaced, None
        self._state.drop_periods()
        self._core.reservoir.prune()

    def _take_back(self) -> None:
        """Provisional events that could be labelled now, as after an epiphany, join the rows again."""
        waiting = self._book.stages[Stage.WAITING]
        if (seen := (len(waiting), len(self._book.shelf), self._counts.epiphanies)) == self._waiting_seen:
            return
        cases = [
            case
            for case in waiting.values()
            if case.current and (case.reason != "expired" or case.entered <= self._first_serial)
        ]
        free = [
            case
            for case, score in zip(cases, self._moves.scores(cases), strict=True)
            if case.reason != "undecided_region" or score.guard_margin < GUARD.doubtful_margin
        ]
        for case in free:
            self._moves.set_aside(case)
        if free:
            self.rows.put([case.event for case in free])
            self._surveyor.survey.scored_at[:] = self._surveyor.survey.scored_at.clip(max=0)
            self._progress.has_new_rows = True
        self._waiting_seen = len(waiting), *seen[1:]

    def _is_ahead_of_model(self) -> bool:
        """People are never this fast. A program would spend its questions on an outdated ranking."""
        surveyor, router = self._surveyor, self._router
        must_wait = self._awaits_vectors and router.chain[router.reference].kind not in KINDS_OF_PEOPLE
        if must_wait or len(router.simulated) == len(router.chain):
            return surveyor.is_scoring
        lead = surveyor.replies - self._progress.surveyed_replies
        return self._learner.is_fitting and lead > max(
            POOL.min_open_queries, POOL.max_lead * surveyor.replies
        )

    def _decide(self) -> bool:
        router, progress = self._router, self._progress
        wanted = size = round_size(self._surveyor.replies)
        if router.reference not in router.simulated:
            wanted = max(POOL.min_open_queries, 2 * size)
        room = wanted - len(router.open[router.reference])
        has_new_scores, self._has_new_scores = self._has_new_scores, False
        if room < size and not has_new_scores:
            return False
        count = min(room, self._budget.room(reserved=True)) if room >= size else 0
        queries, obstacle = self._counts.queries, self._silence()
        count *= not obstacle
        if self.questions.repeat_expired(count, self._first_serial) or (
            count and self.questions.settle_proof()
        ):
            return True
        match self._strategy.prove(count) if progress.is_frozen else self._strategy.learn(count):
            case Turn.FREEZE:
                self._freeze()
            case Turn.THAW:
                self._thaw()
            case Turn.PUBLISH if self.questions.settle_copied():
                self._begin_publishing(progress.obstacle and (obstacle or progress.obstacle))
            case Turn.PUBLISH if not router.open_count:
                self._begin_publishing("budget")
            case None if not (count or router.open_count or self._learner.is_fitting):
                if progress.is_frozen or not self._surveyor.mark_stale():
                    self._begin_publishing(obstacle or "budget")
        return self._counts.queries > queries

    def _freeze(self) -> None:
        self.questions.take_back_outdated()
        survey, progress = self._surveyor.survey, self._progress
        survey.frozen_labels.places[:], survey.frozen_confidences[:] = (
            survey.labels.places,
            survey.confidences,
        )
        survey.is_held[:] = (survey.doubts == Doubt.UNDECIDED) & (survey.places == Place.REST)
        progress.phase, progress.is_frozen, progress.attempts = "proving", True, progress.attempts + 1

    def _thaw(self) -> None:
        self._progress.phase, self._progress.is_frozen, self._progress.proof = "learning", False, []

    def _begin_publishing(self, obstacle: Obstacle | None) -> None:
        progress, replies = self._progress, self._surveyor.replies
        progress.obstacle, progress.covered = obstacle, np.zeros(self._coding.width)
        if self._publication.is_final:
            self._publication.drop_unproved_votes(list(self._book.of_entries(self._log.believed())))
            self._keep_reserve()
        progress.phase, progress.published_row = "publishing", 0
        if not self._publication.is_final:
            progress.published_row = progress.last_row if progress.guessed_replies == replies else 0
            progress.guessed_replies = replies

    def _keep_reserve(self) -> None:
        progress, state = self._progress, self._state
        rows, spares = self._publication.sample(self.questions.generator())
        is_only_proof = progress.is_renewal or not self._evidence.pooled.pools
        if is_only_proof or rows > (state.reserve.rows if state.reserve else 0):
            risk = risk_of(progress.attempts - 1)
            state.reserve = Reserve(progress.proof, risk, rows, spares) if spares else None

    def _close(self) -> None:
        progress, evidence = self._progress, self._evidence
        if not self._publication.is_final:
            progress.phase = "paused"
            return
        account = self._strategy.ledger().account(progress.covered, risk_of(progress.attempts - 1))
        if (reserve := self._state.reserve) and reserve.proof == progress.proof:
            reserve.wrong = account.pooled_wrong
        if progress.is_renewal:
            self._moves.void_audits()
            progress.is_renewal = False
        evidence.pooled = Account.total([evidence.pooled, account])
        evidence.has_unprovable |= progress.obstacle is not None
        self._announce(account)
        self._thaw()
        progress.phase, progress.past_errors = "closed", []
        progress.attempts = progress.unsettled = progress.sought = 0
        progress.foreseen, progress.last_find = 0.0, (0, 0)
        progress.expected_error = progress.error_range = progress.answers_range = None
        self._surveyor.close(self._seed)

    def _announce(self, account: Account) -> None:
        periods, obstacle = self._periods, self._progress.obstacle
        verdict: Verdict = "unproven" if obstacle else "confirmed"
        bound = account.pooled_wrong / max(1, account.pooled)
        figures = account.pooled, account.audits, bound, verdict, obstacle
        periods.add(
            Proof(periods.next_number, *figures, mends=0, ended_at=self._router.now, before_version=None)
        )

    def _replies_of_reference(self) -> tuple[int, int, int]:
        counts = self._counts.oracles[self._router.reference]
        return counts.answers, counts.declines + counts.timeouts, counts.abstentions

    def _silence(self) -> Obstacle | None:
        """Whether the reference has stopped giving labels, as when its money is spent."""
        now = self._replies_of_reference()
        if now[0] != self._silence_began[0]:
            self._silence_began = now
        passes, abstentions = now[1] - self._silence_began[1], now[2] - self._silence_began[2]
        is_silent = passes >= POOL.max_silence or (abstentions >= POOL.max_abstentions and not self._log)
        return "no_answers" if is_silent else None
