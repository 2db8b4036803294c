"""The standard library's CSV parser, with no limit on a cell's size. Rows are bounded as they are read.

`csv.field_size_limit` is a setting of the whole process, which may be a user's. Each instance of the
module behind it has its own, so this loads a second one.
"""

import csv
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from _csv import Reader

_spec = find_spec("_csv")
assert _spec
assert _spec.loader
_parser = module_from_spec(_spec)
_spec.loader.exec_module(_parser)
_parser.field_size_limit(2**30)

CsvError: type[Exception] = _parser.Error


class Dialect(NamedTuple):
    delimiter: str
    has_quoting: bool = True

    def reader(self, lines: Iterable[str], *, strict: bool = False, keeps_spaces: bool = False) -> "Reader":
        reader: Reader = _parser.reader(lines, _checked(self, strict, keeps_spaces))
        return reader


@cache
def _checked(dialect: Dialect, strict: bool, keeps_spaces: bool) -> Any:
    """The parser's own kind of dialect, which would otherwise be made anew for each row."""
    quoting = csv.QUOTE_MINIMAL if dialect.has_quoting else csv.QUOTE_NONE
    return _parser.Dialect(
        delimiter=dialect.delimiter, quoting=quoting, skipinitialspace=not keeps_spaces, strict=strict
    )


def csv_line(cells: Iterable[Any], delimiter: str = ",") -> str:
    """Without its end."""
    writer = csv.writer(SimpleNamespace(write=str), delimiter=delimiter)
    return str(writer.writerow(cells)).removesuffix("\r\n")  # It returns what `write` does.
