"""Which label a reply in free text gives, as language models write them.

A label that is only mentioned is no answer: "not money" mentions one too. So the reply must state its label
in one of a few known forms, all of its statements must agree, and nothing later may take them back.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from oracle_adapters.choices import choices
from oracle_adapters.field_paths import as_text
from oracle_adapters.spelling import LabelSpellings

MAX_LENGTH, _MAX_LINE, _MAX_STATEMENTS = 20_000, 300, 50
_KEYS = ("label", "answer", "category", "class", "classification")
_MARKUP = r"""[*_`"'“”$ ]{0,8}"""
_INTRODUCTION = r"\b(?:(?:so|therefore|thus|hence|overall),?|(?:based on|given|in conclusion)[\w' ]{0,60},) "
_SENTENCE_START = rf"(?:^[#>{{ ]{{0,8}}(?:- )?|(?<=[.!:] )|{_INTRODUCTION}){_MARKUP}"
_KEY = (
    r"(?:(?:the|my) )?(?:(?:final|correct|right|best|predicted|(?:most )?appropriate) )?"
    rf"(?:{'|'.join(_KEYS)})(?: for (?:this|the) \w+)?"
)
_SUBJECT = r"(?:it|this|(?:this|the) \w+)"
_NAMED = re.compile(
    rf"{_SENTENCE_START}{_KEY}{_MARKUP}(?:[:=]|- |(?:is|would be|should be)\b:?)",
    re.IGNORECASE | re.MULTILINE,
)
_SAID = re.compile(
    rf"{_SENTENCE_START}(?:I(?: would|'d)? (?:label|classify|categori[sz]e) {_SUBJECT} as"
    rf"|(?:the )?(?:sentiment|topic|intent|verdict)(?: of {_SUBJECT})?(?: is|{_MARKUP}(?=:))"
    rf"|{_SUBJECT} (?:(?:is|should be) (?:labell?ed|classified)(?: as)?|is(?: about)?|falls under))(?!\w):?",
    re.IGNORECASE | re.MULTILINE,
)
_TAGGED = re.compile(r"<(?:label|answer)>([^<]*)</\w+>|\\boxed\{(?:\\text\{)?([^{}]*)\}", re.IGNORECASE)
_LAST_LINE = re.compile(r"(?:[.!\n] *|^#.*)\n(?=.*\Z)", re.MULTILINE)
"""Unless it goes on with the sentence of the line before."""
FENCE = re.compile(r"^ *```\w* *$", re.MULTILINE)
_BEFORE_REASON = re.compile(
    r"""(?<=\D)[.!] | [-\u2013\u2014(]|,? (?:because|since|confidence)\b|, (?=['"]|as )"""
)
_NEGATION = r"(?:\b(?:not|never|neither|nor|cannot|wrong|incorrect|unlikely|rather than)\b|n't\b)"
_DOUBT = r"\b(?:actually|wait|however|but|instead|correction|second thought|could|might|maybe|perhaps)\b"
_REVERSAL = re.compile(rf"\W*(?:{_NEGATION}|{_DOUBT}|or\b|no\b(?! \w))", re.IGNORECASE)


class _Statement(NamedTuple):
    label: str | None
    """None if it gives anything but one label."""
    end: int


class ReplyReader:
    r"""
    >>> reader = ReplyReader(["money", "other"])
    >>> [reader.choice(text) for text in ("It is a fee.\nLabel: money", "**Other**", "not money")]
    ['money', 'other', None]
    """

    def __init__(self, labels: Sequence[str]):
        self.choices = choices(labels)
        # By themselves, two labels may be a pair such as yes and no, which has more spellings.
        self._spellings = LabelSpellings(self.choices), LabelSpellings(labels)
        self._mentions = {label: rf"(?<![^\W_]){re.escape(label)}(?![^\W_])" for label in self.choices}

    def choice(self, reply: Any) -> str | None:
        """None unless the reply gives exactly one of the choices: a label, or "I don't know"."""
        if (whole := self._find(reply)) or not isinstance(reply, str):
            return whole
        text = without_reasoning(reply)
        if len(text) > MAX_LENGTH:
            return None
        # What follows a colon belongs to it, even on the next line.
        text = re.sub(r":([*_]*) *\n\s*", r":\1 ", FENCE.sub("", "\n".join(text.splitlines()))).strip()
        if len(_NAMED.findall(text)) + len(_SAID.findall(text)) > _MAX_STATEMENTS:
            return None
        statements = list(self._statements(text))
        if len({each.label for each in statements}) != 1 or (label := statements[0].label) is None:
            return None
        prose = _without_objects(text)[min(each.end for each in statements) :]
        return None if self._is_taken_back(label, prose) else label

    def _statements(self, text: str) -> Iterator[_Statement]:
        marked = [(found[1] or found[2], *found.span()) for found in _TAGGED.finditer(text)]
        for members, start, end in json_objects(text):
            key = next((key for key in _KEYS if key in members), None)
            marked += [(members[key], start, end)] if key else []
        for value, start, end in marked:
            is_denied = re.search(rf"{_NEGATION}[^.\n]{{0,20}}$", text[:start][-40:], re.IGNORECASE)
            yield _Statement(None if is_denied or value is None else self._spelled(as_text(value)), end)
        prose = _without_objects(text)
        for lead in _NAMED.finditer(prose):
            statement = self._opening(prose, lead.end())
            if statement.label or self._mentioned(_line(prose, lead.end())):
                yield statement
        # These forms also begin sentences that state no label, so only one that does counts.
        starts = [0, *(lead.end() for form in (_LAST_LINE, _SAID) for lead in form.finditer(prose))]
        yield from (each for each in (self._opening(prose, start) for start in starts) if each.label)

    def _opening(self, text: str, start: int) -> _Statement:
        """The label that stands here, alone on its line or before a reason."""
        line = _line(text, start)
        for end in [len(line), *reversed([found.start() for found in _BEFORE_REASON.finditer(line)])]:
            if label := self._spelled(line[:end]):
                reason = re.split(r"[.!] ", line[end:])[0]
                is_unsure = _REVERSAL.match(line, end) or self._mentioned(reason) - {label}
                return _Statement(None if is_unsure else label, start + end)
        return _Statement(None, start)

    def _spelled(self, text: str) -> str | None:
        bare = re.sub(r"""^(?:#+ |- |[*_`"'“ ])+""", "", text).rstrip("*_`\"'”.!} ")
        return self._find(text) or self._find(bare.replace("\u2019", "'"))

    def _find(self, value: Any) -> str | None:
        return next(filter(None, (spellings.find(value) for spellings in self._spellings)), None)

    def _mentioned(self, text: str) -> set[str]:
        folded = text.casefold()  # To compile a pattern for each of a thousand labels would be slow.
        held = (label for label in self._mentions if label.casefold() in folded)
        return {label for label in held if re.search(self._mentions[label], text, re.IGNORECASE)}

    def _is_taken_back(self, label: str, prose: str) -> bool:
        own = self._mentions[label]
        denial = rf"{_NEGATION} (?:\w+ )?{_MARKUP}{own}|{own}{_MARKUP}(?:is|would be) ?{_NEGATION}"
        denial += r"|\b(?:this|that) (?:is|was) (?:wrong|incorrect)\W*$"
        doubt = rf"{_DOUBT}|^\W*or\b|{own}{_MARKUP}or\b|\bor {_MARKUP}{own}"
        return bool(re.search(denial, prose, re.IGNORECASE)) or any(
            (len(sentence.split()) <= 4 or re.search(doubt, sentence, re.IGNORECASE))
            and self._mentioned(sentence) - {label}
            for sentence in re.split(r"[.!?] |\n", prose)
        )


def without_reasoning(reply: str) -> str:
    """Reasoning that never ends leaves nothing: it may name a label that it would have gone on to reject."""
    return re.split(r"</think(?:ing)?>", reply)[-1].partition("<think")[0].strip()


def json_objects(text: str) -> Iterator[tuple[dict[str, Any], int, int]]:
    """The outermost ones, each with its start and end. Their keys are in lower case."""
    decoder, end = json.JSONDecoder(), 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() < end:
            continue
        try:
            members, end = decoder.raw_decode(text, opening.start())
        except ValueError:
            continue
        except RecursionError:
            return
        yield {key.lower(): value for key, value in members.items()}, opening.start(), end


def _without_objects(text: str) -> str:
    """Line ends take their place, so that all else stays where it was."""
    for _, start, end in json_objects(text):
        text = text[:start] + "\n" * (end - start) + text[end:]
    return text


def _line(text: str, start: int) -> str:
    return text[start : start + _MAX_LINE].partition("\n")[0]
