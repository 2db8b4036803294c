"""Which labels a person may change. Only someone who decides may replace what another person said."""

from epical.engine.labels.recent import Recent
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.cases import Case, IssuedQuery, Purpose
from epical.task.schema import Task

_SECOND_OPINIONS = (Purpose.REPEAT, Purpose.COMPARE, Purpose.RECHECK)


class Rights:
    def __init__(self, task: Task, book: Casebook, recent: Recent):
        self._book, self._recent = book, recent
        self._labels, self._reference = task.label_space, task.reference_oracle.name
        self._human_oracles = task.human_oracles
        self._language_models = [oracle.name for oracle in task.oracles if oracle.kind == "llm"]

    def may_correct(self, event_id: str, person: str) -> bool:
        """Without the right to decide, a person may correct only their own label or a model's."""
        if (case := self._book.current(event_id)) is None:
            found = self._recent.find(event_id)
            return not found or found.record["source"] != "queried"
        answer = self._book.answer_of(case)
        if answer is None or (answer.was_asked_for and answer.oracle in self._language_models):
            return True
        return answer.by == person and not answer.decision_id

    def may_change_answer(self, query_id: str, person: str) -> bool:
        found = self._book.with_query_id(query_id)
        return found is not None and self.protected_label(*found, person) is None

    def protected_label(self, case: Case, query: IssuedQuery, person: str | None) -> str | None:
        """The label, if any, that this labeller's answer or undo must leave as it is.

        Someone who decides is no exception: they have not seen that label, and can correct it later.
        """
        if person is None or query.oracle not in self._human_oracles or query is case.open_query:
            return None
        for vote in case.votes:
            if vote.query_id == query.id and vote.by != person:
                return self._labels[vote.label]
        if (answer := self._book.answer_of(case)) is None:
            return None
        if not answer.was_asked_for:
            return answer.label
        is_asked_to_check = answer.query_id != query.id and (
            query.purpose in _SECOND_OPINIONS or (query.oracle == self._reference and not answer.trusted)
        )
        # A query from before an undo no longer speaks for its labeller, once they have answered the next.
        is_overtaken = any(each.id == answer.query_id and each.serial > query.serial for each in case.queries)
        is_own = answer.by == person and answer.oracle == query.oracle and not is_overtaken
        return None if is_own or is_asked_to_check else answer.label
