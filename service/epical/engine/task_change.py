"""What a change of the task, in its file or on the page, does to the state. Every answer is kept."""

from epical.control.error_control import ErrorControl
from epical.control.novelty import NoveltyControl
from epical.control.recall import Search
from epical.engine.labels.reservoir import Reservoir
from epical.engine.queries.casebook import Casebook
from epical.engine.scorer import Tally
from epical.engine.state import Setup, State
from epical.errors import UsageError
from epical.label_space import NO_LABEL
from epical.task.labels_in_force import new_renames


class TaskChange:
    def __init__(self, before: Setup, now: Setup, reference_name: str):
        if [*before.questions.items()] != [*now.questions.items()]:
            raise UsageError(
                f"the state holds answers to {_described(before)}, and the task now has {_described(now)}. "
                "Put the task back as it was, or give it a new name or state folder."
            )
        self.any = before != now
        gone = {*now.renamed_labels} - {*now.labels}
        self.renames = new_renames(before.renamed_labels, now.renamed_labels, gone)
        self.new_renames = {old: new for old, new in self.renames.items() if old in before.labels}
        """Without the lines that an earlier start has applied."""
        renamed = [self.renames.get(label, label) for label in before.labels]
        self._features, self._now = before.features != now.features, now
        self._reference = before.reference != now.reference
        self.new_reference = reference_name if self._reference else None
        self._chain_changed = before.chain != now.chain
        self.added_labels = [label for label in now.labels if label not in renamed]
        self.changes_labels = sorted(renamed) != sorted(now.labels)
        self.voids_audits = self._reference or self.changes_labels
        self._places = [] if self.voids_audits else list(map(now.labels.index, renamed))
        """Where each of the old labels is in the list now."""
        self._codings = before.label_space.coding, now.label_space.coding
        self.needs_rebuild = renamed != now.labels or self._features or before.model != now.model

    def apply_to_state(self, state: State) -> None:
        """Error control measured another model. Audits speak of published labels, so their account holds,
        unless "wrong" has changed its meaning."""
        state.setup, new = self._now, State.new(self._now, 0)
        if self.needs_rebuild or self._reference:
            state.evidence.control = ErrorControl(alarms=state.evidence.control.alarms)
            state.evidence.novelty, state.evidence.search = NoveltyControl(), Search()
            state.scoring.tally = Tally(state.scoring.tally.imputed)
            state.scoring.policy.sought_labels = []
        if self._voids_votes:
            state.scoring.trusts = {}
            self._restart_pool(state)
        evidence, tally = state.evidence, state.scoring.tally
        if self.voids_audits:
            evidence.void_audits(self._codings[1].width)
            state.counts.uncover()
            state.drop_periods()
            state.scoring.policy, state.scoring.tally = new.scoring.policy, new.scoring.tally
        else:
            order = sorted(range(len(self._places)), key=self._places.__getitem__)
            evidence.imputed.reorder(order)
            evidence.delegated.reorder(order)
            evidence.pooled.reorder(order)
            evidence.revised.reorder(order)
            for draw in state.periods.closed.draws if state.periods.closed else ():
                draw.label = self._renumbered(draw.label)
            tally.imputed[: len(order)] = tally.imputed[order]
        if self.any:
            state.backlog.finished_at = -1

    @property
    def _voids_votes(self) -> bool:
        return self.needs_rebuild or self._reference or self._chain_changed

    def _restart_pool(self, state: State) -> None:
        """Its survey holds the old model's guesses, and votes by their place in the old chain."""
        pool, state.reserve = state.pool, None
        if pool.phase == "publishing" and pool.covered.any():
            state.agenda.add("renewal")  # those that it has published have lost their proof
        pool.is_renewal &= pool.phase != "publishing" and not self.voids_audits
        if pool.phase != "closed" or pool.has_new_rows:
            pool.phase, pool.has_new_rows = "closed", True
            pool.has_stale_digests |= self._features

    def apply_to_sample(self, reservoir: Reservoir) -> None:
        reservoir.prune()
        if self._places != sorted(self._places):
            reservoir.renumber(self._renumbered)

    def apply_to_cases(self, book: Casebook) -> None:
        if self._features:
            book.refresh_features()
        if self._reference:
            book.refresh_trust()
        if self.voids_audits:
            book.drop_audits()
        if self._voids_votes:
            for case in book:
                if not (case.prediction or case.votes or case.audits):
                    continue
                case.prediction, case.votes = None, []
                for audit in case.audits:
                    audit.label = NO_LABEL if audit.label == NO_LABEL else self._renumbered(audit.label)
                    audit.former = None if audit.former is None else self._renumbered(audit.former)
                    audit.outcome = None if audit.outcome is None else self._renumbered(audit.outcome)
                book.touch(case)

    def _renumbered(self, number: int) -> int:
        before, now = self._codings
        return now.number(self._places[column] for column in before.columns_of(number))


def _described(setup: Setup) -> str:
    kinds = {name: "tags" if multiple else "one label" for name, multiple in setup.questions.items()}
    named = ", ".join(f"{name} ({kind})" for name, kind in kinds.items())
    return f"one question that takes {kinds['']}" if "" in kinds else f"the questions {named}"
