"""A request that the model's server accepts."""

import json
import re
from collections.abc import Sequence
from typing import Any

from oracle_adapters.contract import OracleContext, Query
from oracle_adapters.images import Image, images_in, with_numbered_images
from oracle_adapters.llm.options import LlmOptions
from oracle_adapters.llm.wording import Wording, as_json

# The parts of a request that some servers refuse, and the words by which their errors name each.
_OPTIONAL_PARTS = {
    "max_tokens": "max_completion_tokens",
    "temperature": "temperature",
    "logprobs": "log.?prob",
    "json_schema": r"response.format|schema|structured output|\benum\b",
    "json_object": "response.format|json.object|json mode",
    "system": "system.(role|message|prompt)|role.*system|roles must alternate|developer instruction",
}

IMAGE_PIXELS = 768
MOST_IMAGE_TOKENS = 30_000
"""Most models count about a thousand for an image of that size, but some small ones bill many times that."""


class RequestBuilder:
    """A host's name does not say which model is behind it, so the server's errors decide what is sent."""

    def __init__(self, options: LlmOptions, context: OracleContext):
        self._options = options
        self._wording = Wording(context.form)
        self._parts = dict(_OPTIONAL_PARTS)

    def drop_part_named_in(self, error: str) -> bool:
        """Return whether later requests will differ."""
        named = [part for part, words in self._parts.items() if re.search(words, error, re.IGNORECASE)]
        return bool(named and self._parts.pop(named[0]))

    def body(self, guidelines: Sequence[str], query: Query, max_tokens: int) -> dict[str, Any]:
        """The instructions go first, so that servers can cache them. No event's text is among them."""
        instructions = "\n".join(self._wording.lines(guidelines))
        turns = []
        for fields, label in query.examples:
            if not images_in(fields):  # They would multiply the cost, and many servers take only one.
                turns += [("user", as_json(dict(fields))), ("assistant", as_json({"label": label}))]
        turns.append(("user", as_json(with_numbered_images(query.fields))))
        if "system" in self._parts:
            turns.insert(0, ("system", instructions))
        else:
            turns[0] = "user", f"{instructions}\n\n{turns[0][1]}"
        messages = [_message(*turn) for turn in turns[:-1]] + [_message(*turns[-1], images_in(query.fields))]
        body = self._plain(messages, max_tokens)
        if "json_schema" in self._parts:
            body["response_format"] = {"type": "json_schema", "json_schema": self._wording.schema}
        elif "json_object" in self._parts:
            body["response_format"] = {"type": "json_object"}
        if "logprobs" in self._parts:
            body["logprobs"] = True
        if "temperature" in self._parts or "parameters" in self._options.model_fields_set:
            body |= self._options.parameters
        return body

    def filler(self, tokens: int) -> dict[str, Any]:
        """A request whose prompt has at least this many tokens, and which asks for next to nothing."""
        return self._plain([_message("user", "a " * tokens)], 1)

    def _plain(self, messages: list[dict[str, Any]], max_tokens: int) -> dict[str, Any]:
        limit = "max_tokens" if "max_tokens" in self._parts else "max_completion_tokens"
        return {"model": self._options.model, "messages": messages, limit: max_tokens}


def most_tokens(body: dict[str, Any]) -> int:
    """That a request's prompt can have: no token of text is shorter than a byte."""
    parts = body["messages"][-1]["content"]
    urls = [] if isinstance(parts, str) else [part["image_url"]["url"] for part in parts[1:]]
    text_bytes = len(json.dumps(body, ensure_ascii=False).encode()) - sum(map(len, urls))
    return text_bytes + MOST_IMAGE_TOKENS * len(urls)


def _message(role: str, text: str, images: Sequence[Image] = ()) -> dict[str, Any]:
    shown = [{"type": "image_url", "image_url": {"url": each.data_url(IMAGE_PIXELS)}} for each in images]
    return {"role": role, "content": [{"type": "text", "text": text}, *shown] if shown else text}
