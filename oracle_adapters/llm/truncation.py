"""Finds out whether Ollama has dropped the start of a prompt, where the instructions are.

Ollama does so without a word when the prompt and the response do not fit its context, and its
OpenAI-compatible API can neither forbid that nor tell the context's size. But it cuts every prompt that is
too long to the same length, all or half of the context, and reports that length as the prompt's.
"""

from collections.abc import Callable

from oracle_adapters.contract import OracleError


class TruncatedError(OracleError):
    def __init__(self) -> None:
        super().__init__(
            "the prompt and the response do not fit Ollama's context, so it dropped the instructions; "
            "raise OLLAMA_CONTEXT_LENGTH on the server",
            retryable=False,
        )


class TruncationCheck:
    def __init__(self) -> None:
        self._safe_below = 0
        """No prompt is cut to fewer tokens."""

    def is_truncated(self, prompt: int, response: int, measure: Callable[[int], int | None]) -> bool:
        """`measure(n)` sends a prompt of at least n tokens, and returns its count, or None if refused."""
        total = prompt + response
        if total < self._safe_below:
            return False
        # Over twice as long, so that a prompt which was cut to half of the context cannot seem to fit.
        asked = 3 * total
        counted = measure(asked)
        if counted is None or counted >= asked:
            self._safe_below = asked // 2
            return False
        self._safe_below = counted
        return prompt == counted or (total > counted and (measure(total) or total) < total)
