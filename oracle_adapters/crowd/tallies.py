"""How the votes on one question are counted: as one choice, or as a yes or no for each tag."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

from oracle_adapters.crowd.confusion import Confusions
from oracle_adapters.questions import Choice, Question, as_list


class Tally(ABC):
    def __init__(
        self,
        question: Question,
        outcomes: Sequence[str],
        state: MutableMapping[str, Any],
        renamed: Mapping[str, str],
    ):
        self.question = question
        self.confusions = Confusions([question.prefix + each for each in outcomes], state, renamed)

    @abstractmethod
    def polls(self, votes: Mapping[str, Choice]) -> dict[str | None, dict[str, str]]:
        """Each worker's outcome, for every matter that is voted on by itself."""

    @abstractmethod
    def choice(self, winners: Mapping[str | None, str]) -> Choice:
        """From the outcome of each of the polls."""

    @abstractmethod
    def passes(self, vote: Choice, truth: Choice) -> bool:
        """Whether a vote on a gold question counts as right."""

    def likeliest(self, votes: Mapping[str, Choice]) -> tuple[Choice, float]:
        """With the chance of its least certain part."""
        winners, support = {}, 1.0
        for matter, poll in self.polls(votes).items():
            posterior = self.confusions.posterior(poll)
            winners[matter] = winner = self.confusions.outcomes[int(posterior.argmax())]
            # A common outcome can be the likeliest against every vote. That is the prior, not the crowd.
            support = min(support, posterior.max() if winner in poll.values() else 0)
        return self.choice(winners), support


class OneLabel(Tally):
    def __init__(self, question: Question, state: MutableMapping[str, Any], renamed: Mapping[str, str]):
        super().__init__(question, question.labels, state, renamed)

    def polls(self, votes: Mapping[str, Choice]) -> dict[str | None, dict[str, str]]:
        return {None: {worker: f"{self.question.prefix}{vote}" for worker, vote in votes.items()}}

    def choice(self, winners: Mapping[str | None, str]) -> Choice:
        return winners[None].removeprefix(self.question.prefix)

    def passes(self, vote: Choice, truth: Choice) -> bool:
        return vote == truth


class Tags(Tally):
    """A worker has one matrix for all tags, as most are too rare for one of their own.

    Each tag that somebody gave is a poll. All the others are one more, so that the crowd asks on until
    it is sure that nothing was missed, and so that a thousand easy noes make nobody look good.
    """

    def __init__(self, question: Question, state: MutableMapping[str, Any], renamed: Mapping[str, str]):
        super().__init__(question, ("tag left out", "tag given"), state, renamed)

    def polls(self, votes: Mapping[str, Choice]) -> dict[str | None, dict[str, str]]:
        given = dict.fromkeys(tag for vote in votes.values() for tag in as_list(vote))
        outcomes = self.confusions.outcomes
        return {
            tag: {worker: outcomes[tag in as_list(vote)] for worker, vote in votes.items()}
            for tag in (*given, None)
        }

    def choice(self, winners: Mapping[str | None, str]) -> Choice:
        return sorted(tag for tag, won in winners.items() if tag and won == self.confusions.outcomes[True])

    def passes(self, vote: Choice, truth: Choice) -> bool:
        """At least half of the tags, given or due, are right."""
        return 2 * len(set(vote) & set(truth)) >= len({*vote, *truth})
