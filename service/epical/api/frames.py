"""The user's own table, with Epical's columns added."""

from itertools import islice
from typing import Any

import narwhals

from epical.api.rows import Original
from epical.transport.output.added import Added
from epical.transport.row_labels import RowLabel
from oracle_adapters import Form

_TYPES = {str: narwhals.String(), float: narwhals.Float64(), list: narwhals.List(narwhals.String())}


def with_labels(rows: Original, records: list[RowLabel], form: Form) -> Any:
    """They take the place of any that an earlier result has added."""
    added = Added(form, records)
    cells = list(islice(added.cells, len(rows)))
    if isinstance(rows, list):
        return [
            row | dict(zip(added.columns, own, strict=True)) for row, own in zip(rows, cells, strict=True)
        ]
    columns = (
        narwhals.new_series(name, [own[place] for own in cells], _TYPES[kind], backend=rows.implementation)
        for place, (name, kind) in enumerate(added.columns.items())
    )
    if not rows.implementation.is_pandas_like():
        return rows.with_columns(*columns).to_native()
    frame = rows.clone().to_native()  # narwhals would flatten columns that have several levels.
    padding = [""] * (frame.columns.nlevels - 1)
    for each in columns:
        frame[(each.name, *padding) if padding else each.name] = each.to_native().array
    return frame
