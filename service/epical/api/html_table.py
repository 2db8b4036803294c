"""A table for a notebook."""

from collections.abc import Iterable
from html import escape

# These classes keep a notebook from typesetting what stands between two dollar signs.
_START = '<table class="tex2jax_ignore mathjax_ignore">'


def html_table(header: list[str], rows: Iterable[list[str]]) -> str:
    body = "".join(_line("td", row) for row in rows)
    return f"{_START}<thead>{_line('th', header)}</thead><tbody>{body}</tbody></table>"


def _line(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
