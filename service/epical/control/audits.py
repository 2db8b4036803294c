"""What the audits say about labels that the reference oracle did not give, in all and in a recent window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np

from epical.arrays import Floats
from epical.control import bound
from epical.control.recall import count_interval
from epical.label_space import NO_LABEL, Coding

PAGES_IN_WINDOW = 10


@dataclass(slots=True)
class Audit:
    probability: float
    label: int
    page: int
    imputed: bool
    """Otherwise another oracle gave the label."""
    outcome: int | None = None
    is_revision: bool = False
    """A second pass gave the label. With NO_LABEL it only took one back, and nothing needs an answer."""
    former: int | None = None
    """The label that it took off."""


@dataclass(slots=True)
class Account:
    """Sums over a span of the stream. An audit stands for the (1 - p) / p like it that were not drawn.

    The first five are counts by label, as `Coding` has them.
    """

    unaudited: Floats
    answered: Floats
    wrongly_given: Floats
    """The estimated unaudited events that got it and should not have."""
    missed: Floats
    missed_squares: Floats
    unwatched: Floats
    """This and the next two are by stake; see `bound`."""
    losses: Floats
    gains: Floats
    events: int = 0
    audits: int = 0
    represented: float = 0.0
    represented_squares: float = 0.0
    pools: int = 0
    pooled: int = 0
    """The unaudited labels that came from pools, whose proofs allow so many of them to be wrong:"""
    pooled_wrong: int = 0
    replaced: int = 0
    """The labels of other accounts that second passes took off. Their own account holds differences."""

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(*np.zeros((5, width)), *np.zeros((3, len(bound.STAKES))))

    @classmethod
    def total(cls, accounts: Sequence["Account"]) -> Self:
        """The bets of the bound add up, whatever each audit's probability was."""
        return cls(*map(sum, zip(*map(attrgetter(*cls.__slots__), accounts), strict=True)))  # type: ignore[arg-type]

    @property
    def estimate(self) -> float | None:
        if self.audits <= 0:
            return None
        return min(1.0, max(0.0, float(self.missed.sum()) / max(self.represented, 1e-9)))

    def upper_bound(self, gone: float = 0) -> float:
        """Of the labels that are left, when so many are `gone`. Those may all have been right."""
        labels = float(self.unaudited.sum())
        has_stream = labels + self.replaced > self.pooled or not self.pools
        wrong = self.pooled_wrong + (bound.max_wrong(self.losses, self.unwatched) if has_stream else 0)
        # Where passes mend more mistakes than audits had found, the oracle may have changed its mind. The
        # bound never counted those, so it does not fall for them.
        wrong += max(0.0, -float(self.missed.sum()))
        return min(1.0, max(0.0, wrong) / max(1.0, labels - gone)) if labels > gone or not self.pools else 0.0

    def lower_bound(self, gone: float = 0) -> float:
        """The same, but those may all have been wrong."""
        wrong = max(0.0, bound.min_wrong(self.gains) - self.replaced - gone)
        return min(1.0, wrong / max(1.0, float(self.unaudited.sum()) - gone))

    @property
    def found(self) -> Floats:
        """By label: the estimated events that rightly have it, answered or not."""
        return np.asarray((self.unaudited - self.wrongly_given.clip(0)).clip(0) + self.answered)

    @property
    def precisions(self) -> Floats:
        """NaN where nothing tells, as for the next two."""
        return self._shares(self.unaudited + self.answered)

    @property
    def recalls(self) -> Floats:
        return self._shares(self.found + self.missed.clip(0))

    @property
    def recall_intervals(self) -> tuple[Floats, Floats]:
        """For the doubt about each label's missed events alone. Those that got it wrongly matter far less."""
        # Where audits have stopped, their own chances do not show how many labels each must speak for.
        weight = max(
            self.represented_squares / max(self.represented, 1e-9), self.unaudited.sum() / (self.audits + 1)
        )
        fewest, most = count_interval(self.missed.clip(0), self.missed_squares, weight)
        found = np.where(np.isnan(self.recalls), np.nan, self.found)
        return found / (found + most).clip(1e-9), found / (found + fewest).clip(1e-9)

    def reorder(self, columns: list[int]) -> None:
        for by_label in (self.unaudited, self.answered, self.wrongly_given, self.missed, self.missed_squares):
            by_label[: len(columns)] = by_label[columns]

    def take_off(self, counts: Floats) -> None:
        """If a label was wrong, that still counts until an audit of its revision shows it."""
        self.unaudited -= counts
        self.replaced += int(counts.sum())

    def add_revision(self, label: int, audit_probability: float, coding: Coding) -> None:
        self.unaudited += coding.counts([label])
        self.unwatched += bound.too_high(audit_probability)

    def audit_revision(self, probability: float, label: int, former: int | None) -> Audit:
        self.losses += bound.losses_if_wrong(probability)
        return Audit(probability, label, 0, imputed=False, is_revision=True, former=former)

    def add_slip(self, audit: Audit, loss: Floats) -> None:
        self.losses += loss * bound.losses_if_wrong(audit.probability)

    def settle(self, audit: Audit, label: int | None, coding: Coding) -> None:
        """As `Accounts.settle`, for the audit of a revision."""
        for outcome, sign in ((audit.outcome, -1), (label, 1)):
            if outcome is not None:
                _post_revision(self, audit, outcome, sign, coding)
        audit.outcome = label

    def _shares(self, wholes: Floats) -> Floats:
        return np.minimum(1.0, self.found / np.where((wholes > 0) & (self.audits > 0), wholes, np.nan))


