"""Label every event of a stream or a table, and ask about as few as possible. See `label`."""

from epical.api.call import label
from epical.api.result import Result, TimedOutError
from epical.errors import EpicalError, UsageError

__all__ = ["EpicalError", "Result", "TimedOutError", "UsageError", "label"]
