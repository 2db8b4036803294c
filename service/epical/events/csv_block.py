"""Splits many lines of a CSV file at once, where all of them make rows of one width."""

from contextlib import suppress
from itertools import chain, compress, pairwise, repeat
from operator import sub
from typing import NamedTuple

from epical.events.csv_parser import CsvError, Dialect


class WholeRows(NamedTuple):
    cells: list[tuple[str, ...]]
    """Without the spaces around them. A blank row is left out."""
    texts: list[str]
    """Each row as it was written, without its last line end."""
    line_count: int


def whole_rows(lines: list[str], dialect: Dialect, width: int, max_span: int) -> WholeRows:
    """As far as a stray quote, or a row that does not end in these lines.

    There are none if one has another width, or spans over `max_span` lines.

    >>> whole_rows(['1,"a\\n', 'b"\\n', "\\n", '2,"c\\n'], Dialect(","), 2, 9)
    WholeRows(cells=[('1', 'a\\nb')], texts=['1,"a\\nb"'], line_count=3)
    """
    texts = lines if lines[-1].endswith("\n") else lines[:-1]
    line_count = len(texts)
    if '"' in "".join(texts):
        rows, ends, reader = [], [0], dialect.reader(texts, strict=True)
        with suppress(CsvError):
            for row in reader:
                rows.append(row)
                ends.append(reader.line_num)
        if (line_count := ends[-1]) == len(rows):
            texts = texts[:line_count]
        elif max(map(sub, ends[1:], ends)) <= max_span:
            texts = ["".join(lines[start:end]) for start, end in pairwise(ends)]
        else:
            return WholeRows([], [], 0)
    else:
        rows = list(map(str.split, texts, repeat(dialect.delimiter)))
    if "\n" in texts:
        are_filled = list(map("\n".__ne__, texts))
        rows, texts = list(compress(rows, are_filled)), list(compress(texts, are_filled))
    if set(map(len, rows)) != {width}:
        return WholeRows([], [], 0)
    cells = list(zip(*[map(str.strip, chain.from_iterable(rows))] * width, strict=True))
    are_filled = list(map(any, cells))
    written = map(str.removesuffix, compress(texts, are_filled), repeat("\n"))
    return WholeRows(list(compress(cells, are_filled)), list(written), line_count)