@dataclass(slots=True)
class Accounts:
    lifetime: Account
    pages: list[Account]
    page: int = 0
    """The number of the newest page."""

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(Account.empty(width), [Account.empty(width)])

    @property
    def recent(self) -> Account:
        return Account.total(self.pages)

    def pass_events(self, count: int, window_events: int) -> None:
        for account in self._accounts(self.page):
            account.events += count
        if self.pages[-1].events >= window_events / PAGES_IN_WINDOW:
            self.pages = [*self.pages[-PAGES_IN_WINDOW:], Account.empty(len(self.lifetime.unaudited))]
            self.page += 1

    def add_unaudited(self, counts: Floats, audit_probability: float) -> None:
        unwatched = counts.sum() * bound.too_high(audit_probability)
        for account in self._accounts(self.page):
            account.unaudited += counts
            account.unwatched += unwatched

    def reorder(self, columns: list[int]) -> None:
        for each in (self.lifetime, *self.pages):
            each.reorder(columns)

    def add_answer(self, label: int, coding: Coding) -> None:
        counts = coding.counts([label])
        for account in self._accounts(self.page):
            account.answered += counts

    def open_audit(self, probability: float, label: int, *, imputed: bool) -> Audit:
        """Until it has a label, and for ever if it gets none, an audit counts against the upper bound."""
        for account in self._accounts(self.page):
            account.losses += bound.losses_if_wrong(probability)
        return Audit(probability, label, self.page, imputed)

    def cancel(self, audit: Audit) -> None:
        """Its event is erased before any answer. Undrawn it would be gone too, so no bet is on it."""
        for account in self._accounts(audit.page):
            account.losses -= bound.losses_if_wrong(audit.probability)

    def add_slip(self, audit: Audit, loss: Floats) -> None:
        for account in self._accounts(audit.page):
            account.add_slip(audit, loss)

    def settle(self, audit: Audit, label: int | None, coding: Coding) -> None:
        """Give an audit its outcome, change it, or with None take it back."""
        for outcome, sign in ((audit.outcome, -1), (label, 1)):
            if outcome is not None:
                for account in self._accounts(audit.page):
                    _post(account, audit, outcome, sign, coding)
        audit.outcome = label

    def _accounts(self, page: int) -> Iterator[Account]:
        yield self.lifetime
        if (age := self.page - page) < len(self.pages):
            yield self.pages[-1 - age]


def joint_estimate(accounts: Sequence[Account]) -> float | None:
    """None while some of the labels have had no audit."""
    estimates = [(each.estimate, float(each.unaudited.sum())) for each in accounts if not each.replaced]
    known = [(estimate, count) for estimate, count in estimates if estimate is not None]
    if not known or any(estimate is None and count for estimate, count in estimates):
        return None
    wrong = sum(estimate * count for estimate, count in known)
    wrong += sum(float(each.missed.sum()) for each in accounts if each.replaced)
    return min(1.0, max(0.0, wrong) / max(1.0, sum(float(each.unaudited.sum()) for each in accounts)))


def _post_revision(account: Account, audit: Audit, outcome: int, sign: int, coding: Coding) -> None:
    """The bet of `bound`, on the difference d that a revision makes to the number of wrong labels.

    Unaudited, the wealth is multiplied by e^(stake d), and audited by 1 - (1 - p)(e^(stake d) - 1) / p. That
    is fair for d = -1 too. So one bet runs through any number of passes, over whatever range they choose.
    """
    probability = audit.probability
    is_wrong = 0.0 if audit.label == NO_LABEL else coding.error(audit.label, outcome)
    was_wrong = 0.0 if audit.former is None else coding.error(audit.former, outcome)
    worse, better = max(0.0, is_wrong - was_wrong), max(0.0, was_wrong - is_wrong)
    account.audits += sign * (audit.label != NO_LABEL)
    account.losses -= sign * (1 - worse) * bound.losses_if_wrong(probability)
    account.losses -= sign * better * bound.gains_if_wrong(probability)
    if was_wrong and audit.former is not None:
        account.losses -= sign * was_wrong * bound.STAKES  # this mistake itself is known to be gone
        account.wrongly_given -= sign / probability * coding.misses(outcome, audit.former)
        account.missed -= sign / probability * coding.misses(audit.former, outcome)
    if is_wrong:
        _post_mistake(account, audit, outcome, sign, coding)


def _post(account: Account, audit: Audit, outcome: int, sign: int, coding: Coding) -> None:
    """An error between 0 and 1 takes its share of a mistake's loss. The loss is convex, so that is safe."""
    represented, error = (1 - audit.probability) / audit.probability, coding.error(audit.label, outcome)
    account.audits += sign
    account.represented += sign * represented
    account.represented_squares += sign * represented**2
    account.losses -= sign * (1 - error) * bound.losses_if_wrong(audit.probability)
    if error:
        _post_mistake(account, audit, outcome, sign, coding)


def _post_mistake(account: Account, audit: Audit, outcome: int, sign: int, coding: Coding) -> None:
    represented, missed = (1 - audit.probability) / audit.probability, coding.misses(audit.label, outcome)
    account.gains += sign * missed.sum() * bound.gains_if_wrong(audit.probability)
    account.wrongly_given += sign * represented * coding.misses(outcome, audit.label)
    account.missed += sign * represented * missed
    account.missed_squares += sign * represented**2 * missed
