"""Parquet. From Parquet, each column keeps its type."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, time, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from epical.transport.output.added import Added
from epical.transport.output.cells import LongInt, cell_text

_GROUP_BYTES = 2**25
_ROWS_AT_ONCE = 256
_ADDED_TYPES = {str: pa.string(), float: pa.float64(), list: pa.list_(pa.string())}
_TYPES: list[tuple[set[type], Any]] = [
    ({str}, pa.string()),
    ({int, LongInt}, pa.int64()),
    ({int, float}, pa.float64()),
    ({bool}, pa.bool_()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),
    ({time}, pa.time64("us")),
    ({timedelta}, pa.duration("us")),
]
"""A column has the first that holds all of its values. If none does, it holds their text."""


def write_parquet(path: Path, schema: pa.Schema, batches: Iterable[pa.RecordBatch], added: Added) -> None:
    kinds = [_ADDED_TYPES[kind] for kind in added.columns.values()]
    for name, kind in zip(added.columns, kinds, strict=True):
        schema = schema.append(pa.field(name, kind))
    with pq.ParquetWriter(path, schema) as writer:
        group, size = [], 0
        for batch in batches:
            ours = map(pa.array, zip(*islice(added.cells, len(batch)), strict=True), kinds)
            group.append(pa.record_batch([*batch.columns, *ours], schema=schema))
            if (size := size + group[-1].nbytes) > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        writer.write_table(pa.Table.from_batches(group, schema))


def convert_to_parquet(
    path: Path, types: Mapping[str, set[type]], rows: Iterator[dict[str, Any]], added: Added
) -> None:
    kinds = {
        name: next((kind for held, kind in _TYPES if found <= held), pa.string())
        for name, found in types.items()
    }
    schema = pa.schema([(cell_text(name), kind) for name, kind in kinds.items()])

    def batches() -> Iterator[pa.RecordBatch]:
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            columns = [_column([row.get(name) for row in some], kind) for name, kind in kinds.items()]
            yield pa.record_batch(columns, schema=schema)

    write_parquet(path, schema, batches(), added)


def _column(values: list[Any], kind: pa.DataType) -> pa.Array:
    if kind == pa.string():
        values = list(map(cell_text, values))
    elif pa.types.is_timestamp(kind):
        values = [datetime.combine(each, time()) if type(each) is date else each for each in values]
    return pa.array(values, kind)
