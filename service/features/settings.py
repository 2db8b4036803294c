"""The `[input]` table."""

from pydantic import Field

from service.settings import Table


class InputSettings(Table):
    id: str = Field("id", description="The field that identifies an event.")
    text: list[str] = Field([], description="Fields to split into words and word pairs.")
    ignore: list[str] = Field([], description="Fields that reach neither the learner nor a labeller.")
