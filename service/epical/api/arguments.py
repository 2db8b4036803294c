"""Refuses a wrong argument by its name. What the task's own tables check is left to them."""

from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from inspect import signature
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import ParamSpec, TypeVar

from epical.errors import UsageError

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

AnyPath = str | PathLike[str]
_TAKEN_BY = {"descriptions": "labels"}
"""Keys of the task file that are part of another argument here."""


def checked(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """A call that does not fit the signature raises UsageError too."""
    expected = signature(function)

    @wraps(function)
    def call(*given: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        try:
            expected.bind(*given, **keywords)
        except TypeError as error:
            unknown = (_TAKEN_BY.get(name, name) for name in keywords if name not in expected.parameters)
            near = [each for name in unknown for each in get_close_matches(name, expected.parameters, 1)]
            hint = f". Did you mean {near[0]}=?" if near else ""
            raise UsageError(f"{function.__name__}(): {error}{hint}") from None
        return function(*given, **keywords)

    return call


def wrong(name: str, wanted: str, given: object) -> UsageError:
    found = repr(given) if isinstance(given, int | float | None) else f"a {type(given).__name__}"
    return UsageError(f"{name} must be {wanted}, and this is {found}")


def require_count(name: str, given: object, *, least: int = 1, most: int = 2**63 - 1) -> None:
    if isinstance(given, bool) or not isinstance(given, Integral) or not least <= int(given) <= most:
        limit = f" to {most:,}" if most < 2**32 else ""
        raise wrong(name, f"a whole number from {least}{limit}", given)


def require_flags(**flags: object) -> None:
    for name, given in flags.items():
        if not (isinstance(given, Integral | None) or type(given).__name__ == "bool"):  # numpy has its own
            raise wrong(name, "True or False", given)


def require_function(name: str, given: object) -> None:
    if not callable(given):
        raise wrong(name, "a function", given)
    try:
        signature(given, follow_wrapped=False).bind(None)
    except TypeError as error:
        raise UsageError(f"{name} must be a function of one argument: {error}") from None
    except ValueError:
        pass  # Functions that are written in C may have no signature.


def as_path(name: str, given: object) -> Path:
    if not isinstance(given, str | PathLike):
        raise wrong(name, "a path", given)
    if given == "":  # `Path` would make it the current folder.
        raise UsageError(f"{name} must be a path, and this is empty")
    return Path(given).expanduser()
