"""The `[web]` table."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from epical.settings import SettingsTable

# These go into headers, so nothing but a scheme, a host and a port may pass.
_ORIGIN = re.compile(r"https?://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")


def _as_browsers_write_it(url: str) -> str:
    origin = url.lower().removesuffix("/")
    if not _ORIGIN.fullmatch(origin):
        raise ValueError("give a scheme and a host with no path, such as https://labels.example.org")
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


Origin = Annotated[str, AfterValidator(_as_browsers_write_it)]


class WebSettings(SettingsTable):
    host: str = Field("127.0.0.1", description="The address that the labelling page binds to.")
    port: int = Field(8080, ge=0, le=65535, description="Its port; 0 takes any free one.")
    public_url: Origin | None = Field(
        None,
        description="Where people reach the page through a TLS proxy, such as https://labels.example.org.",
    )
    labellers_file: Path | None = Field(
        None,
        description="The labellers and the hashes of their tokens, kept by `epical labellers`. "
        "Without it, the first start prints a link for one owner.",
    )
    history_file: Path | None = Field(
        None,
        description="The SQLite file of the page's history. By default it is in the state folder, "
        "or for `epical serve` it is NAME.history.sqlite beside the task file.",
    )
    image_origins: list[Origin] = Field(
        [], description="Sites that an event's images may be loaded from, such as https://cdn.example.org."
    )
    shortlist: int = Field(
        5,
        ge=0,
        le=10,
        description="How many likely labels the page shows first, with more than ten labels; 0 turns it off.",
    )
    requests_per_second: float = Field(
        30, gt=0, description="The lasting rate allowed to each person; a burst may be five times as many."
    )

    def url(self, bound_port: int | None = None) -> str:
        """Where a person opens the page."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{bound_port or self.port}"
