"""A frame is read by its columns, and gives the very messages that its rows would. State holds their hash."""

from random import Random

import narwhals
import pandas
import polars
import pytest

from epical.api.rows import InputTable
from epical.events.values import as_message
from tests.events.test_batches import random_table


def with_objects(table):
    """Some have no form in JSON, and a rejection quotes its whole row."""
    frame = table.to_pandas().convert_dtypes()
    return frame.assign(odd=[("text", 2**70, None, {1}, 1j)[row % 5] for row in range(len(frame))])


@pytest.mark.parametrize(
    "convert",
    [
        lambda table: table,
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas(types_mapper=pandas.ArrowDtype),
        with_objects,
        polars.from_arrow,
    ],
    ids=["arrow", "pandas", "pandas on arrow", "pandas with objects", "polars"],
)
def test_a_frame_gives_the_messages_of_its_rows(convert):
    for random in map(Random, range(60)):
        table = InputTable(frame := convert(random_table(random)))
        rows = list(narwhals.from_native(frame).iter_rows(named=True))
        for columns in (set(table.columns), set(table.columns[1:])):
            events = [{name: value for name, value in row.items() if name in columns} for row in rows]
            expected = [as_message(event, str(number)) for number, event in enumerate(events, 1)]
            assert list(table.messages(columns)) == expected
