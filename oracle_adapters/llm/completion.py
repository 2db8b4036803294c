"""Reads the label and the token counts from a model's response."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson
from pydantic import AliasPath, BaseModel, Field

from oracle_adapters.choices import choices
from oracle_adapters.contract import OracleError
from oracle_adapters.spelling import LabelSpellings


class NoLabelError(OracleError):
    """The server responded, but the model chose none of the labels."""


class _Choice(BaseModel):
    content: str | list[dict[str, Any]] | None = Field(None, validation_alias=AliasPath("message", "content"))
    refusal: str | None = Field(None, validation_alias=AliasPath("message", "refusal"))
    finish_reason: str | None = None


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

    def label(self, labels: Sequence[str]) -> str | None:
        """Servers may ignore the schema, so the JSON may have reasoning, prose or a fence around it."""
        choice = next(iter(self.choices), _Choice())
        if choice.refusal or choice.finish_reason == "content_filter":
            raise NoLabelError(f"the model refused: {(choice.refusal or 'content_filter')[:200]!r}")
        content = choice.content or ""
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content)
        said = text = content.rpartition("</think>")[2].strip()
        with suppress(orjson.JSONDecodeError):
            said = orjson.loads(text[text.find("{") : text.rfind("}") + 1]).get("label")
        offered = choices(labels)
        found = LabelSpellings(offered).find(said)
        # Unfinished reasoning may name a label that the model would have gone on to reject.
        if self.is_cut_off and not (found and text.startswith("{")):
            raise NoLabelError("the response was cut off; raise max_output_tokens")
        if found is None:
            raise NoLabelError(f"the response names none of the labels: {text[:80]!r}")
        return offered[found]
