"""The labels that `--labels` lists, some of which may hold commas."""

import re
from collections.abc import Sequence
from typing import Any

from epical.errors import UsageError
from epical.task.questions import MAX_LABELS

_ITEM = re.compile(r"""(\s*)(?:(["'“])((?:""|.)*?)(?:\2|”)\s*|([^,]*))(?:,|$)""")


def split_labels(text: str | None, events: Sequence[dict[str, Any]]) -> list[str]:
    """A shell takes the quotes off `"a, b",c`, so a label that the events hold is kept whole without them."""
    if text is None:
        return []
    cells = {value.strip() for event in events for value in event.values() if isinstance(value, str)}
    with_commas = sorted((cell for cell in cells if "," in cell and cell in text), key=len, reverse=True)
    whole = [cell for cell in with_commas if cell != text.strip()]
    labels, gaps, at = list[str](), set[bool](), 0
    while at < len(text):
        item = _ITEM.match(text, at)
        assert item
        space, quote, quoted, bare = item.groups()
        rest = text[at + len(space) :]
        cell = next((cell for cell in whole if f"{rest.rstrip()},".startswith(f"{cell},")), None)
        label = quoted.replace('""', '"') if quote else cell or bare
        if labels and not (quote or cell) and label.strip() not in {"", *cells}:
            gaps.add(bool(space))
        labels.append(label.strip())
        at = at + len(space) + len(cell) + 1 if cell and not quote else item.end()
    labels = list(dict.fromkeys(filter(None, labels)))
    if len(gaps) > 1:
        raise UsageError(
            "--labels has a space after only some commas, so a label may hold one. "
            """Quote such a label, as in --labels '"cards, loans",other', or take the spaces out"""
        )
    if not 2 <= len(labels) <= MAX_LABELS:
        raise UsageError(f"--labels takes 2 to {MAX_LABELS:,} different labels, as in --labels money,other")
    return labels
