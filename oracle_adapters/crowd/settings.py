"""The `crowd` oracle's table."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from oracle_adapters.contract import OracleContext, OracleError, OracleSettings
from oracle_adapters.crowd.attendance import Attendance
from oracle_adapters.crowd.ballots import Ballots
from oracle_adapters.crowd.desk import CrowdDesk
from oracle_adapters.crowd.gold import Gold
from oracle_adapters.crowd.invitations import Invitations
from oracle_adapters.crowd.prolific.recruiter import ProlificRecruiter
from oracle_adapters.crowd.prolific.settings import ProlificSettings
from oracle_adapters.crowd.recruiter import Recruiter
from oracle_adapters.crowd.voting import VotingRule
from oracle_adapters.field_paths import select
from oracle_adapters.label_reader import LabelReader
from oracle_adapters.leases import LeaseQueue
from oracle_adapters.questions import Label


class GoldQuestion(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    fields: dict[str, JsonValue] = Field(min_length=1, description="What is shown, as for a real event.")
    label: Label = Field(description="The right label.")


class CrowdSettings(VotingRule, OracleSettings):
    invitations_file: Path | None = Field(None, description="A file of secret invitations, one a worker.")
    prolific: ProlificSettings | None = Field(None, description="Recruit through Prolific instead.")
    vote_cost: float = Field(0, ge=0, description="What an invited worker is paid for each vote.")
    max_cost: float | None = Field(None, ge=0, description="The most that it may ever spend.")
    gold: list[GoldQuestion] = Field([], max_length=1000, description="Questions with a known label.")
    gold_rate: float = Field(0.1, ge=0, le=1, description="The share of a worker's items that are gold.")
    lease_seconds: float = Field(
        300, gt=0, description="A worker who is silent for this long loses their items to the others."
    )

    @model_validator(mode="after")
    def _one_source_of_workers(self) -> Self:
        if (self.invitations_file is None) == (self.prolific is None):
            raise ValueError("set either invitations_file or [oracles.prolific]")
        if self.prolific and (self.max_cost is None or self.vote_cost):
            raise ValueError("Prolific needs max_cost, and pays its `reward` instead of a vote_cost")
        if self.invitations_file and self.max_cost is not None and not self.vote_cost:
            raise ValueError("max_cost needs vote_cost")
        if not all(select(question.fields, self.fields) for question in self.gold):
            raise ValueError("a gold question has none of this oracle's `fields`, so it would show nothing")
        return self

    def build(self, context: OracleContext) -> CrowdDesk:
        reader = LabelReader(context.form, context.renamed_labels)
        try:
            labels = [reader.read(one.label) for one in self.gold]
        except ValueError as error:
            raise OracleError(f"a gold question's label {error}") from None
        ballots = Ballots(self, context, LeaseQueue(self.lease_seconds, context.state), self.timeout_seconds)
        # An id comes from all of a question's fields, so a change of `fields` repeats none to a worker.
        questions = {
            ballots.item_id(json.dumps(one.fields)): (select(one.fields, self.fields), label)
            for one, label in zip(self.gold, labels, strict=True)
            if label is not None
        }
        gold = Gold(questions, self.gold_rate, context.state)
        attendance = Attendance(ballots, self.min_votes, self.lease_seconds)
        return CrowdDesk(self.name, context, ballots, gold, self._recruiter(context), attendance)

    def _recruiter(self, context: OracleContext) -> Recruiter:
        if self.invitations_file:
            return Invitations(self.invitations_file, self.vote_cost, self.max_cost, context.state)
        assert self.prolific is not None
        return ProlificRecruiter(self.prolific, self.name, self.max_cost or 0, context)
