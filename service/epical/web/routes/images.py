"""An event's image, which the page cannot load by itself: it may be a file, or in a format of phones."""

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from epical.web.routes.bodies import Body
from epical.web.site import Caller, TheSite
from oracle_adapters import ImageError

router = APIRouter(tags=["images"])


class WantedImage(Body):
    name: str = Field(description="The value of one of the session's `image_fields`, as the event has it.")
    size: int = Field(1600, ge=32, le=4096, description="The most pixels in width and in height.")


class Picture(BaseModel):
    url: str = Field(description="A data URL of a JPEG, which is upright and has no metadata.")


@router.post("/image")
def image(site: TheSite, person: Caller, wanted: WantedImage) -> Picture:
    """Of an item that was dealt to the caller. One who may browse can have that of any event just shown."""
    images, found = site.runtime.reader.images, None
    if images:
        found = images.store.recall(wanted.name, site.access.dealt_images, person.name)
        found = found or (
            images.store.recall(wanted.name, site.runtime.reader.shown_images)
            if site.may_browse(person)
            else None
        )
    if not found:
        raise HTTPException(404, "No event that you were shown has this image. Load the page again.")
    try:
        return Picture(url=found.data_url(wanted.size))
    except ImageError as error:
        raise HTTPException(404, f"This image cannot be shown: {error}.") from None
