"""The `[oracles.prolific]` table."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from oracle_adapters.credentials import Address, Credentials

PROLIFIC_ID = r"^[A-Za-z0-9]{1,64}$"
MIN_HOURLY_REWARD = 6.0
"""Prolific's minimum in pounds. In dollars it is higher, and Prolific refuses the study itself."""


class ProlificSettings(Credentials):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

    project: str = Field(pattern=PROLIFIC_ID, description="The id of the project that will hold the study.")
    page_url: Address = Field(description="Where workers reach the labelling page: `[web] public_url`.")
    title: str = Field(min_length=1, description="The study's public name.")
    description: str = Field(min_length=1, description="What workers read before they take part.")
    reward: float = Field(gt=0, description="The pay for one submission, in pounds or dollars, not cents.")
    minutes: int = Field(ge=1, description="How long a submission takes.")
    items: int = Field(50, ge=1, description="The items in one submission, gold included.")
    min_open_queries: int = Field(1, ge=1, description="Recruit only while this many queries are open.")
    filter_set: str | None = Field(
        None, pattern=PROLIFIC_ID, description="The id of a filter set that limits who may take part."
    )
    publish: bool = Field(False, description="Publish the study and buy places. This spends money.")
    poll_seconds: float = Field(30, ge=0, description="How often to check on the study.")
    api_url: Address = Field("https://api.prolific.com", description="Prolific's API.")

    @model_validator(mode="after")
    def _fair_pay(self) -> Self:
        if (hourly := round(self.reward * 60 / self.minutes, 2)) < MIN_HOURLY_REWARD:
            raise ValueError(f"reward comes to {hourly:.2f} an hour; Prolific's minimum is 6 pounds")
        if hourly >= 100 * MIN_HOURLY_REWARD:
            raise ValueError(f"reward comes to {hourly:.2f} an hour; give it in pounds or dollars, not cents")
        return self
