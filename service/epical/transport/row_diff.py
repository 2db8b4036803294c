"""Compares two versions of a file that has no ids, by the digests of their rows."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import bdtrc

_FEW_CHANGED, _IN_ORDER = 0.05, 0.75


def pair_rows(old: Sequence[int | None], new: Sequence[int]) -> list[int | None]:
    """For each new row, the place of the old row that it continues. None in `old` is an unknown content.

    Equal rows are paired first. A changed row then continues the old row that stood where it stands.
    """
    places: dict[int | None, deque[int]] = defaultdict(deque)
    for place, digest in enumerate(old):
        places[digest].append(place)
    pairs: list[int | None] = []
    free, following = set(range(len(old))), 0
    for digest in new:
        # Of several equal rows, the next in order: the first that is free may be one that was changed.
        found = following if following in free and old[following] == digest else None
        while found is None and places.get(digest):
            found = first if (first := places[digest].popleft()) in free else None
        pairs.append(found)
        free.discard(-1 if found is None else found)
        following = (following if found is None else found) + 1

    steps = [after - before for before, after in pairwise(place for place in pairs if place is not None)]
    was_sorted = min(steps, default=0) < 0 and steps.count(1) < _IN_ORDER * len(steps)
    _pair_neighbours(pairs, free, range(len(new)), start=-1, step=1)
    _pair_neighbours(pairs, free, reversed(range(len(new))), start=len(old), step=-1)

    # After a sort, a place says nothing. A few rows that went as others came are taken to have changed.
    left = [row for row, place in enumerate(pairs) if place is None]
    are_changed = was_sorted and max(len(left), len(free)) <= max(1, _FEW_CHANGED * len(new))
    for row, place in zip(
        left, sorted(each for each in free if are_changed or old[each] is None), strict=False
    ):
        pairs[row] = place
    return pairs


def _pair_neighbours(
    pairs: list[int | None], free: set[int], rows: Iterable[int], *, start: int, step: int
) -> None:
    last = start
    for row in rows:
        if pairs[row] is None and last + step in free:
            pairs[row] = last + step
            free.remove(last + step)
        if (place := pairs[row]) is not None:
            last = place


def overlap(old: Sequence[int], new: Sequence[int]) -> tuple[int, float]:
    """How many rows both files hold, and how many they would if the rows of both were dealt out at random.

    Unrelated files share their common rows, such as "thanks". Only the excess is a sign of an edit.
    """
    in_old, in_new = Counter(old), Counter(new)
    share, by_chance = len(new) / (len(old) + len(new)), 0.0
    for copies, contents in Counter((in_old + in_new).values()).items():
        fewer = np.arange(copies // 2)  # The mean of the smaller count, as a sum of tail probabilities.
        by_chance += contents * (bdtrc(fewer, copies, share) - bdtrc(copies - fewer - 1, copies, share)).sum()
    return (in_old & in_new).total(), float(by_chance)
