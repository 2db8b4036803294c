"""Random numbers whose whole state is a count, so that a restored run draws what an unbroken one would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

T = TypeVar("T")

_BLOCK = 2048


@lru_cache(maxsize=8)
def _block(seed: int, stream: int, number: int) -> list[float]:
    draws: list[float] = np.random.default_rng([seed % 2**64, stream, number]).random(_BLOCK).tolist()
    return draws


@dataclass(slots=True)
class RandomStream:
    seed: int
    stream: int
    drawn: int = 0

    def draw(self) -> float:
        number, place = divmod(self.drawn, _BLOCK)
        self.drawn += 1
        return _block(self.seed, self.stream, number)[place]

    def draws(self, count: int) -> list[float]:
        found: list[float] = []
        while len(found) < count:
            number, place = divmod(self.drawn + len(found), _BLOCK)
            found += _block(self.seed, self.stream, number)[place : place + count - len(found)]
        self.drawn += count
        return found

    def count_misses(self, limit: int, probability: float) -> int:
        """A number of coming draws, at most `limit`, of which none is under `probability`. It uses none."""
        number, place = divmod(self.drawn, _BLOCK)
        draws = _block(self.seed, self.stream, number)[place : place + limit]
        return next((at for at, draw in enumerate(draws) if draw < probability), len(draws))

    def pick(self, items: Sequence[T], count: int, start: int = 0) -> list[T]:
        """Draw from `items[start:]`, with replacement."""
        span = len(items) - start
        return [items[start + int(draw * span)] for draw in self.draws(count if span > 0 else 0)]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self.draw())
