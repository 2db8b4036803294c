"""Values in the stack's `.env` that Compose would not pass on as they are written."""

import re
from collections.abc import Iterator
from pathlib import Path

from epical.doctor.finding import Finding, problem, warning

_UNQUOTED = re.compile(r"^[ \t]*(?:export +)?(\w+)[ \t]*=(?![ \t]*')(.*?)(?: #.*)?$", re.MULTILINE)
_BARE_VARIABLE = re.compile(r"(?<!\\)\$[A-Za-z_]")
"""With braces, a variable is surely meant."""
_MEND = "Put the value in single quotes. Where you mean a variable, write it as ${NAME}."


def check_env_file(path: Path) -> Iterator[Finding]:
    """No finding shows a value, which may be a secret."""
    text = path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""
    for name, value in _UNQUOTED.findall(text):
        if _BARE_VARIABLE.search(value.replace("$$", "")):
            yield problem(str(path), f"Compose takes a `$` in {name} for a variable, and replaces it", _MEND)
        elif "$$" in value:
            yield warning(str(path), f"Compose makes one `$` of the `$$` in {name}", _MEND)
