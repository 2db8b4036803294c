"""A crowd without people: each worker is a simulated oracle, with their own accuracy and epiphanies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from oracle_adapters.contract import Answer, Decline, OracleContext, PureOracle, Query
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.crowd.workers import Workers
from oracle_adapters.questions import Label
from oracle_adapters.simulated import SimulatedSettings, TruthSettings, draw


class SimulatedCrowdSettings(VotingRule, TruthSettings):
    workers: int = Field(20, ge=1, le=200, description="How many workers there are.")
    accuracy: list[Annotated[float, Field(ge=0, le=1)]] = Field(
        [0.8], min_length=1, description="The share of right votes, dealt out to the workers in turn."
    )
    vote_cost: float = Field(0, ge=0, description="The cost of each vote.")
    max_cost: float | None = Field(None, ge=0, description="The most that it may ever spend.")

    @model_validator(mode="after")
    def _enough_workers(self) -> Self:
        if self.workers < self.min_votes:
            raise ValueError("there must be at least min_votes workers")
        return self

    def worker(self, number: int) -> SimulatedSettings:
        shared = SimulatedSettings.model_validate(self.model_dump(include=set(TruthSettings.model_fields)))
        noise = 1 - self.accuracy[number % len(self.accuracy)]
        return shared.model_copy(update={"name": f"{self.name}/{number}", "noise": noise})

    def build(self, context: OracleContext) -> PureOracle:
        return SimulatedCrowd(self, context)


class SimulatedCrowd(PureOracle):
    """Only the votes are simulated. The real crowd's code weighs them and says when to stop."""

    def __init__(self, settings: SimulatedCrowdSettings, context: OracleContext):
        self.delay_events = settings.delay_events
        self._settings = settings
        self._state = context.state
        self._salt = f"{context.seed}/{settings.name}"
        self._workers = Workers(context.form, context.state, context.renamed_labels)
        self._memories = {str(n): dict(self._state.get(f"memory/{n}", {})) for n in range(settings.workers)}
        self._voters = {
            name: settings.worker(int(name)).build(replace(context, state=memory))
            for name, memory in self._memories.items()
        }

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        settings = self._settings
        votes: dict[str, Label | None] = {}
        for name in self._in_turn(query):
            spent = round(self._state.get("spent", 0.0) + settings.vote_cost, 9)
            if settings.max_cost is not None and spent > settings.max_cost:
                cost = len(votes) * settings.vote_cost
                if verdict := settings.settle_early(votes, self._workers):
                    return Answer(query.id, verdict.label, cost=cost)
                return Decline(query.id, "max_cost is spent", cost)
            vote = self._voters[name].answer(query, event)
            if isinstance(vote, Decline):
                return vote
            votes[name], self._state["spent"] = vote.label, spent
            self._keep_memory(name)
            if verdict := settings.settle(votes, self._workers):
                return Answer(query.id, verdict.label, cost=len(votes) * settings.vote_cost)
        cost = len(votes) * settings.vote_cost
        if len(votes) >= settings.min_votes and (verdict := settings.settle(votes, self._workers, last=True)):
            return Answer(query.id, verdict.label, cost=cost)
        return Decline(query.id, "too few workers are left who are not spammers", cost)

    def show(self, events: Sequence[Mapping[str, Any]]) -> None:
        for name, voter in self._voters.items():
            voter.show(events)
            self._keep_memory(name)

    def _in_turn(self, query: Query) -> Iterator[str]:
        shuffled = sorted(self._voters, key=lambda name: draw(self._salt, query.id, name))
        return (name for name in shuffled if not self._workers.is_spammer(name))

    def _keep_memory(self, name: str) -> None:
        if self._memories[name] != self._state.get(f"memory/{name}", {}):
            self._state[f"memory/{name}"] = dict(self._memories[name])
