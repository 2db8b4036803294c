"""Asks the reference about the labels of a period whose clocks ring next."""

from math import ceil

from epical.control.forecast import usual_draws
from epical.control.target import Target
from epical.engine.core import Core, Part
from epical.engine.labels.event_table import Published
from epical.engine.labels.reservoir import Candidate
from epical.engine.moves import Moves
from epical.engine.period_progress import Period
from epical.engine.periods.planning import Draws
from epical.engine.pool_progress import Question
from epical.engine.queries.cases import Case
from epical.engine.queries.router import CHECK_PRIORITY
from epical.parameters import EPOCH, PERIOD, POOL


class Drawing(Part):
    def __init__(self, core: Core, moves: Moves):
        super().__init__(core)
        self._moves, self._reservoir = moves, core.reservoir

    def cases(self, period: Period) -> list[Case]:
        return [case for draw in period.draws if (case := self._book.get(draw.case))]

    def is_unanswered(self, period: Period) -> bool:
        """Whether the reference has said nothing since the last draw."""
        return bool(period.draws) and self._replies == period.answers_at_draw

    def draw(self, period: Period, draws: Draws, pending: int, target: Target) -> bool:
        """A proof may end early, so only a part of the draws is made at once."""
        wanted = ceil(POOL.step_share * min(draws.needed, usual_draws(target)))
        wanted = max(wanted, EPOCH.min_round if draws.stake else 1) - pending
        count = min(wanted, self._reservoir.size(period), self._budget.room(reserved=True))
        if count > 0:
            period.answers_at_draw, period.retry_at = self._replies, self._router.now + PERIOD.retry_seconds
        for _ in range(count):
            if self._reservoir.size(period):  # a copy leaves with its original
                drawn = self._reservoir.draw(period)
                span, period.elapsed = drawn.clock - period.elapsed, drawn.clock
                case = self._audit(drawn)
                period.draws.append(Question(case.number, drawn.label, 1, 1 / drawn.rate, draws.stake, span))
        return count > 0

    def _audit(self, drawn: Candidate) -> Case:
        """Another oracle's label stays in force meanwhile. An imputed one becomes a guess."""
        book, moves = self._book, self._moves
        audit = self._evidence.revised.audit_revision(1.0, drawn.label, None)
        self._counts.audits += 1
        if (case := book.current(drawn.event.id)) and book.answer_of(case):
            case = case if case.leader is None else book[case.leader]
            case.audits.append(audit)
            if not case.open_query:
                moves.ask_again(case, CHECK_PRIORITY, self._router.reference)
        else:
            case = case or self._new_case(drawn)
            moves.reopen(case)  # one that was released may still get its late reply
            case.prediction = self._controller.predict(score := moves.score(case))
            case.prediction.is_past, case.prediction.is_check, case.prediction.is_novel = True, False, False
            if score.label != drawn.label and drawn.came.model_version < self._agenda.drifted_from:
                case.label_before_drift = self._labels[drawn.label]
                case.prediction.label, case.prediction.is_typical = drawn.label, False
            moves.put_audit(case, score, audit)
        if case.prediction:
            case.prediction.confident = True
        book.touch(case)
        return case

    def _new_case(self, drawn: Candidate) -> Case:
        event = drawn.event._replace(digest=self._reader.digest(drawn.event))
        if event.id not in self._ids:
            self._ids.recall(event.id, Published(event.digest, drawn.revision, "imputed", era=drawn.era))
        return self._book.add(self._reader.keep(event), drawn.came)

    @property
    def _replies(self) -> int:
        counts = self._counts.oracles[self._router.reference]
        return counts.answers + counts.abstentions
