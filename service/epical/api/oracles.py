"""What `label` takes as an oracle."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from epical.api.arguments import checked, require_count, require_function
from epical.errors import UsageError

Function = Callable[[dict[str, Any]], object]
BatchFunction = Callable[[list[dict[str, Any]]], Iterable[object] | Awaitable[Iterable[object]]]

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Vote:
    """A function's label, with how sure it is, from 0 to 1. Epical learns what that is worth."""

    label: object
    confidence: float | None = None

    def __post_init__(self) -> None:
        if (given := self.confidence) is None:
            return
        if not (hasattr(given, "__float__") and 0 <= float(given) <= 1 + _ROUNDING):
            raise UsageError(f"a Vote's confidence must be a number from 0 to 1, and this is {given!r}")
        object.__setattr__(self, "confidence", min(float(given), 1.0))


@dataclass(frozen=True)
class Batched:
    function: BatchFunction
    size: int


@dataclass(frozen=True)
class Llm:
    keys: Mapping[str, object] = field(repr=False)  # A notebook would save the token with its output.


Oracle = Function | Batched | Llm | Literal["page"] | Mapping[str, object]


@checked
def batched(function: BatchFunction, size: int = 50) -> Batched:
    """An oracle whose function gets lists of up to `size` rows, and returns a reply for each, in order."""
    require_function("function", function)
    require_count("size", size)
    return Batched(function, int(size))


@checked
def llm(model: str, *, base_url: str, token: str | None = None, **keys: object) -> Llm:
    """An oracle that asks a model behind an OpenAI-compatible endpoint.

    Args:
        model: Its name at that server.
        base_url: The address before `/chat/completions`, often ending in `/v1`.
        token: The API key, if the server wants one.
        keys: Any others of the task file's `llm` oracle, such as `concurrency` or `max_cost`.
    """
    return Llm({**keys, "kind": "llm", "model": model, "base_url": base_url, "token": token})
