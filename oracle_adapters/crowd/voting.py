"""When to stop buying votes, and what they then say."""

from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, Field, model_validator

from oracle_adapters.crowd.workers import Votes, Workers
from oracle_adapters.questions import Label


@dataclass(frozen=True, slots=True)
class Verdict:
    label: Label | None
    """None is an abstention."""


class VotingRule(BaseModel):
    """The keys that the real crowd and the simulated one share."""

    min_votes: int = Field(2, ge=1, le=100, description="The fewest votes that settle a query.")
    max_votes: int = Field(10, ge=1, le=100, description="The most votes bought for a query.")
    confidence: float = Field(
        0.97, gt=0.5, lt=1, description="Voting stops once a label is this probable, given who voted."
    )
    agreement: float = Field(
        0.6, ge=0.5, lt=1, description="At `max_votes`, the crowd abstains unless a label is more probable."
    )
    dont_know_votes: int = Field(
        2, ge=1, description='It abstains once this many votes, and half of all, are "I don\'t know".'
    )

    @model_validator(mode="after")
    def _votes_in_order(self) -> Self:
        if self.min_votes > self.max_votes:
            raise ValueError("min_votes must not be above max_votes")
        return self

    def verdict(self, votes: Votes, workers: Workers, *, last: bool = False) -> Verdict | None:
        """None asks for another vote. `last` says that there will be none."""
        last, votes = last or len(votes) >= self.max_votes, workers.valid(votes)
        dont_know = sum(vote is None for vote in votes.values())
        if 2 * dont_know >= len(votes) and (last or dont_know >= self.dont_know_votes):
            return Verdict(None)
        label, support = workers.likeliest(votes)
        if last:
            return Verdict(label if support > self.agreement else None)
        if len(votes) - dont_know >= self.min_votes and support >= self.confidence:
            return Verdict(label)
        return None

    def settle(self, votes: Votes, workers: Workers, *, last: bool = False) -> Verdict | None:
        """The verdict, after which a label teaches `workers` about those who voted."""
        verdict = self.verdict(votes, workers, last=last)
        if verdict and verdict.label is not None:
            workers.learn(votes)
        return verdict

    def settle_early(self, votes: Votes, workers: Workers) -> Verdict | None:
        """What the votes so far say, when time, money or workers have run out.

        None if they are too few or too divided. That is no abstention: more votes might have settled it.
        """
        if len(votes := workers.valid(votes)) < self.min_votes:
            return None
        verdict = self.settle(votes, workers, last=True)
        first, *others = votes.values()
        if all(vote == first for vote in others):
            return Verdict(first)
        return verdict if verdict and verdict.label is not None else None
