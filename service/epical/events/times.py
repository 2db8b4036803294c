"""Tells a date or a time of day from other text, as programs and people write them. It reads no value."""

import re

_MAX_LENGTH = 100
_YEAR, _DAY = r"(?:1[6-9]|2\d)\d\d", r"(?:[0-2]?\d|3[01])"
_NTH_DAY = rf"(?:the )?{_DAY}(?:st|nd|rd|th|er|º|\.)?"
_WORD = r"[^\W\d_]{3,12}\.?"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_GAP = r"(?: of | de |,? |[-/])"
_WEEKDAY = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day|s|rs?)?|[a-z]+(?:tag|dag|di|dì|-feira)"
    r"|mo|di|mi|do|fr|sa|so|mittwoch|dimanche|lunes|martes|miércoles|jueves|viernes|sábado|domingo"
    r"|sabato|domenica|lun|mar|mer|mié|jeu|jue|ven|vie|sam|sáb|dim|dom)\.?"
)
_HALF_DAY = r"(?:[ap]\.? ?m\b\.?)"
_ZONE = r"(?:z\b|utc|gmt|[a-z]{1,3}[sde]?t\b|msk|uhr|[+-]\d\d?(?::?\d\d)?\b|\(.+\)|\[.+\]|[a-z]+/[a-z_/]+)"
_CLOCK = re.compile(
    r"(?:(?:,? (?:at|um|om|à|às|a las|alle|kl\.|-)|,)? |^|(?<=\d)[t:_]|(?<=日))"
    r"(?:(?:오[전후]|[上下]午|午[前後]) ?)?"
    r"(?:[0-2]?\d(?:[:h][0-5]\d|(?<=[ _]\d\d)[.-]\d\d[.-]\d\d|[时時]\d\d?分(?:\d\d?秒)?)"
    r"(?::\d\d)?(?:[.,]\d+)?"
    rf"(?: ?{_HALF_DAY})?|1?\d ?{_HALF_DAY}|(?<=\d[t_])\d{{6}}(?:\.\d+)?)(?: ?{_ZONE}){{0,3}}"
)
_DATES = (
    rf"{_YEAR}([-/]|\. ?)[01]?\d\1{_DAY}\.?",
    rf"{_DAY}([-/]|\. ?){_DAY}\2{_YEAR}",
    rf"{_DAY}([-/]){_DAY}\3\d\d|[0-3]\d\.[01]\d\.\d\d",
    r"(?:19|20)\d\d(?:(?:0[1-9]|1[0-2])[0-3]\d|-(?:0[1-9]|1[0-2])|-w[0-5]\d(?:-\d)?)",
    # Between a day and a year, any word is a month, in whatever language.
    rf"{_NTH_DAY}{_GAP}{_WORD}{_GAP}{_YEAR}(?: [\u0433r]\.)?",
    rf"{_NTH_DAY}{_GAP}?{_MONTH}(?:{_GAP}?(?:{_YEAR}|'?\d\d))?",
    rf"{_MONTH}{_GAP}(?:{_NTH_DAY}(?:{_GAP}(?:{_YEAR}|'?\d\d))?|{_YEAR}|\d\d)",
    rf"{_YEAR}{_GAP}{_MONTH}(?:{_GAP}{_DAY})?",
    rf"{_YEAR}[年년] ?[01]?\d[月월](?: ?{_DAY}[日일])?",
    r"(?:about |over )?(?:\d+|an?) (?:second|minute|hour|day|week|month|year)s? ago|today|yesterday",
)
_DATE = re.compile(rf"(?:{_WEEKDAY},? )?(?:{'|'.join(_DATES)})(?: {_ZONE})?")
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")


def is_time(text: str) -> bool:
    """
    >>> [is_time(text) for text in ("1 Mar 2025", "9:00 PM GMT+1", "1740819607", "due 1 Mar 2025")]
    [True, True, True, False]
    """
    if _ISO.fullmatch(text) or _EPOCH.fullmatch(text):  # the usual ones, and quick to see
        return True
    if len(text) > _MAX_LENGTH:
        return False
    date, clocks = _CLOCK.subn("", " ".join(text.lower().split()), count=1)
    return bool(_DATE.fullmatch(date.strip(" ,-")) if date else clocks)
