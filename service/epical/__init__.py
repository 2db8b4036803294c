"""Label every event of a stream or a table, and ask about as few as possible. See `label`."""

from epical.api.call import label, load, simulate
from epical.api.model import Model
from epical.api.oracles import Oracle, Vote, batched, llm
from epical.api.result import Price, Prices, Result, TimedOutError
from epical.errors import EpicalError, UsageError

__all__ = [
    "EpicalError",
    "Model",
    "Oracle",
    "Price",
    "Prices",
    "Result",
    "TimedOutError",
    "UsageError",
    "Vote",
    "batched",
    "label",
    "llm",
    "load",
    "simulate",
]
