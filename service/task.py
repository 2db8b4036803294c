"""The task file."""

from typing import Any

from pydantic import Field, SerializeAsAny, field_validator

from oracle_adapters import OracleSettings
from oracle_adapters.registry import settings_class
from service.engine.settings import BudgetSettings, LearnerSettings, LimitSettings, OutputSettings
from service.features.settings import InputSettings
from service.settings import Table


class Task(Table):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$", description="The prefix of the topics.")
    question: str = Field("Which label fits?", description="What an oracle is asked.")
    guidelines: str = Field("", description="How to decide, shown with the question.")
    labels: list[str] = Field(min_length=2, max_length=100, description="The possible labels.")
    input: InputSettings = InputSettings()
    learner: LearnerSettings = LearnerSettings()
    budget: BudgetSettings = BudgetSettings()
    limits: LimitSettings = LimitSettings()
    output: OutputSettings = OutputSettings()
    oracles: list[SerializeAsAny[OracleSettings]] = Field(min_length=1, description="The chain, in order.")

    @field_validator("oracles", mode="before")
    @classmethod
    def _by_kind(cls, tables: Any) -> Any:
        return [settings_class(table["kind"]).model_validate(table) for table in tables]

    @property
    def hidden_fields(self) -> list[str]:
        return [name for oracle in self.oracles for name in oracle.hidden_fields()]
