"""What the audits say about labels that the reference oracle did not give, in all and in a recent window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

import numpy as np

from service.arrays import Floats
from service.control import bound
from service.control.recall import count_interval

PAGES_IN_WINDOW = 10


@dataclass(slots=True)
class Audit:
    probability: float
    label: int
    page: int
    imputed: bool
    """Otherwise another oracle gave the label."""
    outcome: int | None = None


@dataclass(slots=True)
class Account:
    """Sums over a span of the stream. An audit stands for the (1 - p) / p like it that were not drawn."""

    unaudited: Floats
    answered: Floats
    wrongly_given: Floats
    """By label: the estimated unaudited events that got it and should not have."""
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

    @classmethod
    def empty(cls, label_count: int) -> Self:
        return cls(*np.zeros((5, label_count)), *np.zeros((3, len(bound.STAKES))))

    @classmethod
    def total(cls, accounts: Sequence["Account"]) -> Self:
        """The bets of the bound add up, whatever each audit's probability was."""
        return cls(*map(sum, zip(*map(attrgetter(*cls.__slots__), accounts), strict=True)))  # type: ignore[arg-type]

    @property
    def estimate(self) -> float | None:
        if self.audits <= 0:
            return None
        return min(1.0, max(0.0, float(self.missed.sum()) / max(self.represented, 1e-9)))

    @property
    def upper_bound(self) -> float:
        labels = float(self.unaudited.sum())
        has_stream = labels > self.pooled or not self.pools
        wrong = self.pooled_wrong + (bound.max_wrong(self.losses, self.unwatched) if has_stream else 0)
        return min(1.0, wrong / max(1.0, labels))

    @property
    def lower_bound(self) -> float:
        return min(1.0, bound.min_wrong(self.gains) / max(1.0, float(self.unaudited.sum())))

    @property
    def found(self) -> Floats:
        """By label: the estimated events that rightly have it, answered or not."""
        return np.maximum(self.unaudited - self.wrongly_given, 0) + self.answered

    def precision(self, label: int) -> float | None:
        return self._share(label, self.unaudited[label] + self.answered[label])

    def recall(self, label: int) -> float | None:
        return self._share(label, self.found[label] + self.missed[label])

    def recall_interval(self, label: int) -> tuple[float, float] | None:
        """For the doubt about its missed events alone. Those that it was given wrongly matter far less."""
        if self.recall(label) is None:
            return None
        weight = self.represented_squares / max(self.represented, 1e-9)
        fewest, most = count_interval(self.missed[label], self.missed_squares[label], weight)
        found = float(self.found[label])
        return found / max(found + most, 1e-9), found / max(found + fewest, 1e-9)

    def reorder(self, labels: list[int]) -> None:
        for by_label in (self.unaudited, self.answered, self.wrongly_given, self.missed, self.missed_squares):
            by_label[:] = by_label[labels]

    def _share(self, label: int, whole: float) -> float | None:
        return min(1.0, float(self.found[label] / whole)) if self.audits > 0 and whole > 0 else None


@dataclass(slots=True)
class Accounts:
    lifetime: Account
    pages: list[Account]
    page: int = 0
    """The number of the newest page."""

    @classmethod
    def empty(cls, label_count: int) -> Self:
        return cls(Account.empty(label_count), [Account.empty(label_count)])

    @property
    def recent(self) -> Account:
        return Account.total(self.pages)

    def pass_events(self, count: int, window_events: int) -> None:
        for account in self._accounts(self.page):
            account.events += count
        if self.pages[-1].events >= window_events / PAGES_IN_WINDOW:
            self.pages = [*self.pages[-PAGES_IN_WINDOW:], Account.empty(len(self.lifetime.unaudited))]
            self.page += 1

    def add_unaudited(self, counts: Sequence[int], audit_probability: float) -> None:
        unwatched, by_label = sum(counts) * bound.too_high(audit_probability), np.array(counts)
        for account in self._accounts(self.page):
            account.unaudited += by_label
            account.unwatched += unwatched

    def reorder(self, labels: list[int]) -> None:
        for each in (self.lifetime, *self.pages):
            each.reorder(labels)

    def add_answer(self, label: int) -> None:
        for account in self._accounts(self.page):
            account.answered[label] += 1

    def open_audit(self, probability: float, label: int, *, imputed: bool) -> Audit:
        """Until it has a label, and for ever if it gets none, an audit counts against the upper bound."""
        for account in self._accounts(self.page):
            account.losses += bound.losses_if_wrong(probability)
        return Audit(probability, label, self.page, imputed)

    def settle(self, audit: Audit, label: int | None) -> None:
        """Give an audit its outcome, change it, or with None take it back."""
        for outcome, sign in ((audit.outcome, -1), (label, 1)):
            if outcome is not None:
                for account in self._accounts(audit.page):
                    _post(account, audit, outcome, sign)
        audit.outcome = label

    def _accounts(self, page: int) -> Iterator[Account]:
        yield self.lifetime
        if (age := self.page - page) < len(self.pages):
            yield self.pages[-1 - age]


def joint_estimate(accounts: Sequence[Account]) -> float | None:
    """None while some of the labels have had no audit."""
    estimates = [(account.estimate, float(account.unaudited.sum())) for account in accounts]
    known = [(estimate, count) for estimate, count in estimates if estimate is not None]
    if not known or any(estimate is None and count for estimate, count in estimates):
        return None
    return sum(estimate * count for estimate, count in known) / max(1.0, sum(count for _, count in known))


def _post(account: Account, audit: Audit, outcome: int, sign: int) -> None:
    represented = sign * (1 - audit.probability) / audit.probability
    account.audits += sign
    account.represented += represented
    account.represented_squares += sign * represented**2
    if outcome == audit.label:
        account.losses -= sign * bound.losses_if_wrong(audit.probability)
    else:
        account.gains += sign * bound.gains_if_wrong(audit.probability)
        account.wrongly_given[audit.label] += represented
        account.missed[outcome] += represented
        account.missed_squares[outcome] += sign * represented**2
