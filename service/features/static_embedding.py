"""The mean of a text's token vectors, from the table in WordLlama's package. It needs no download."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from service.arrays import unit_rows

_MAX_CHARACTERS = 2000


@cache
def _load() -> tuple[Any, NDArray[np.float32]]:
    """Reads the two files itself: importing WordLlama sets up logging, and its loader goes online."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    locate = distribution("wordllama").locate_file
    tokenizer = Tokenizer.from_file(str(locate("wordllama/tokenizers/l2_supercat_tokenizer_config.json")))
    (table,) = load_file(str(locate("wordllama/weights/l2_supercat_256.safetensors"))).values()
    return tokenizer.compile(), table.astype(np.float32)


def _cleaned(text: str) -> str:
    """Case tells a name from a word, but the table knows few words in capitals."""
    return " ".join((text.lower() if text.isupper() else text).split())


def embed(texts: Sequence[str]) -> NDArray[np.float32]:
    """Rows of length one, or zero for an empty text."""
    tokenizer, table = _load()
    cleaned = [_cleaned(text[:_MAX_CHARACTERS]) for text in texts]
    tokens: list[list[int]] = [
        tokenizer.encode(text, add_special_tokens=False).ids if text else [] for text in cleaned
    ]
    offsets = np.cumsum([0, *map(len, tokens)])
    indices = np.array([token for text in tokens for token in text], np.int64)
    sums = csr_array((np.ones(len(indices), np.float32), indices, offsets), (len(texts), len(table))) @ table
    return unit_rows(sums)
