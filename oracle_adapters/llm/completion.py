"""Reads the label and the token counts from a model's response."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from math import exp
from typing import Any

import orjson
from pydantic import AliasPath, BaseModel, Field

from oracle_adapters.choices import choices
from oracle_adapters.contract import OracleError
from oracle_adapters.spelling import LabelSpellings

_LABEL = re.compile(r'"label"\s*:\s*"((?:[^"\\]|\\.)*")')


class NoLabelError(OracleError):
    """The server responded, but the model chose none of the labels."""


class _Token(BaseModel):
    token: str = ""
    logprob: float | None = None


class _Choice(BaseModel):
    tokens: list[_Token] | None = Field(None, validation_alias=AliasPath("logprobs", "content"))
    content: str | list[dict[str, Any]] | None = Field(None, validation_alias=AliasPath("message", "content"))
    refusal: str | None = Field(None, validation_alias=AliasPath("message", "refusal"))
    finish_reason: str | None = None

    @property
    def text(self) -> str:
        content = self.content or ""
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content)
        return content.rpartition("</think>")[2].strip()

    @property
    def members(self) -> dict[str, Any] | None:
        with suppress(orjson.JSONDecodeError):
            return dict(orjson.loads(self.text[self.text.find("{") : self.text.rfind("}") + 1]))
        return None

    def chance_of_label(self) -> float | None:
        """That of the tokens which spell it."""
        tokens = self.tokens or []
        found = list(_LABEL.finditer("".join(each.token for each in tokens)))
        if not found:
            return None
        (start, end), ends = found[-1].span(1), accumulate(len(each.token) for each in tokens)
        own = [
            each for each, at in zip(tokens, ends, strict=True) if at > start and at - len(each.token) < end
        ]
        return exp(min(0.0, sum(each.logprob or 0.0 for each in own)))


class Completion(BaseModel):
    choices: list[_Choice]
    prompt_tokens: int | None = Field(None, validation_alias=AliasPath("usage", "prompt_tokens"))
    completion_tokens: int | None = Field(None, validation_alias=AliasPath("usage", "completion_tokens"))
    total_tokens: int | None = Field(None, validation_alias=AliasPath("usage", "total_tokens"))

    @property
    def is_cut_off(self) -> bool:
        return any(choice.finish_reason == "length" for choice in self.choices)

    def tokens(self) -> tuple[int, int] | None:
        """Those of the prompt and of the response. None if the server did not count, or gave zeros."""
        if not self.prompt_tokens or self.completion_tokens is None:
            return None
        # Some servers bill for reasoning that only the total shows.
        return self.prompt_tokens, max(self.completion_tokens, (self.total_tokens or 0) - self.prompt_tokens)

    def confidence(self) -> float | None:
        """From the log probabilities if the server gave them, or else as the model stated it."""
        choice = next(iter(self.choices), _Choice())
        if (chance := choice.chance_of_label()) is not None:
            return chance
        stated = (choice.members or {}).get("confidence")
        if not isinstance(stated, int | float) or not 0 <= stated <= 100:
            return None
        return float(stated if stated <= 1 else stated / 100)

    def label(self, labels: Sequence[str]) -> str | None:
        """Servers may ignore the schema, so the JSON may have reasoning, prose or a fence around it."""
        choice = next(iter(self.choices), _Choice())
        if choice.refusal or choice.finish_reason == "content_filter":
            raise NoLabelError(f"the model refused: {(choice.refusal or 'content_filter')[:200]!r}")
        text, members, offered = choice.text, choice.members, choices(labels)
        found = LabelSpellings(offered).find(text if members is None else members.get("label"))
        # Unfinished reasoning may name a label that the model would have gone on to reject.
        if self.is_cut_off and not (found and text.startswith("{")):
            raise NoLabelError("the response was cut off; raise max_output_tokens")
        if found is None:
            raise NoLabelError(f"the response names none of the labels: {text[:80]!r}")
        return offered[found]
