"""Reads the number that a string spells, such as `$1,200.50`. The result depends on that string alone."""

import math
import re
import unicodedata

MISSING = frozenset({"nan", "inf", "-inf", "null", "n/a", "#n/a"})
"""How tools write that there is no value, in lower case."""

_SPACES = " '\N{RIGHT SINGLE QUOTATION MARK}"
_UNITS = re.compile(r"^([-+(]?)[$€£¥₹] ?| ?[$€£¥₹%](?=[-)]?$)")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_PLAIN_DECIMAL = re.compile(r"-?(?:0|[1-9]\d{0,14})\.\d+", re.A)
# Digits alone, a long negative id, a phone number, and anything too long or with no digit.
_NO_QUANTITY = re.compile(r"\d+|-\d{16,}|\+\d(?: ?\d){6,}|\D*|.{64,}", re.S)
_MAX_EXACT_DIGITS = 18


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    """A leading zero, as in 007, marks a code and not a number."""
    whole = rf"0|[1-9]\d*|[1-9]\d{{0,2}}(?:[{grouping}{_SPACES}]\d{{3}})+"
    fraction = rf"[{decimal}]\d+"
    return re.compile(
        rf"[-+\N{{MINUS SIGN}}]?(?:(?:{whole})(?:{fraction})?|{fraction})(?:[eE][-+]?\d+)?", re.A
    )


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("\N{MINUS SIGN}", "-", "," + _SPACES),
    ",": str.maketrans("\N{MINUS SIGN},", "-.", "." + _SPACES),
}


def quantity(text: str, decimal: str | None = None) -> float | None:
    """None for a code or a word. `decimal` settles only what can be read in two ways; the default is a point.

    >>> quantity("€12.50"), quantity("0,5"), quantity("1.234"), quantity("1.234", ",")
    (12.5, 0.5, 1.234, 1234)
    """
    if decimal != "," and _PLAIN_DECIMAL.fullmatch(text):
        return float(text)
    if (text.isascii() and _NO_QUANTITY.fullmatch(text)) or not (found := readings(text)):
        return None
    number = found.get(decimal or ".", next(iter(found.values())))
    return number if math.isfinite(number) else None


def readings(text: str) -> dict[str, float]:
    """The number for each decimal mark under which the text is one.

    >>> readings("($1,200.50)"), readings("3,5 €"), readings("1,234-")
    ({'.': -1200.5}, {',': 3.5}, {'.': -1234, ',': -1.234})
    """
    bare = _UNITS.sub(r"\1", unicodedata.normalize("NFKC", text))
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(bare):
        bare = f"-{negative[1] or negative[2]}"
    return {mark: _number(bare, mark) for mark, pattern in _NUMBERS.items() if pattern.fullmatch(bare)}


def _number(bare: str, mark: str) -> float:
    plain = bare.translate(_TO_PLAIN[mark])
    return int(plain) if len(plain) <= _MAX_EXACT_DIGITS and plain.lstrip("+-").isdigit() else float(plain)
