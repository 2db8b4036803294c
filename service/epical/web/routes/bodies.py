"""What all requests have in common."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

EventId = Annotated[str, Field(max_length=4096)]
Label = Annotated[str, Field(max_length=200, description="One of the task's labels.")]
Limit = Annotated[int, Query(ge=1, le=100, description="The most to list.")]
Number = Annotated[int, Field(ge=0, lt=2**63)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
