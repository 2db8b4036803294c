"""The service's messages name options and keys. A caller knows them as keywords."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from epical.errors import UsageError

_OPTIONS = {
    r"--(edited|unrelated)\b": r"\1=True",
    r"--new-input\b": "new_input=True",
    r"--state( DIR)?\b": "state=",
    r"; name the field with --known-field": "",
}
_KEYS = r"\binput\.(id|text|images|image_root|ignore|show_only|embeddings)\b|\bweb\.(image_origins)\b"


@contextmanager
def in_keywords(kind: type[UsageError] = UsageError, *, has_task_file: bool = False) -> Iterator[None]:
    try:
        yield
    except kind as error:
        message = str(error) if has_task_file else re.sub(_KEYS, r"\1\2=", str(error))
        for option, keyword in _OPTIONS.items():
            message = re.sub(option, keyword, message)
        raise UsageError(message) from None
