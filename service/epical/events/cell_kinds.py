"""Tells a row of names from a row of data, by comparing each cell with the column beneath it."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from itertools import pairwise
from statistics import fmean

from epical.events.quantities import MISSING, readings

Cells = Sequence[str]
NUMBER = "number"
COLUMNS_TO_JUDGE_BY = 100

_NO_VALUE = MISSING | {"", "-", "?", "na", "none", "unknown", "pending", "tbd"}
_USUAL_SHARE = 0.8
_LONGEST_CODE = 48
_KINDS = {
    "address": re.compile(r"\w+://\S+"),
    "email": re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    "hash": re.compile(r"[0-9a-f-]{16,}"),
}
_USUAL_NAME = re.compile(
    r"(id|name|label|category|text|message|comment|review|sentence|tweet|title|subject|body|content|feedback"
    r"|description|summary|abstract|question|query|utterance|prompt)s?",
    re.I,
)
_YEAR = re.compile(r"(19|20)\d\d")
_NUMBERED = re.compile(r"(\D*)(\d{1,9})", re.A)
# Five words, four in lower case, or a closing mark. Chinese and Japanese have no spaces to count.
_SENTENCE = re.compile(r"\S+(\s+\S+){4}|[a-z]\S*(\s+\S+){3}|.*\s.*[.!]$|[\u3040-\u9fff].{11}", re.S)
_QUESTION_ENDS = ("?", ":", "\N{FULLWIDTH QUESTION MARK}")


class Verdict(Enum):
    NAMES = auto()
    DATA = auto()
    UNCLEAR = auto()


def kind(cell: str) -> str | None:
    """What the cells of a column of numbers, dates or codes have in common. Words have no kind.

    >>> [kind(each) for each in ("$1,200", "007", "T-17", "2 Mar 2025", "amount", "sent 2 days ago")]
    ['number', 'number', 'a-0', '0 a 0', None, None]
    """
    if cell.isdigit() or (len(cell) <= _LONGEST_CODE and readings(cell)):
        return NUMBER
    if found := next((name for name, pattern in _KINDS.items() if pattern.fullmatch(cell[:200])), None):
        return found
    digits = sum(map(str.isdigit, cell[:_LONGEST_CODE]))
    if not digits or len(cell) > _LONGEST_CODE or (" " in cell and digits < len(cell) / 4):
        return None
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell) if not cell.isalnum() else cell)


def has_value(cell: str) -> bool:
    return cell.lower() not in _NO_VALUE


def is_usual_name(cell: str) -> bool:
    return bool(_USUAL_NAME.fullmatch(cell))


def column(rows: Sequence[Cells], place: int) -> list[str]:
    """Its values."""
    return [row[place] for row in rows if place < len(row) and has_value(row[place])]


def column_kind(values: Cells) -> str | None:
    usual, count = Counter(map(kind, values)).most_common(1)[0] if values else (None, 0)
    return usual if count >= _USUAL_SHARE * len(values) else None


def judge(row: Cells, below: Sequence[Cells]) -> Verdict:
    """A row is taken for names unless something speaks against that."""
    below = [each for each in below if list(map(str.casefold, each)) != list(map(str.casefold, row))]
    numbered = _numbered(row)
    names = data = echoes = short_names = sentences = 0
    for place, cell in enumerate(row[:COLUMNS_TO_JUDGE_BY]):
        if not has_value(cell) or not (values := column(below, place)):
            continue
        own, usual = kind(cell), column_kind(values)
        if usual and (own is None or (usual == NUMBER and cell[0].isalpha())):
            names += 1
        elif place in numbered:
            continue
        elif usual and own == usual:
            data += 1
        elif cell in values and not _is_ticked(cell, values, len(below)):
            echoes += 1
        elif is_usual_name(cell):
            names += 1
        elif _are_texts(values):
            is_sentence = _SENTENCE.match(cell[:200]) and not _is_the_question(cell, values)
            sentences, short_names = sentences + bool(is_sentence), short_names + (not is_sentence)
    if not names:  # A column may be called after one of its values, as `spam` is.
        data += echoes
    if data > short_names and not names:
        return Verdict.DATA
    if data > names or (sentences and not names and not short_names) or any(map(_is_fraction, row)):
        return Verdict.UNCLEAR
    return Verdict.NAMES


def _numbered(row: Cells) -> set[int]:
    """Columns may be called by years, or be numbered as pixels are."""
    places = {place for place, cell in enumerate(row) if _YEAR.fullmatch(cell)}
    parts = [_NUMBERED.fullmatch(cell) for cell in row]
    steps = [
        int(right[2]) - int(left[2]) if left and right and left[1] == right[1] else 0
        for left, right in pairwise(parts)
    ]
    for place, step in enumerate(steps):
        if step == 1 or (step > 0 and steps[max(place - 1, 0) : place + 2].count(step) > 1):
            places |= {place, place + 1}
    return places


def _is_ticked(name: str, values: Cells, rows: int) -> bool:
    """Surveys write a box that was ticked as its column's name, and any other as nothing."""
    return set(values) == {name} and len(values) < rows and name.lower() != "true"


def _are_texts(values: Cells) -> bool:
    beginnings = [value[:200] for value in values]
    return fmean(len(each.split()) >= 3 or bool(_SENTENCE.match(each)) for each in beginnings) >= 0.5


def _is_the_question(cell: str, answers: Cells) -> bool:
    return cell.endswith(_QUESTION_ENDS) and fmean(each.endswith(_QUESTION_ENDS) for each in answers) < 0.1


def _is_fraction(cell: str) -> bool:
    return kind(cell) == NUMBER and not cell.isdigit()
