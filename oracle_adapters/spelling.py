"""Which label a value means, as spreadsheets, data frames and other labelling tools write it."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import orjson

from oracle_adapters.field_paths import as_text

# The keys under which Label Studio and the like keep an annotation.
_WRAPPERS = ("annotations", "result", "value", "choices", "taxonomy", "labels", "label")
_QUOTED = re.compile(r"""^(?:__label__|=(?=")|\[(?=.*\]$)|["' ])+|["' \]]+$""")
_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])[ _-]+(?=[^\W_])")
_NUMBER = re.compile(r"[-+]?(\d{1,15}|\d{0,15}[.,]\d+)(e[-+]?\d\d?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
_SYNONYMS = {"true": "yes", "false": "no"}
_FLAGS = dict.fromkeys(["true", "yes", "t", "y"], 1) | dict.fromkeys(["false", "no", "f", "n"], 0)
_BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"})
_PYTHON_ITEM = r"""'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|(-?[\d.]++)"""
_PYTHON_LIST = re.compile(rf"[\[({{]\s*+(?:(?:{_PYTHON_ITEM})[,\s]*+)*+[\])}}]")
_MAX_LENGTH, _MAX_LIST_LENGTH = 1000, 250_000


class LabelSpellings:
    """The closest spelling wins. One that fits two labels equally well means neither.

    >>> spellings = LabelSpellings(["1", "other", "US", "us"])
    >>> [spellings.find(value) for value in (1.0, "Other ", ["US"], "Us")]
    ['1', 'other', 'US', None]
    """

    def __init__(self, labels: Iterable[str]):
        self._labels = set(labels)
        self._index_all()

    def add(self, label: str) -> None:
        self._labels.add(label)
        if len(self._labels) <= 3:  # It may make a flag, or end one.
            self._index_all()
        else:
            self._index(label)

    def _index_all(self) -> None:
        # Only a pair such as yes and no is a flag. Elsewhere 1 may be a rank, and `n` may be "neutral".
        meanings = (_forms(label, is_flag=True)[-1] for label in self._labels)
        self._is_flag = len(self._labels) == 2 and set().union(*meanings) >= {0, 1}
        self._fitting: dict[tuple[int, str | float], set[str]] = {}
        """The labels that have a form at a step."""
        for label in self._labels:
            self._index(label)

    def _index(self, label: str) -> None:
        for step, forms in enumerate(_forms(label, is_flag=self._is_flag)):
            for form in forms:
                self._fitting.setdefault((step, form), set()).add(label)

    def find(self, value: Any) -> str | None:
        if isinstance(value, str) and value in self._labels:
            return value
        text = written(value)
        if text is None or len(text) > _MAX_LENGTH:
            return None
        for step, forms in enumerate(_forms(text, is_flag=self._is_flag)):
            if fitting := {label for form in forms for label in self._fitting.get((step, form), ())}:
                return fitting.pop() if len(fitting) == 1 else None
        return None


def written(value: Any) -> str | None:
    """The one value inside any lists and wrappers. It is empty if there is none, and None for several."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(value)
    while isinstance(value, list | tuple | dict):
        inner = [value[key] for key in _WRAPPERS if key in value] if isinstance(value, dict) else value
        if len(inner) != 1:
            return None if value else ""
        value = inner[0]
    return "" if value is None else as_text(value)


def listed(value: Any) -> list[str] | None:
    """The values in a list, as JSON, Python, NumPy, fastText or Label Studio write one. None for no list.

    >>> [listed(each) for each in ("['a' 'b']", '{"choices": ["a", 2]}', "__label__a __label__b", "[]", "a")]
    [['a', 'b'], ['a', '2'], ['a', 'b'], [], None]
    """
    if isinstance(value, str) and len(value) <= _MAX_LIST_LENGTH:
        if value.startswith("__label__"):
            return [each.strip() for each in value.split("__label__")[1:]]
        value = _literal(value.strip()) if value.lstrip().startswith(("[", "{", "(")) else value
    while isinstance(value, dict) or (
        isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict)
    ):
        inner = [value[key] for key in _WRAPPERS if key in value] if isinstance(value, dict) else value
        value = inner[0] if len(inner) == 1 else None
    if not isinstance(value, list | tuple | set):
        return None
    # A taxonomy's choice is a path, which ends in its name.
    items = [written(each[-1] if isinstance(each, list) and each else each) for each in value]
    return None if None in items else list(filter(None, items))


def _literal(text: str) -> Any:
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(text)
    if not _PYTHON_LIST.fullmatch(text):
        return text
    return [re.sub(r"\\(.)", r"\1", "".join(groups)) for groups in re.findall(_PYTHON_ITEM, text)]


def is_blank(value: Any) -> bool:
    """Whether this is how some tool writes "no label". Ask `find` first, since a label may be `none`."""
    return (text := written(value)) is not None and text.strip().casefold() in _BLANKS


def _forms(text: str, *, is_flag: bool) -> list[set[str | float]]:
    """What is left of a spelling at each step, from the strictest to the most lenient."""
    visible = "".join(each for each in text if unicodedata.category(each) != "Cf")
    spaced = " ".join(unicodedata.normalize("NFKC", visible).replace("\N{MINUS SIGN}", "-").split())
    bare = _QUOTED.sub("", spaced) or spaced
    folded = bare.casefold()
    meanings: set[str | float] = {
        _SYNONYMS.get(folded) or _BETWEEN_WORDS.sub(" ", folded.rstrip(".") or folded)
    }
    if _NUMBER.fullmatch(folded):
        meanings.add(float(folded.replace(",", ".")))
    if _THOUSANDS.fullmatch(folded):
        meanings.add(float(re.sub("[.,]", "", folded)))
    if is_flag and folded in _FLAGS:
        meanings.add(_FLAGS[folded])
    return [{text}, {spaced}, {bare}, {folded}, meanings]
