"""From the `oracle` argument to the oracles of a task."""

import re
from collections.abc import Mapping, Sequence
from contextvars import copy_context
from inspect import iscoroutinefunction, unwrap
from typing import Any

from pydantic import ValidationError

from epical.api.arguments import require_count, require_function, wrong
from epical.api.asking import REFERENCE_NAME, Caller
from epical.api.at_once import AtOnceSettings
from epical.api.in_turn import InTurnSettings
from epical.api.oracles import Batched, Llm
from epical.errors import UsageError
from epical.task.keys import spelled
from oracle_adapters import OracleSettings
from oracle_adapters.registry import settings_class

ASYNC_CONCURRENCY, MAX_CONCURRENCY = 8, 1000
_KINDS = '"page", a function, epical.llm(...), epical.batched(...) or a dict with the keys of [[oracles]]'
_ON_THE_PAGE = ("human", "crowd")


def build_chain(oracle: object, concurrency: int | None, caller: Caller) -> list[OracleSettings]:
    """Empty if the task file's own are to be asked."""
    if isinstance(oracle, Sequence) and not (isinstance(oracle, str) or callable(oracle)):
        given = {f"oracle[{place}]": each for place, each in enumerate(oracle)}
        if not given:
            raise UsageError("oracle is an empty list; name at least one")
    else:
        given = {} if oracle is None else {"oracle": oracle}
    tables = {place: _table(place, each) for place, each in given.items()}
    if concurrency is not None:
        require_count("concurrency", concurrency, most=MAX_CONCURRENCY)
        if None not in tables.values():
            raise UsageError("concurrency is for functions, and oracle has none. epical.llm takes its own")

    has_page = any(table and table["kind"] in _ON_THE_PAGE for table in tables.values())
    chain: list[OracleSettings] = []
    for place, each in given.items():
        taken, is_last = [earlier.name for earlier in chain], len(chain) + 1 == len(given)
        if table := tables[place]:
            chain.append(_validated(place, {"name": _unused(str(table["kind"]), taken), **table}))
            continue
        function, size = (each.function, each.size) if isinstance(each, Batched) else (each, None)
        name = (
            _unused(REFERENCE_NAME, taken) if is_last else _unused(_name(function), [*taken, REFERENCE_NAME])
        )
        keys = {"kind": "function", "name": name, "function": function, "caller": caller, "batch_size": size}
        # A plain function at the end of a chain may well be prompting a person.
        may_prompt = is_last and bool(chain) and not size
        limit = (
            concurrency or ASYNC_CONCURRENCY if _is_async(function) else None if may_prompt else concurrency
        )
        # Inside the core's step, a slow function would hold up the page.
        if limit or size or has_page:
            chain.append(AtOnceSettings(**keys, concurrency=int(limit or 1), variables=copy_context()))
        else:
            chain.append(InTurnSettings(**keys))
    return chain


def _table(place: str, given: object) -> dict[str, Any] | None:
    """None for a function."""
    match given:
        case "page" if isinstance(given, str):
            return {"kind": "human"}
        case str():
            raise UsageError(f"{place} must be {_KINDS}, and this is {given[:80]!r}")
        case Llm():
            return dict(given.keys)
        case Mapping() if not callable(given) and isinstance(given.get("kind"), str):
            return dict(given)
        case Batched():
            return None
    if not callable(given):
        raise wrong(place, _KINDS, given)
    require_function(place, given)
    return None


def _validated(place: str, table: dict[str, Any]) -> OracleSettings:
    try:
        return settings_class(table["kind"]).model_validate(table)
    except ValidationError as invalid:
        lines = (
            f"{spelled((place, *each['loc']))}: {each['msg'].removeprefix('Value error, ')}"
            for each in invalid.errors(include_input=False)  # The input may be a secret.
        )
        raise UsageError("\n".join(lines)) from None
    except ValueError as error:
        raise UsageError(f"{place}: {error}") from None


def _name(function: object) -> str:
    """A voter's, under which the state keeps what its votes are worth."""
    return re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))[:50] or "voter"


def _unused(name: str, taken: Sequence[str]) -> str:
    candidates = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 2))]
    return next(each for each in candidates if each not in taken)


def _is_async(function: Any) -> bool:
    return any(map(iscoroutinefunction, (function, unwrap(function), type(function).__call__)))
