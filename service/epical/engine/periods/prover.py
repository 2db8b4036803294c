"""Closes a stream's periods, and proves each: by draws from its sample, after a pass if that is cheaper.

The audits that watch an open period steer its model, so they do not count here. Each attempt has fresh clocks
and a smaller risk. A proof that has ended goes on if labels leave, and the rest no longer make up for it.
"""

from math import ceil, log

from epical.control.forecast import usual_draws
from epical.control.proof import risk_of
from epical.control.target import Target
from epical.engine.core import Core, Part
from epical.engine.moves import Moves
from epical.engine.period_calendar import Calendar
from epical.engine.period_progress import EVERY_CLOCK, Period
from epical.engine.periods.drawing import Drawing
from epical.engine.periods.mending import Mending
from epical.engine.periods.planning import Draws, PeriodPlanner
from epical.engine.pool.ledger import Ledger
from epical.engine.queries.cases import Case
from epical.engine.status import WAITS, Obstacle, Proof
from epical.engine.verdicts import Verdicts
from epical.parameters import PERIOD, POOL


class Prover(Part):
    def __init__(self, core: Core, moves: Moves):
        super().__init__(core)
        self._calendar, self._reservoir = Calendar(core), core.reservoir
        self._drawing, self._mending = Drawing(core, moves), Mending(core)
        self._is_new_run = True
        self._idle_at: object = None
        """All that a proof goes by, as it was when the proof last had nothing to do."""

    def begin(self) -> None:
        """Unless a period is open already, or the task has none."""
        if self._has_target and not (self._is_pool or self._periods.open):
            self._controller.count_imputed()
            so_far = Verdicts(self._core).error(self._evidence.lifetimes, self._counts.unchecked)
            self._calendar.begin(so_far.bound, so_far.estimate or 0.0)

    def end_input(self) -> None:
        """A file that is labelled again gives a silent reference another chance at once."""
        self._periods.ended_at_event = self._counts.events
        if self._is_new_run and self._periods.closed:
            self._periods.closed.retry_at = 0.0
        self._is_new_run = False

    def advance(self) -> bool:
        """Return whether there may be more to do at once."""
        period, closed, calendar = self._periods.open, self._periods.closed, self._calendar
        if self._is_pool or not period or self._awaits_pass:
            return False
        if period.closed_at is None:
            if closed and not self._is_settled(closed):
                return self._prove_if_changed(closed)
            if not calendar.is_due(period):
                return False
            calendar.announce(period)
        assert period.closed_at is not None
        if is_whole := self._core.heard_until >= period.closed_at:
            calendar.close(period)
        return is_whole

    def _is_settled(self, period: Period) -> bool:
        """Whether its proof has ended, and need not or cannot go on."""
        if period.obstacle not in (None, *WAITS):
            return True
        if is_enough := period.wrong is not None and period.wrong <= self._allowed(period, self._target):
            period.obstacle = None
        return is_enough

    def _prove_if_changed(self, period: Period) -> bool:
        counts, router = self._counts, self._router
        may_draw = self._budget.room(reserved=True) > 0, router.now >= period.retry_at, period.has_lost_events
        marks = period.era, counts.serial, counts.published, router.open_count, may_draw
        if marks != self._idle_at and self._prove(period):
            return True
        self._idle_at = marks
        return False

    def _prove(self, period: Period) -> bool:
        ledger = Ledger(period.draws, self._book, self._router.reference, self._labels)
        cases = self._drawing.cases(period)
        floor, obstacle = self._floor(cases, ledger)
        labels, allowed = self._calendar.labels(period), self._allowed(period, self._target.raised(2 * floor))
        doubtful = self._calendar.strays(period) + sum(map(_is_believed, cases))
        members = max(0, labels - doubtful)
        wrong = doubtful + ledger.bets.max_wrong(members, risk_of(period.attempt))
        if wrong <= allowed:
            return not ledger.pending and self._end(period, ledger, wrong, obstacle)
        if self._is_spoilt(period, ledger, ledger.bets.log_wealth(int(allowed) + 1, max(1, members))):
            return self._bet_anew(period)
        if doubtful > allowed:
            obstacle = "events_gone" if self._calendar.strays(period) else "abstentions"
        if not period.rows.any():  # its pass has found none of its events
            return self._end(period, ledger, wrong, obstacle or "events_gone")
        planner = PeriodPlanner(
            period,
            ledger,
            self._evidence.control.risk,
            self._counts.teaching_answers,
            max(1, members),
            max(0, allowed - doubtful),
            floor,
        )
        draws, left = planner.draws(), self._reservoir.size(period)
        period.answers_to_confirm = ceil(min(draws.needed, left)) or None
        period.obstacle = self._wait(period, ledger)
        if period.obstacle == "no_answers" and not ledger.pending and self._router.now >= period.retry_at:
            return self._drawing.draw(period, Draws(1, stake=0.0), 0, self._target)
        enough = 1 if self._drawing.is_unanswered(period) else draws.needed * POOL.step_share / 2
        if period.obstacle or ledger.pending >= enough:
            return False
        is_hopeless = doubtful > allowed or (draws.needed > left and period.cutoff < EVERY_CLOCK)
        is_lost = not left or (is_hopeless and ledger.draws + ledger.pending >= usual_draws(self._target))
        if doubtful <= allowed and self._mends(
            period, planner, ledger, draws.needed, is_lost=is_lost and not floor
        ):
            return False
        if is_lost:
            return not ledger.pending and self._end(period, ledger, wrong, obstacle or "too_many_mistakes")
        return self._drawing.draw(period, draws, ledger.pending, self._target)

    def _mends(
        self, period: Period, planner: PeriodPlanner, ledger: Ledger, needed: float, *, is_lost: bool
    ) -> bool:
        """Whether a pass is better than more draws. It is queued once no draw is open."""
        if not self._mending.is_possible(period) or (period.has_lost_events and not is_lost):
            return False
        mend = planner.mend()
        shows_drift = planner.shows_drift() and needed > usual_draws(self._target)
        to_beat = needed * (PERIOD.abandon_share if period.draws else 1)
        is_cheaper = mend.questions < min(to_beat, POOL.hopeless_share * self._calendar.labels(period))
        if not (shows_drift or (mend.helps and (is_lost or is_cheaper))):
            return False
        if shows_drift and not ledger.pending:
            self._mending.follow_drift(period, self._drawing.cases(period))
        elif not ledger.pending:
            self._mending.begin(period, mend, self._target)
        return True

    def _allowed(self, period: Period, target: Target) -> float:
        """Less than its own share, if labels have left the earlier periods since their proofs."""
        calendar, counts, periods = self._calendar, self._counts, self._periods
        assert periods.open
        labels, later = calendar.labels(period), calendar.labels(periods.open)
        in_all = calendar.in_force - later
        whole = float(target.allowed(in_all, counts.labelled - later))
        own = whole * labels / max(1, in_all)
        rest = whole - periods.earlier_wrong
        return rest if PERIOD.min_share_of_target * own <= rest < own else own

    def _floor(self, cases: list[Case], ledger: Ledger) -> tuple[float, Obstacle | None]:
        """The share of the draws that fails however good the labels are, if it rules the target out."""
        shelved = sum(case.has_abstained and not case.answer for case in cases)
        abstained = max(0, shelved - 1) / max(1, ledger.draws)
        disagreement = self._evidence.control.noise.disagreement
        if abstained + disagreement <= self._target.strictest / 2:
            return 0.0, None
        return abstained + disagreement, "noise" if disagreement > abstained else "abstentions"

    def _wait(self, period: Period, ledger: Ledger) -> Obstacle | None:
        """While the reference is silent, more draws would only turn good labels into guesses."""
        if not self._reservoir.size(period) or (ledger.pending and period.draws[-1].stake):
            return None
        if not self._budget.room(reserved=True):
            return "budget"
        return "no_answers" if self._drawing.is_unanswered(period) else None

    def _is_spoilt(self, period: Period, ledger: Ledger, log_wealth: float) -> bool:
        """Whether draws that got no reply, and so count as wrong, cost more than a new attempt would."""
        if ledger.pending or period.attempt >= PERIOD.max_spoilt_attempts:
            return False
        cases = (self._book.get(draw.case) for draw in period.draws if draw.stake)
        lapsed = sum(not (case and (case.answer or case.has_abstained)) for case in cases)
        return lapsed > 1 and log_wealth < log(risk_of(period.attempt + 1) / risk_of(period.attempt))

    def _bet_anew(self, period: Period) -> bool:
        """It needs no pass, as the clocks that have not rung are as good as fresh ones."""
        period.attempt += 1
        for draw in period.draws:
            draw.stake = 0.0
        return True

    def _end(self, period: Period, ledger: Ledger, wrong: int, obstacle: Obstacle | None) -> bool:
        labels, bets, proofs = self._calendar.labels(period), ledger.bets, self._periods.proofs
        is_confirmed = wrong <= self._allowed(period, self._target)
        number = proofs.pop().number if period.wrong is not None else self._periods.next_number
        found, time = float(bets.found.sum()), max(period.elapsed, 1e-12)
        seen = float(bets.weights @ bets.found) + 0.5  # a proof tends to end after a lucky run
        period.estimate = min(wrong, max(0.0, seen / time - found))
        period.wrong, period.answers_to_confirm = wrong, None
        period.obstacle = None if is_confirmed else obstacle
        proof = Proof(
            number,
            labels,
            period.spent + len(period.draws),
            min(1.0, wrong / max(1, labels)),
            "confirmed" if is_confirmed else "unproven",
            period.obstacle,
            period.mends,
            self._router.now,
            period.before_version,
            period.since.model_version,
        )
        self._periods.add(proof)
        self._publisher.effects.proofs.append(proof)
        return True

    @property
    def _awaits_pass(self) -> bool:
        """One that is to come would change the labels. A backlog's may take for ever, and only adds some."""
        agenda = self._agenda
        has_pass = bool(agenda.queue) or (agenda.running is not None and agenda.running.cause != "backlog")
        return self._core.host.rereads and has_pass

    @property
    def _target(self) -> Target:
        assert self._task.learner.target
        return self._task.learner.target


def _is_believed(case: Case) -> bool:
    """Its clock has rung and no answer has come, so the bet no longer speaks of its label."""
    return case.answer is not None and not (case.answer.trusted or case.open_query)
