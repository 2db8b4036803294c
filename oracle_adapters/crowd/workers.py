"""What the votes so far say about each worker, and so what new votes say about a label."""

import math
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

from oracle_adapters.crowd.confusion import plus
from oracle_adapters.crowd.tallies import OneLabel, Tags, Tally
from oracle_adapters.label_reader import LabelReader
from oracle_adapters.questions import Choice, Form, Label

Votes = Mapping[str, Label | None]
"""By worker. None is "I don't know"."""

MIN_INFORMEDNESS = 0.3
HONEST_GOLD_ACCURACY = 0.8
SPAM_ODDS = 100.0


class Workers:
    def __init__(
        self, form: Form, state: MutableMapping[str, Any], renamed: Mapping[str, str] = MappingProxyType({})
    ):
        self._form = form
        self._state = state
        self._reader = LabelReader(form, renamed)
        self._tallies = [
            (Tags if each.multiple else OneLabel)(each, state, renamed) for each in form.questions
        ]

    def valid(self, votes: Votes) -> Votes:
        """Under the labels' present names, and without the votes for a label that is gone."""
        valid: dict[str, Label | None] = {}
        for worker, vote in votes.items():
            with suppress(ValueError):
                if vote is None or (vote := self._reader.read(vote)) is not None:
                    valid[worker] = vote
        return valid

    def likeliest(self, votes: Votes) -> tuple[Label | None, float]:
        """With the chance of its least certain tag or answer."""
        found = [tally.likeliest(own) for tally, own in self._by_question(votes)]
        return self._form.joined([choice for choice, _ in found]), min(support for _, support in found)

    def learn(self, votes: Votes) -> None:
        """Count the votes on a settled query."""
        for tally, own in self._by_question(votes):
            tally.confusions.learn(list(tally.polls(own).values()))
        for worker in (worker for worker, vote in votes.items() if vote is None):
            self._note(worker, "dont_know")

    def grade(self, worker: str, vote: Label | None, truth: Label) -> None:
        """Count a vote on a gold question."""
        for tally, own in self._by_question({"vote": vote, "truth": truth}):
            is_right = "vote" in own and tally.passes(own["vote"], own["truth"])
            self._note(worker, tally.question.prefix + ("gold_right" if is_right else "gold_wrong"))
            for poll in tally.polls(own).values() if "vote" in own else ():
                tally.confusions.count(worker, poll["vote"], {poll["truth"]: 1.0})
        if vote is None:
            self._note(worker, "dont_know")

    def has_voted(self, worker: str) -> bool:
        return f"worker/{worker}" in self._state

    def is_spammer(self, worker: str) -> bool:
        return self._fails_gold(worker) or self._is_uninformative(worker) or self._never_knows(worker)

    def _fails_gold(self, worker: str) -> bool:
        """A sequential test of guessing against honest work. Only gold catches workers who collude."""
        record, odds = self._record(worker), 0.0
        for each in self._form.questions:
            chance = 1 / (2 if each.multiple else len(each.labels))
            right, wrong = (record.get(f"{each.prefix}gold_{kind}", 0) for kind in ("right", "wrong"))
            odds += right * math.log(chance / HONEST_GOLD_ACCURACY)
            odds += wrong * math.log((1 - chance) / (1 - HONEST_GOLD_ACCURACY))
        return odds > math.log(SPAM_ODDS)

    def _is_uninformative(self, worker: str) -> bool:
        """Youden's J is 0 for a guesser, and also for one who always gives the commonest label."""
        evidence = above_chance = 0.0
        for true, given, agreed in (tally.confusions.margins(worker) for tally in self._tallies):
            if total := true.sum():
                evidence += true @ (total - true) / total
                above_chance += agreed - true @ given / total
        if evidence < 1:
            return False
        return bool(above_chance / evidence + 2 * math.sqrt(0.5 / evidence) < MIN_INFORMEDNESS)

    def _never_knows(self, worker: str) -> bool:
        """Only queries that others could settle are counted, so a truly unknown region is no fault."""
        dont_know = self._record(worker).get("dont_know", 0)
        known = (tally.confusions.margins(worker).true.sum() for tally in self._tallies)
        return bool(dont_know >= 20 and dont_know > 9 * min(known))

    def _by_question(self, votes: Votes) -> Iterator[tuple[Tally, dict[str, Choice]]]:
        valid = self.valid(votes).items()
        choices = {worker: self._form.choices(vote) for worker, vote in valid if vote is not None}
        for at, tally in enumerate(self._tallies):
            yield tally, {worker: own[at] for worker, own in choices.items()}

    def _record(self, worker: str) -> Mapping[str, Any]:
        return dict(self._state.get(f"worker/{worker}", {}))

    def _note(self, worker: str, what: str) -> None:
        self._state[f"worker/{worker}"] = plus(self._record(worker), {what: 1})
