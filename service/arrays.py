"""Arrays: their usual type, and their form as bytes."""

from io import BytesIO
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

Floats = Annotated[
    NDArray[np.float64],
    GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(lambda values: np.array(values, np.float64))
    ),
]
"""Pydantic makes one from a stored list."""
Singles = NDArray[np.float32]
Indices = NDArray[Any]


def sigmoid(margins: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * margins)


def unit_rows(rows: Singles) -> Singles:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9))


def pack_arrays(*arrays: Any) -> bytes:
    file = BytesIO()
    for array in arrays:
        np.save(file, array, allow_pickle=False)
    return file.getvalue()


def unpack_arrays(packed: bytes) -> list[NDArray[Any]]:
    file, arrays = BytesIO(packed), []
    while file.tell() < len(packed):
        arrays.append(np.load(file))
    return arrays
