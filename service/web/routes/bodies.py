"""What the bodies of all requests have in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

EventId = Annotated[str, Field(max_length=4096)]
Label = Annotated[str, Field(max_length=200, description="One of the task's labels.")]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
