"""Decides when a pass is due, and when it must wait. The runtime reads the events for it."""

from epical.control.error_control import ErrorControl
from epical.control.policy import ASK_ALL
from epical.engine.agenda import Pass
from epical.engine.causes import Causes
from epical.engine.core import Core, Part
from epical.engine.messages import Moment, PassBegins, PassEnds, Refusal, RelabelRequest, Reread
from epical.engine.moves import Moves
from epical.engine.period_calendar import Calendar
from epical.engine.pool.pool import Pool
from epical.engine.queries.cases import Stage
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.relabel.change_point import ChangeSearch
from epical.engine.relabel.rechecker import Rechecker
from epical.engine.relabel.revisit import Revisit
from epical.engine.relabel.selection import NEEDS_PROOF
from epical.engine.task_change import TaskChange
from epical.parameters import RELABEL


class Relabeller(Part):
    def __init__(self, core: Core, moves: Moves, revisit: Revisit, pool: Pool | None):
        super().__init__(core)
        self.agenda, self.selection, self.revisit = core.state.agenda, revisit.selection, revisit
        self._moves, self._pool, self._causes = moves, pool, Causes(core)
        self._rechecker, self._search = Rechecker(core), ChangeSearch(core, moves, revisit)
        self.has_ended = False

    @property
    def due(self) -> Pass | None:
        """The pass that would begin now."""
        agenda = self.agenda
        if agenda.running or not (agenda.queue or agenda.stranded):
            return None
        queued = [*agenda.queue, *([Pass("backlog", agenda.stranded)] if agenda.stranded else [])]
        if queued[0].cause == "meaning":
            # It knows the labels that no audit covers by their model version, which other passes would raise.
            del queued[1:]
        return next((each for each in queued if self._is_ready(each) and not self.must_wait(each)), None)

    @property
    def holds_pool(self) -> bool:
        is_busy = bool(self.agenda.running) or self.agenda.is_queued("renewal") or self._rechecker.is_asking
        return is_busy and self._progress.phase != "publishing"

    def must_wait(self, running: Pass) -> bool:
        """A pass keeps to the pace of its audits, so that they can correct it."""
        router, policy = self._router, self._scoring.policy
        rebuild_at = self._learner.training.rebuild_at
        if self._is_pool and self._progress.phase == "publishing":
            return True
        if running.cause in ("names", "renewal"):
            return False
        if self._rechecker.is_asking or (rebuild_at is not None and rebuild_at <= router.now):
            return True
        if self._is_pool:
            return False
        if self._search.is_waiting(running):
            return True
        if policy.threshold >= ASK_ALL and (router.backlog >= RELABEL.max_open or not self._budget.room()):
            return True
        if policy.audit_probability and not self._budget.has_spare_audit:
            return True
        awaited = () if router.reference in router.simulated else router.open[router.reference].values()
        return sum(case.queries[-1].priority >= CHECK_PRIORITY for case in awaited) >= RELABEL.max_open

    def take(self, given: RelabelRequest | PassBegins | Reread | PassEnds) -> Refusal | None:
        agenda, running = self.agenda, self.agenda.running
        match given:
            case RelabelRequest():
                return self._take_request(given)
            case PassBegins():
                self._begin(given)
            case Reread() if running and running.search is not None:
                running.done |= given.reached
                if self._search.take(running, given):
                    agenda.running = self._search.conclude(running)
            case PassEnds() if running and running.search is not None:
                agenda.running = self._search.conclude(running)
            case Reread() if running:
                self.revisit.take(running, given)
                running.done |= given.reached
            case PassEnds() if running:
                running.missed += given.missed
                if running.cause == "request" and running.since == Moment():
                    agenda.missed.clear()  # it has been wherever the others could not go
                agenda.running, agenda.missed[running.cause] = None, running.missed
                agenda.passes += 1
                self._finish(running)
        return None

    def range_of(self, request: RelabelRequest) -> Moment:
        """A pool has no order of time."""
        if self._is_pool:
            return Moment()
        return self.agenda.last_drift if request.since is None else Moment(request.since)

    def count_concerned(self, running: Pass) -> int:
        """About how many labels a pass would revisit, for when there are no records to tell."""
        counts = self._counts
        if running.cause == "backlog":
            return counts.evictions["provisional"]
        return min(counts.current["imputed"], counts.published - running.since.records)

    def follow_task(self, change: TaskChange) -> None:
        """Before any record is published under the new task."""
        agenda, renames = self.agenda, change.new_renames
        if agenda.rechecking:
            for labels in (agenda.rechecking.added, agenda.rechecking.redefined):
                labels[:] = [renames.get(label, label) for label in labels]
        self._rechecker.raise_for(change.added_labels, [])
        if not (self._causes.has_past and (renames or change.voids_audits)):
            return
        self._learner.training.version += 1
        if renames:
            agenda.renames.append((self._learner.version, renames))
        if change.voids_audits:
            self._uncover()
        if change.changes_labels:
            agenda.add("meaning")
        elif renames:
            agenda.add("names")

    def tend(self) -> bool:
        """At the end of each step. Return whether that may have left more to do."""
        agenda = self.agenda
        if agenda.redefined and self._progress.phase != "publishing":
            self._redefine()
        if agenda.running and agenda.running.cause == "backlog" and any(map(self._is_ready, agenda.queue)):
            agenda.interrupt()  # it may take as long as its audits do
        return self._rechecker.follow_up()

    def _take_request(self, request: RelabelRequest) -> Refusal | None:
        if unknown := [label for label in request.redefined if label not in self._task.labels]:
            return Refusal.of_label(request, unknown[0])
        agenda, running, since = self.agenda, self.agenda.running, self.range_of(request)
        if request.redefined:
            agenda.redefined += request.redefined
        elif not (running and running.cause == "request" and running.since == since):
            agenda.add("request", since)
            if since != Moment() and (agenda.missed.get("names") or agenda.missed.get("meaning")):
                agenda.add("names")  # an input may be back, with old names from before that range
        return None

    def _begin(self, begins: PassBegins) -> None:
        agenda = self.agenda
        if not (due := self.due):
            return
        if due.cause == "backlog":
            agenda.stranded, agenda.backlog_replies = None, self._replies
        else:
            agenda.queue.remove(due)
        if due.cause == "proof" and not self._reopen_period(due, has_lost=begins.has_lost):
            return
        if due.cause == "decision":
            self._learner.unlearn(by=self._router.now)  # a few more answers need not have brought on a fit
        if due.cause == "drift" and self._evidence.control.recovering and due.search is None:
            # No model could guide a search yet, so the events after the change teach one first.
            agenda.add("drift", due.since).search = {}
            due.since = agenda.after_drift
        elif due.cause == "drift" and not self._is_pool:
            self._search.begin(due)
        agenda.running, due.end = due, begins.end

    def _reopen_period(self, due: Pass, *, has_lost: bool) -> bool:
        """Return whether to mend it. Labels that a pass misses count as wrong, so then draws come first."""
        if not (period := self._periods.closed) or period.wrong is not None:
            return bool(self._periods.open and self._periods.open.mends)  # it was interrupted
        if has_lost and not period.has_lost_events:
            period.has_lost_events = True
            return False
        due.since = Calendar(self._core).reopen(period).since
        return True

    def _finish(self, running: Pass) -> None:
        """A proof cannot be split. So once a pass has changed some of a pool's labels, a renewal follows."""
        agenda, evidence = self.agenda, self._evidence
        self.selection.decided.forget()
        if running.cause == "meaning":
            agenda.covered_from = 0
        if not self._pool:
            if running.cause == "meaning":
                self._audit_old_answers()
            elif running.cause == "proof":
                self._cover_believed()
        elif running.cause not in NEEDS_PROOF:
            if running.revised and not running.missed:
                agenda.add("renewal")
        elif not running.missed:
            self._pool.renew()
        elif running.cause == "renewal":
            for label, count in running.returned.items():
                evidence.revised.take_off(count * self._coding.counts([self._labels.number(label)]))

    def _audit_old_answers(self) -> None:
        """Those of other oracles than the reference, as far as the budget goes."""
        for case in self._book.of_entries(self._log.believed()):
            last = self._ids.get(case.event_id)
            if last and last.era < self._counts.covered_era and self._budget.has_spare_audit:
                self._moves.audit_anew(case)
                self._book.spill()

    def _cover_believed(self) -> None:
        """Those of the mended period. They have cases, which a pass leaves alone."""
        for case in self._book.of_entries(self._log.believed()):
            for member in self._moves.carriers(case):
                if self.selection.is_stray(member.event_id):
                    self._moves.cover_believed(member)
            self._book.spill()

    def _is_ready(self, queued: Pass) -> bool:
        if queued.cause == "drift":  # New events teach the model what has changed, if any come.
            is_quiet = self.has_ended or self._router.now - self._core.last_event_at > RELABEL.quiet_seconds
            return is_quiet or not self._evidence.control.recovering
        if queued.cause != "backlog":
            return True
        gained, budget = self._replies - self.agenda.backlog_replies, self._budget
        waiting = self._book.stages[Stage.WAITING]
        has_room = 2 * len(waiting) <= waiting.capacity
        is_idle = not (self._router.backlog or budget.spending.contended) and budget.room() > 0
        # While the store stays full, a pass can only impute. It then waits until the replies have doubled.
        enough = max(RELABEL.backlog_replies, 0 if has_room else self.agenda.backlog_replies)
        return gained >= (1 if is_idle else enough)

    def _redefine(self) -> None:
        """As when a label is added, all that was concluded from the old answers is void."""
        agenda, evidence, pool = self.agenda, self._evidence, self._progress
        self._moves.void_audits()
        self._counts.uncover()
        self._state.drop_periods()
        self._core.reservoir.prune()
        evidence.control = ErrorControl(alarms=evidence.control.alarms)
        pool.has_new_rows |= pool.phase != "closed"
        pool.is_renewal = False
        self._rechecker.raise_for([], agenda.redefined)
        agenda.redefined = []
        if self._causes.has_past:
            self._learner.training.version += 1
            self._uncover()
            agenda.add("meaning")
        self._controller.update()

    def _uncover(self) -> None:
        """No audit speaks of any label so far. The model must have a version that no record has."""
        self.agenda.covered_from = self._learner.version
        self.agenda.interrupt()

    @property
    def _replies(self) -> int:
        return self._counts.answers + self._counts.abstentions
