"""What the current model says of events that the caller brings.

It is for deciders only, since a labeller could bring the question on their screen and copy the guess.
"""

from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from epical.events.values import as_message
from epical.runtime.prediction import ROWS_AT_ONCE, Model, NoModelError
from epical.web.routes.bodies import Body
from epical.web.site import Deciding, TheSite

router = APIRouter(tags=["predictions"])


class Events(Body):
    events: list[dict[str, Any]] = Field(max_length=ROWS_AT_ONCE)


class Predicted(BaseModel):
    id: str | None = Field(description="The event's id, or else its place in the request, from 1.")
    label: str | None = Field(description="Null if the event is rejected.")
    confidence: float | None
    reason: str | None = Field(None, description="Why the event is rejected.")


@router.post("/predictions", response_model_exclude_unset=True)
def predict(site: TheSite, _: Deciding, body: Events) -> list[Predicted]:
    """The current model's label for each event, in their order. Nothing is asked, kept or published."""
    try:
        model = site.runtime.inspect(Model.of)
    except NoModelError:
        raise HTTPException(409, "There is no model yet: no question has been answered.") from None
    rows = [as_message(event, str(place)) for place, event in enumerate(body.events, 1)]
    return [Predicted(**each) for each in model.predict(rows)]
