"""What the audits say about the imputed labels, over the whole run and over a recent window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from service.arrays import Floats
from service.control import bound

PAGES_IN_WINDOW = 10


@dataclass(slots=True)
class Audit:
    probability: float
    guess: int
    strength: float
    page: int
    outcome: int | None = None


@dataclass(slots=True)
class Account:
    """Sums over a span of the stream. An audit stands for the (1 - p) / p like it that were imputed."""

    imputed: Floats
    answered: Floats
    wrongly_given: Floats
    """By label: the estimated imputed events that got it and should not have."""
    missed: Floats
    unwatched: Floats
    """This and the next two are by stake; see `bound`."""
    losses: Floats
    gains: Floats
    events: int = 0
    audits: int = 0
    represented: float = 0.0

    @classmethod
    def empty(cls, label_count: int) -> Self:
        return cls(*np.zeros((4, label_count)), *np.zeros((3, len(bound.STAKES))))

    @property
    def estimate(self) -> float | None:
        if self.audits <= 0:
            return None
        return min(1.0, max(0.0, float(self.missed.sum()) / self.represented))

    @property
    def upper_bound(self) -> float:
        return min(1.0, bound.most_wrong(self.losses, self.unwatched) / max(1.0, float(self.imputed.sum())))

    @property
    def lower_bound(self) -> float:
        return min(1.0, bound.least_wrong(self.gains) / max(1.0, float(self.imputed.sum())))

    @property
    def found(self) -> Floats:
        """By label: the estimated events that rightly have it, imputed or answered."""
        return np.maximum(self.imputed - self.wrongly_given, 0) + self.answered

    def precision(self, label: int) -> float | None:
        return self._share(label, self.imputed[label] + self.answered[label])

    def recall(self, label: int) -> float | None:
        return self._share(label, self.found[label] + self.missed[label])

    def _share(self, label: int, whole: float) -> float | None:
        return min(1.0, float(self.found[label] / whole)) if self.audits > 0 and whole > 0 else None


@dataclass(slots=True)
class Ledger:
    lifetime: Account
    pages: list[Account]
    page: int = 0
    """The number of the newest page."""

    @classmethod
    def empty(cls, label_count: int) -> Self:
        return cls(Account.empty(label_count), [Account.empty(label_count)])

    @property
    def recent(self) -> Account:
        return Account(*(sum(getattr(page, key.name) for page in self.pages) for key in fields(Account)))  # type: ignore[arg-type]

    def pass_events(self, count: int, window_events: int) -> None:
        for account in self._accounts(self.page):
            account.events += count
        if self.pages[-1].events >= window_events / PAGES_IN_WINDOW:
            self.pages = [*self.pages[-PAGES_IN_WINDOW:], Account.empty(len(self.lifetime.imputed))]
            self.page += 1

    def add_imputed(self, counts: Sequence[int], audit_probability: float) -> None:
        unwatched = sum(counts) * bound.too_high(audit_probability)
        for account in self._accounts(self.page):
            account.imputed += counts
            account.unwatched += unwatched

    def add_answer(self, label: int) -> None:
        for account in self._accounts(self.page):
            account.answered[label] += 1

    def open_audit(self, probability: float, guess: int, strength: float) -> Audit:
        """Until it has a label, and for ever if it gets none, an audit counts against the upper bound."""
        for account in self._accounts(self.page):
            account.losses += bound.losses_if_wrong(probability)
        return Audit(probability, guess, strength, self.page)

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


def _post(account: Account, audit: Audit, outcome: int, sign: int) -> None:
    represented = sign * (1 - audit.probability) / audit.probability
    account.audits += sign
    account.represented += represented
    if outcome == audit.guess:
        account.losses -= sign * bound.losses_if_wrong(audit.probability)
    else:
        account.gains += sign * bound.gains_if_wrong(audit.probability)
        account.wrongly_given[audit.guess] += represented
        account.missed[outcome] += represented
