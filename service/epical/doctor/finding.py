"""The outcome of one check."""

from functools import partial
from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    subject: str
    seen: str
    mend: str = ""


ok = partial(Finding, "ok")
warning = partial(Finding, "warning")
"""The service will run, but perhaps not as its user means it to."""
problem = partial(Finding, "problem")
