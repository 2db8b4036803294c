"""When a period opens and closes, and which labels it has."""

from math import ceil, inf

from epical.control.forecast import usual_draws
from epical.engine.core import Part
from epical.engine.messages import Moment
from epical.engine.period_progress import Period
from epical.parameters import PERIOD


class Calendar(Part):
    def labels(self, period: Period) -> int:
        return max(0, self._counts.by_era.get(period.era, 0) + self.strays(period) - period.max_departures)

    def strays(self, period: Period) -> int:
        return self._counts.by_era[period.first_era] if period.first_era < period.era else 0

    @property
    def in_force(self) -> int:
        """The unchecked labels of all periods."""
        counts, periods = self._counts, self._periods
        departures = sum(each.max_departures for each in (periods.open, periods.closed) if each)
        return max(0, counts.unchecked - counts.uncovered - periods.earlier_departures - departures)

    @property
    def unproved(self) -> int:
        """The labels in force whose proof has yet to end."""
        return sum(map(self.labels, self._periods.unproved))

    @property
    def proved(self) -> int:
        return max(0, self.in_force - self.unproved)

    @property
    def has_ended(self) -> bool:
        return self._periods.ended_at_event == self._counts.events

    def due_at(self, period: Period) -> float:
        """By the clock alone. One whose proof would audit too much of it runs on."""
        settings = self._task.learner
        assert settings.target
        is_worthwhile = PERIOD.max_audited_share * self.labels(period) >= usual_draws(settings.target)
        return period.opened_at + settings.period_seconds if is_worthwhile else inf

    def is_due(self, period: Period) -> bool:
        """A pause counts the later, the more has been proved already. So frequent bursts share a proof."""
        now, labels = self._router.now, self.labels(period)
        if not labels or period.mends:
            return bool(labels)
        if self.has_ended:
            return not self._has_backlog
        if (due_at := self.due_at(period)) == inf:
            return False
        has_doubled = self._counts.events >= max(self._task.learner.prove_after, 2 * period.events_before)
        pause = PERIOD.quiet_seconds * (1 + self.proved / labels) ** 2
        is_quiet = now - self._core.last_event_at > pause and not self._has_backlog
        return has_doubled or is_quiet or now >= due_at

    def begin(self, wrong_share: float, estimate: float) -> None:
        """Any labels so far count as proved already, with that bound."""
        self._periods.earlier_departures = 0
        self._learner.training.version += self._counts.unchecked > 0
        periods, labels = self._periods, self.proved
        periods.earlier_wrong, periods.earlier_estimate = ceil(wrong_share * labels - 1e-6), estimate * labels
        self._open(self._moment() if self._counts.published else Moment())

    def announce(self, period: Period) -> None:
        """From now on records have a new model version. Scorers take a moment to hear of it."""
        self._learner.training.version += 1
        period.closed_at, period.before_version = self._router.now, self._learner.version

    def close(self, period: Period) -> None:
        periods = self._periods
        assert period.closed_at is not None
        if last := periods.closed:
            periods.earlier_wrong = periods.wrong
            periods.earlier_estimate += last.estimate
            periods.earlier_departures += last.max_departures
        periods.closed = period
        self._open(self._moment()._replace(at=period.closed_at, model_version=period.before_version))

    def reopen(self, period: Period) -> Period:
        """The closed period takes in the open one. All their labels are strays until a pass has seen them."""
        self._counts.by_era = {period.first_era: self.unproved}
        later = self._periods.open
        assert later
        self._periods.closed = None
        merged = self._open(period.since.earliest(later.since), period.first_era)
        merged.departures = period.max_departures + later.max_departures
        merged.mends, merged.attempt = period.mends + 1, period.attempt + bool(period.draws)
        merged.opened_at, merged.answers_to_confirm = period.opened_at, period.answers_to_confirm
        merged.spent = period.spent + len(period.draws)
        return merged

    @property
    def _has_backlog(self) -> bool:
        """Events that have come will still get labels, which should share the proof."""
        agenda, counts = self._agenda, self._counts
        is_pass_due = agenda.stranded and counts.answers + counts.abstentions > agenda.backlog_replies
        has_pass = self._core.host.rereads and (agenda.running or (is_pass_due and self._budget.room()))
        return bool(self._router.backlog or has_pass)

    def _moment(self) -> Moment:
        return self._core.moment()._replace(model_version=self._learner.version)

    def _open(self, since: Moment, first_era: int | None = None) -> Period:
        counts, periods = self._counts, self._periods
        counts.era += 1
        first_era = counts.era if first_era is None else first_era
        periods.open = Period(counts.era, first_era, since, self._router.now, counts.events)
        oldest = (periods.closed or periods.open).first_era
        counts.by_era = {era: count for era, count in counts.by_era.items() if era >= oldest} | {
            counts.era: 0
        }
        self._core.reservoir.prune()
        return periods.open
