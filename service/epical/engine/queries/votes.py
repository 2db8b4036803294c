"""With a target, the label of an oracle before the reference is a vote: evidence, and not yet an answer."""

import numpy as np

from epical.control.trust import Trust, Vote, Votes, log_odds
from epical.engine.answers.log import AnswerLog
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.cases import Case, IssuedQuery
from epical.engine.scorer import Scorer
from epical.engine.state import State
from epical.parameters import TRUST
from epical.task.schema import Task


class VoteKeeper:
    def __init__(self, task: Task, book: Casebook, scorer: Scorer, log: AnswerLog, state: State):
        self._chain = [oracle.name for oracle in task.oracles]
        self.voters = task.voters
        self._book, self._scorer, self._log = book, scorer, log
        self._random, self._counts = state.check_random, state.counts.oracles
        trusts = scorer.state.trusts
        scorer.state.trusts = {name: trusts.get(name) or Trust.new(len(task.labels)) for name in self.voters}

    @property
    def last_useful(self) -> int:
        """The place in the chain of the last oracle whose votes are worth having, or -1."""
        return max((at for at, name in enumerate(self.voters) if not self._adds_nothing(name)), default=-1)

    def trust(self, oracle: str) -> Trust:
        return self._scorer.state.trusts[oracle]

    def useful_after(self, place: int) -> str:
        return next(name for name in self._chain[place + 1 :] if not self._adds_nothing(name))

    def next_oracle(self, after: str | None = None) -> str:
        """One that adds nothing is passed over, but for a few trials in case that changes."""
        place = self._chain.index(after) if after else -1
        if self._adds_nothing(self._chain[place + 1]) and self._random.draw() < TRUST.trial_rate:
            return self._chain[place + 1]
        return self.useful_after(place)

    def take(self, case: Case, vote: Vote) -> None:
        self.attach(case, vote)
        self.trust(vote.oracle).note(Votes.of([vote], self._scorer.coding), np.array([vote.odds]))

    def attach(self, case: Case, vote: Vote) -> None:
        """With the model's opinion of it, which must be taken before the event is learned."""
        vote.odds = float(log_odds(self._scorer.chances(case.kept, vote.label).prod()))
        case.votes = [*(each for each in case.votes if each.oracle != vote.oracle), vote]
        self._book.touch(case)

    def withdraw(self, case: Case, query: IssuedQuery) -> bool:
        """The query's answer was undone or changed. Return whether it had been a vote."""
        others = [vote for vote in case.votes if vote.query_id != query.id]
        if was_vote := others != case.votes:
            case.votes = others
            self._book.touch(case)
        return was_vote

    def compare(self, case: Case) -> None:
        """The reference has labelled it."""
        for oracle in {vote.oracle for vote in case.votes}.intersection(self.voters):
            trust = self.trust(oracle)
            trust.comparisons += 1
            if trust.wants_fit:
                self._fit(oracle)

    def _fit(self, oracle: str) -> None:
        entries = [entry for entry in self._log.in_force(slice(-TRUST.max_answers, None)) if entry.trusted]
        compared = [
            (vote, self._log.labels.number(entry.label))
            for entry, case in zip(entries, self._book.of_entries(entries), strict=True)
            for vote in case.votes
            if vote.oracle == oracle
        ]
        votes = [vote for vote, _ in compared]
        odds, agreed = (
            np.array([(vote.odds, vote.label == label) for vote, label in compared]).reshape(-1, 2).T
        )
        self.trust(oracle).fit(Votes.of(votes, self._scorer.coding), odds, agreed)

    def _adds_nothing(self, oracle: str) -> bool:
        counts = self._counts[oracle]
        only_abstains = counts.abstentions > TRUST.abstentions_per_vote * (counts.answers + 10)
        return oracle in self.voters and (only_abstains or self.trust(oracle).adds_nothing)
