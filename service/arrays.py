"""Array types that survive a trip through JSON."""

from typing import Annotated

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


def sigmoid(margins: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(0.5 * margins)
