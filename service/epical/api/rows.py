"""From a data frame or dicts to the rows that a file would give."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from os import PathLike
from typing import Any, cast

import narwhals
import numpy as np
import orjson

from epical.api.tables import Rows
from epical.errors import UsageError
from epical.events.absent import absent_fields
from epical.events.columns import Columns
from epical.events.event import Event, Message
from epical.events.settings import InputSettings
from epical.events.table import OWN_PREFIX, Row, messages_among
from epical.events.values import as_dicts, as_message, as_messages, json_value
from oracle_adapters import OracleSettings

Original = narwhals.DataFrame[Any] | list[dict[Any, Any]]

_NO_LEVEL = re.compile(r"|nan|null|Unnamed: \d+_level_\d+")
"""How pandas fills a level that a column does not use."""


class InputTable:
    def __init__(self, rows: Rows | Iterable[str], *, name: str = "rows", strings_as: str | None = None):
        """`name` is the argument's. With `strings_as`, a row may be just that column's string."""
        self.original = original = _copy(rows, name, strings_as)
        """Later changes to the user's own do not reach it."""
        if isinstance(original, list):
            self._rows, keys = original, list(dict.fromkeys(chain.from_iterable(original)))
        else:
            cells = dict(zip(keys := original.columns, map(_values, original.iter_columns()), strict=True))
            self._rows = as_dicts(cells, len(original) if cells else 0, keeps_none=True)
        names = {key: column_name(key) for key in keys}
        self.columns = list(names.values())
        for column, count in Counter(self.columns).items():
            if count > 1:
                same = " and ".join(repr(key) for key in names if names[key] == column)
                raise UsageError(f"the columns {same} are both read as {column!r}; rename one")
        if list(names) != self.columns:
            self._rows = [{names[key]: value for key, value in row.items()} for row in self._rows]

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def columns_without_results(self) -> set[str]:
        """Without those that `Result.frame` or `--output` has added."""
        return {column for column in self.columns if not column.startswith(OWN_PREFIX)}

    def columns_under(self, paths: Sequence[str]) -> set[str]:
        """Those that hold these fields, which may lie inside them."""
        return {column for column in self.columns for path in paths if f"{path}.".startswith(f"{column}.")}

    def values(self, column: str) -> Iterator[object]:
        return (row.get(column) for row in self._rows)

    def messages(self, columns: set[str]) -> Sequence[Row]:
        if columns.issuperset(self.columns):
            return self._whole_messages
        return as_messages([{name: row[name] for name in row if name in columns} for row in self._rows])

    @cached_property
    def _whole_messages(self) -> Sequence[Row]:
        return as_messages(self._rows)

    def completer(self, messages: Sequence[Row]) -> Callable[[dict[str, Any]], dict[str, Any]]:
        """A function that gives one of these messages' events the columns that were left out."""
        pairs = zip(messages, self._rows, strict=True)
        rows = {message.payload: row for message, row in pairs if isinstance(message, Message)}

        def complete(event: dict[str, Any]) -> dict[str, Any]:
            row = rows.get(orjson.dumps(event), event)
            return {name: plain_value(value) for name, value in row.items()}

        return complete

    def require_named_fields(self, settings: InputSettings, oracles: Sequence[OracleSettings] = ()) -> None:
        """A misspelt `text` would waste answers, and a misspelt `ignore` could give the label away."""
        payloads, numbers = messages_among(self._whole_messages).fields
        events = Columns(Event, numbers, payloads, [0] * len(numbers))
        if remarks := absent_fields(settings, events, oracles):
            raise UsageError("\n".join(remarks))


def column_name(key: object) -> str:
    """
    >>> [column_name(key) for key in ("text", 7, ("user", "plan"), ("text", ""))]
    ['text', '7', 'user.plan', 'text']
    """
    if isinstance(key, str):
        return str(key)
    if isinstance(key, tuple):
        return ".".join(level for level in map(column_name, key) if not _NO_LEVEL.fullmatch(level))
    try:
        plain = orjson.dumps(key, json_value).decode()
    except orjson.JSONEncodeError:
        raise UsageError(f"the column name {key!r} is no text, number or date; rename it") from None
    return str(orjson.loads(plain)) if plain.startswith('"') else plain


def plain_value(value: object) -> object:
    """With JSON's types alone. What has no form in JSON becomes its `repr`."""
    message = as_message({"": value}, "")
    return orjson.loads(message.payload)[""] if isinstance(message, Message) else repr(value)


def _copy(rows: object, name: str, strings_as: str | None) -> Original:
    try:
        frame = narwhals.from_native(cast(Any, rows), eager_only=True, pass_through=True)
    except narwhals.exceptions.DuplicateError as error:
        raise UsageError(f"{name}: {error}") from None
    if isinstance(frame, narwhals.DataFrame):
        return frame.clone()
    if not isinstance(rows, Iterable) or isinstance(rows, str | Mapping):
        raise _not_rows(name, f"this is a {type(rows).__name__}")
    return list(_copies(rows, name, strings_as))


def _values(column: narwhals.Series[Any]) -> list[Any]:
    """Those that the frame's own rows hold."""
    if not column.implementation.is_pandas_like():
        return column.to_list()
    series = column.to_native()
    # pandas gives values one by one, unless it is asked for an array.
    if column.dtype == narwhals.String:
        return list(series.to_numpy(object))
    return list(series.tolist() if isinstance(series.dtype, np.dtype) else series)


def _copies(rows: Iterable[Any], name: str, strings_as: str | None) -> Iterator[dict[Any, Any]]:
    for number, row in enumerate(rows, 1):
        if isinstance(row, Mapping):
            yield dict(row)  # A generator may fill the same dict again.
        elif strings_as and (isinstance(row, str | PathLike) or plain_value(row) is None):
            yield {strings_as: row}
        else:
            raise _not_rows(name, f"row {number} is a {type(row).__name__}")


def _not_rows(name: str, found: str) -> UsageError:
    return UsageError(f"{name} must be a data frame, an Arrow table or dicts, and {found}")
