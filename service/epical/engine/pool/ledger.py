"""Reads the outcomes of a proof's questions from their cases, so that an undo changes them too."""

from collections.abc import Sequence

import numpy as np

from epical.arrays import Floats
from epical.control.audits import Account
from epical.control.proof import Bets, ClockedBets
from epical.engine.pool_progress import Question
from epical.engine.queries.casebook import Casebook
from epical.label_space import LabelSpace


class Ledger:
    """A drawn row that gets no label counts against the proof. Only a mistake that is seen is found."""

    def __init__(self, proof: Sequence[Question], book: Casebook, reference: str, labels: LabelSpace):
        rows: list[tuple[float, ...]] = []
        spans, self.pending, self._coding = [], 0, labels.coding
        self._mistakes: dict[int, tuple[int, int]] = {}
        """By row: the label, and the answer that differs."""
        for question in proof:
            case = book.get(question.case)
            answer = case.answer.label if case and case.answer and case.answer.trusted else ""
            if case and case.open_query:
                self.pending += 1
                continue
            outcome = labels.find(answer)
            error = 1.0 if outcome is None else self._coding.error(question.label, outcome)
            if error and outcome is not None:
                self._mistakes[len(rows)] = question.label, outcome
            said = {each.label for each in case.queries if each.oracle == reference} if case else set()
            slip = (1 - error) * bool(said - {answer, None})
            spans.append(question.span)
            rows.append((outcome is not None, error, slip, question.copies, question.weight, question.stake))
        answered, errors, slips, copies, weights, stakes = np.array(rows).reshape(-1, 6).T
        self.weights, self._is_answered = weights, answered > 0
        columns = stakes, weights * errors, copies * errors * answered, copies, weights * slips
        has_fractions = not self._coding.is_all_or_nothing
        self.bets = (
            ClockedBets(*columns, np.array(spans), has_fractions=has_fractions)
            if any(spans)
            else Bets(*columns, has_fractions=has_fractions)
        )

    @property
    def draws(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def unanswered_share(self) -> float:
        """One draw with no label may be chance."""
        unanswered = np.count_nonzero(self.weights[~self._is_answered])
        return max(0, int(unanswered) - 1) / max(1, self.draws)

    def account(self, covered: Floats, risk: float) -> Account:
        """Of the labels that were left in the pool."""
        account, rows = Account.empty(self._coding.width), int(covered.sum())
        account.unaudited += covered
        account.pools, account.pooled = 1, rows
        account.pooled_wrong = self.bets.max_wrong(rows, risk)
        answered = self.weights[(self.weights > 0) & self._is_answered]
        if len(answered) and rows:
            account.audits, account.represented = len(answered), rows
            account.represented_squares = rows * float(answered @ answered / answered.sum() / len(answered))
            misses, pairs = self._coding.misses, self._mistakes.values()
            account.missed, account.missed_squares = self._left(
                [misses(*each) for each in pairs], len(answered)
            )
            account.wrongly_given = self._left([misses(*each[::-1]) for each in pairs], len(answered))[0]
            scale = min(1.0, account.pooled_wrong / max(float(account.missed.sum()), 1e-9))
            account.missed *= scale
        return account

    def _left(self, misses: list[Floats], draws: int) -> tuple[Floats, Floats]:
        """By label: the mistakes that the draws stand for, less those found since; and their variance."""
        rows, is_drawn = list(self._mistakes), self.weights > 0
        counts, weights = np.reshape(misses, (-1, self._coding.width)), self.weights[rows] / draws
        found_since = (self.bets.gone * is_drawn.cumsum() / is_drawn.sum())[rows]
        left = self._coding.clipped((weights - found_since) @ counts)
        return left, weights**2 @ abs(counts) * abs(left) / (weights @ abs(counts)).clip(1e-9)
