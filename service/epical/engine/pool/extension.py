"""A finished proof goes on, if its bound comes to lie over the target.

That happens when the target is tightened. It also happens when labels are edited or confirmed, as the same
number of wrong ones is then a larger share of the rest. Labels that leave cannot raise that number, so the
bet stays fair. A few more draws often do, and a random sample of the rows is kept for them.
"""

from math import ceil, log

import numpy as np

from epical.control.plan import best_bet
from epical.engine.agenda import Agenda
from epical.engine.core import Core, Part
from epical.engine.moves import Moves
from epical.engine.pool.ledger import Ledger
from epical.engine.pool_progress import Question, Reserve, Spare
from epical.engine.queries.cases import Case, Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.verdicts import Verdicts
from epical.events.event import Event
from epical.parameters import POOL


class ProofExtension(Part):
    def __init__(self, core: Core, moves: Moves):
        super().__init__(core)
        self._verdicts, self._moves = Verdicts(core), moves
        self._drawn: list[Case] = []
        """The last round of this run."""

    def advance(self) -> bool:
        """While no pool is open. Return whether there may be more to do at once."""
        state, evidence, pooled = self._state, self._evidence, self._evidence.pooled
        if not pooled.pools or evidence.has_unprovable or state.agenda.queue or self._router.open_count:
            return False
        state.pool.obstacle = None
        if reserve := state.reserve:
            ledger = self._ledger(reserve)
            wrong = ledger.bets.max_wrong(reserve.rows, reserve.risk)
            pooled.pooled_wrong, reserve.wrong = pooled.pooled_wrong - reserve.wrong + wrong, wrong
        if (excess := pooled.pooled_wrong - self._verdicts.allowed_wrong()) <= 0:
            return False
        if self._drawn and all(case.stage is Stage.WAITING for case in self._drawn):
            state.pool.obstacle = "no_answers"  # more draws would only turn good labels into guesses
            return False
        if not (room := self._budget.room(reserved=True)):
            state.pool.obstacle = "budget"
            return False
        if reserve and excess <= reserve.wrong and not state.counts.evictions["remembered_ids"]:
            supposed = reserve.wrong - excess + 1
            error = ((pooled.estimate or 0) * pooled.audits + 0.5) / (pooled.audits + 1)
            rows, size = np.array([float(reserve.rows)]), evidence.control.risk.mistake_size
            growth, _, boldness = best_bet(rows, np.array([error]), supposed, size)
            shortfall = -log(reserve.risk) - ledger.bets.log_wealth(supposed, reserve.rows)
            if 0 < shortfall <= growth * len(reserve.spares):
                self._drawn = []
                for _ in range(min(ceil(POOL.step_share * shortfall / growth), room)):
                    self._draw(reserve, boldness)
                return True
        return _renew(state.agenda)

    def _draw(self, reserve: Reserve, boldness: float) -> None:
        """A row whose label has gone gets no bet. To count it among the rows errs on the safe side."""
        spare, rows, moves = reserve.spares.pop(), reserve.rows, self._moves
        reserve.rows -= 1
        self._evidence.overturned = 0  # the draws see that those are gone, so they would count twice
        last = self._ids.get(spare.event_id)
        if last and last.is_unchecked and last.digest == spare.digest:
            case = self._book.current(spare.event_id) or self._book.add(self._reader.keep(_event(spare)))
            moves.ask_again(case, CHECK_PRIORITY, self._router.reference)
            reserve.proof.append(Question(case.number, spare.label, 1, rows, boldness / rows))
            self._counts.audits += 1
            self._drawn.append(case)

    def _ledger(self, reserve: Reserve) -> Ledger:
        return Ledger(reserve.proof, self._book, self._router.reference, self._labels)


def _renew(agenda: Agenda) -> bool:
    """Have all the rows put back for a new proof, unless a pass has shown that some are gone."""
    if can_renew := not any(agenda.missed.values()):
        agenda.add("renewal")
    return can_renew


def _event(spare: Spare) -> Event:
    return Event(spare.event_id, spare.payload.encode(), spare.digest)
