"""The `[web]` table."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from service.settings import Table

# These go into headers, so nothing but a scheme, a host and a port may pass.
Origin = Annotated[str, Field(pattern=r"^https?://([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?/?$")]


class WebSettings(Table):
    host: str = Field("127.0.0.1", description="The address that the labelling page binds to.")
    port: int = Field(8080, ge=0, le=65535, description="Its port; 0 takes any free one.")
    public_url: Origin | None = Field(
        None,
        description="Where people reach the page through a TLS proxy, such as https://labels.example.org.",
    )
    labellers_file: Path | None = Field(
        None,
        description="The labellers and the hashes of their tokens, kept by `epical labellers`. "
        "Without it, a token is made at each start and its link is printed.",
    )
    image_origins: list[Origin] = Field(
        [], description="Sites that an event's images may be loaded from, such as https://cdn.example.org."
    )
    requests_per_second: float = Field(
        30, gt=0, description="The lasting rate allowed to each person; a burst may be five times as many."
    )
