"""Random numbers whose whole state is a count, so that a restored run draws what an unbroken one would."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")

MAX_SEED = 2**32 - 1
"""The most that a user can choose. Any seed above it is a secret."""

_BLOCK = 2048


def new_secret() -> int:
    return MAX_SEED + 1 + secrets.randbits(62)


@lru_cache(maxsize=8)
def _block(seed: int, stream: int, number: int) -> NDArray[np.float64]:
    return np.random.default_rng([seed % 2**64, stream, number]).random(_BLOCK)


@lru_cache(maxsize=8)
def _hits(seed: int, stream: int, number: int, probability: float) -> bytes:
    """Whether each draw of the block is under `probability`, and then a one."""
    return (_block(seed, stream, number) < probability).tobytes() + b"\1"


@dataclass(slots=True)
class RandomStream:
    seed: int
    stream: int
    drawn: int = 0

    def conceal(self, secret: int) -> None:
        """Go on with draws that nobody can rehearse. A seed that is secret already stays."""
        if self.seed <= MAX_SEED:
            self.seed = secret

    def draw(self) -> float:
        number, place = divmod(self.drawn, _BLOCK)
        self.drawn += 1
        return float(_block(self.seed, self.stream, number)[place])

    def draws(self, count: int) -> list[float]:
        found: list[float] = []
        while len(found) < count:
            number, place = divmod(self.drawn + len(found), _BLOCK)
            found += _block(self.seed, self.stream, number)[place : place + count - len(found)].tolist()
        self.drawn += count
        return found

    def count_misses(self, limit: int, probability: float) -> int:
        """A number of coming draws, at most `limit`, of which none is under `probability`. It uses none."""
        number, place = divmod(self.drawn, _BLOCK)
        return min(limit, _hits(self.seed, self.stream, number, probability).index(1, place) - place)

    def pick(self, items: Sequence[T], count: int, start: int = 0) -> list[T]:
        """Draw from `items[start:]`, with replacement."""
        span = len(items) - start
        return [items[start + int(draw * span)] for draw in self.draws(count if span > 0 else 0)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.draw())
