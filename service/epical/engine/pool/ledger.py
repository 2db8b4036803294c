"""Reads the outcomes of a proof's questions from their cases, so that an undo changes them too."""

from collections.abc import Sequence

import numpy as np

from epical.arrays import Floats
from epical.control.audits import Account
from epical.control.proof import Bets, ClockedBets
from epical.engine.pool_progress import Question
from epical.engine.queries.casebook import Casebook
from epical.label_space import LabelSpace

_UNANSWERED = -1


class Ledger:
    """A drawn row that gets no label counts against the proof. Only a mistake that is seen is found."""

    def __init__(self, proof: Sequence[Question], book: Casebook, reference: str, labels: LabelSpace):
        rows, spans, self.pending = [], [], 0
        for question in proof:
            case = book.get(question.case)
            answer = case.answer.label if case and case.answer and case.answer.trusted else ""
            if case and case.open_query:
                self.pending += 1
                continue
            outcome = labels.numbers.get(answer, _UNANSWERED)
            error = 1.0 if outcome == _UNANSWERED else labels.error(question.label, outcome)
            said = {each.label for each in case.queries if each.oracle == reference} if case else set()
            slip = (1 - error) * bool(said - {answer, None})
            spans.append(question.span)
            rows.append(
                (question.label, outcome, error, slip, question.copies, question.weight, question.stake)
            )
        self._labels, self._outcomes, errors, slips, copies, weights, stakes = np.array(rows).reshape(-1, 7).T
        self.weights, self._label_count = weights, len(labels)
        found = copies * errors * (self._outcomes != _UNANSWERED)
        columns = stakes, weights * errors, found, copies, weights * slips
        self.bets = ClockedBets(*columns, np.array(spans)) if any(spans) else Bets(*columns)

    @property
    def draws(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def unanswered_share(self) -> float:
        """One draw with no label may be chance."""
        unanswered = np.count_nonzero(self.weights[self._outcomes == _UNANSWERED])
        return max(0, int(unanswered) - 1) / max(1, self.draws)

    def account(self, covered: Sequence[int], risk: float) -> Account:
        """Of the labels that were left in the pool."""
        account, rows = Account.empty(self._label_count), sum(covered)
        account.unaudited += covered
        account.pools, account.pooled = 1, rows
        account.pooled_wrong = self.bets.max_wrong(rows, risk)
        answered = self.weights[(self.weights > 0) & (self._outcomes != _UNANSWERED)]
        if len(answered) and rows:
            account.audits, account.represented = len(answered), rows
            account.represented_squares = rows * float(answered @ answered / answered.sum() / len(answered))
            account.missed, account.missed_squares = self._left(self._outcomes, len(answered))
            account.wrongly_given = self._left(self._labels, len(answered))[0]
            scale = min(1.0, account.pooled_wrong / max(float(account.missed.sum()), 1e-9))
            account.missed *= scale
        return account

    def _left(self, labels: Floats, draws: int) -> tuple[Floats, Floats]:
        """By label: the mistakes that the draws stand for, less those found since; and their variance."""
        found, is_drawn = self.bets.found, self.weights > 0
        weights = self.weights * (found > 0) / draws
        found_since = found * is_drawn.cumsum() / is_drawn.sum()

        def by_label(values: Floats) -> Floats:
            return np.asarray(np.bincount(labels.clip(0).astype(int), values, self._label_count), np.float64)

        left = (by_label(weights) - by_label(found_since)).clip(0)
        return left, by_label(weights**2) * left / by_label(weights).clip(1e-9)
