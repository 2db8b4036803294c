"""Label a data frame while asking about as few rows as possible. See `label`."""

from epical.api import label
from epical.result import Result
from service.errors import EpicalError, UsageError

__all__ = ["EpicalError", "Result", "UsageError", "label"]
