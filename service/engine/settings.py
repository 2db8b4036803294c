"""The tables that steer the core: `[learner]`, `[budget]`, `[limits]` and `[output]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from service.settings import Table

DEFAULT_TARGET_ERROR = 0.02


class LearnerSettings(Table):
    target_error: float | None = Field(
        None,
        gt=0,
        lt=0.5,
        description="The share of imputed labels that may be wrong; 0.02 if no rule is set.",
    )
    mellowness: float | None = Field(
        None, gt=0, le=1000, description="A fixed mellowness, instead of a target."
    )
    preset: Literal["paper"] | None = Field(None, description="The paper's own online rule.")
    audit_rate: float | None = Field(
        None, ge=0, le=0.5, description="The share of would-be imputed events that is asked about anyway."
    )
    min_recall: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(
        {}, description="For a label, the share of its events that must get it."
    )

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.target_error is not None and (self.mellowness or self.preset):
            raise ValueError("set either target_error, or mellowness or preset")
        return self

    @property
    def target(self) -> float | None:
        return None if self.mellowness or self.preset else self.target_error or DEFAULT_TARGET_ERROR


class BudgetSettings(Table):
    max_open_queries: int = Field(10_000, ge=1, description="The most queries that may wait for an answer.")


class LimitSettings(Table):
    remembered_ids: int = Field(
        200_000, ge=1000, description="Recent records whose id and content are remembered."
    )


class OutputSettings(Table):
    include_event: bool = Field(False, description="Copy the event into each of its label records.")
