"""Reads the label and the token counts from a model's response."""

import json
import re
from contextlib import suppress
from itertools import accumulate
from math import exp
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from oracle_adapters.contract import OracleError
from oracle_adapters.form_replies import FormReplies, UnreadableReplyError
from oracle_adapters.free_text import json_objects, without_reasoning
from oracle_adapters.questions import Label

_LABEL = re.compile(r'"label"\s*:\s*(?=["\[{])')
_FIGURE = re.compile(r"(\d+(?:\.\d+)?) ?(%?)")


class NoLabelError(OracleError):
    """The server responded, but the model chose none of the labels."""


class UnreadableError(NoLabelError):
    """The model finished its response, which gives no label or several."""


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
        return without_reasoning(content)

    @property
    def members(self) -> dict[str, Any]:
        return next((members for members, *_ in json_objects(self.text) if "label" in members), {})

    def chance_of_label(self) -> float | None:
        """That of the tokens which spell it."""
        tokens = self.tokens or []
        if not (span := _span_of_label("".join(each.token for each in tokens))):
            return None
        (start, end), ends = span, accumulate(len(each.token) for each in tokens)
        own = [
            each for each, at in zip(tokens, ends, strict=True) if at > start and at - len(each.token) < end
        ]
        return exp(min(0.0, sum(each.logprob or 0.0 for each in own)))


def _span_of_label(text: str) -> tuple[int, int] | None:
    """The last one's, from after its opening mark, which the model had no choice about."""
    span = None
    for key in _LABEL.finditer(text):
        if not span or key.start() >= span[1]:  # A question may be called `label` too.
            with suppress(ValueError, RecursionError):
                span = key.end() + 1, json.JSONDecoder().raw_decode(text, key.end())[1]
    return span


class Completion(BaseModel):
    choices: list[_Choice]
    system_fingerprint: Any = None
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
        figure = _FIGURE.fullmatch(str(choice.members.get("confidence")))
        if not figure or (stated := float(figure[1])) > 100:
            return None
        return stated / 100 if stated > 1 or figure[2] else stated

    def label(self, replies: FormReplies) -> Label | None:
        """Servers may ignore the schema, so the response is read as free text."""
        choice = next(iter(self.choices), _Choice())
        if choice.refusal or choice.finish_reason == "content_filter":
            raise NoLabelError(f"the model refused: {(choice.refusal or 'content_filter')[:200]!r}")
        text, cut_off = choice.text, NoLabelError("the response was cut off; raise max_output_tokens")
        # Unfinished reasoning may name a label that the model would have gone on to reject.
        if self.is_cut_off and not (choice.members and text.startswith("{")):
            raise cut_off
        try:
            return replies.read(text)
        except UnreadableReplyError:
            unreadable = UnreadableError(
                f"the response names none of the labels as its answer: {text[:80]!r}"
            )
            raise (cut_off if self.is_cut_off else unreadable) from None
