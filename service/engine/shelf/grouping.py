"""Groups shelved events by similarity, and finds the words that tell a group from the rest.

Two short texts on one subject often share no word, but they share neighbours. So events are placed by the
leading eigenvectors of their similarities (spectral clustering), and merged there by Ward's rule.
"""

import math
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from service.features.vectors import CONSTANT_INDEX, HASH_BITS, Vectors

Matrix = NDArray[np.float32]

MAX_GROUPS = 13
"""About as many as a person will settle in one sitting. Events that are like no other form one more."""
MAX_LANDMARKS = 600
"""Beyond this many events a sample is grouped, and the others join the nearest group."""
MAX_FEATURES = 3000
MIN_WEIGHT = 0.5
NEIGHBOURS = 30
DIMENSIONS = 12
ALIKE = 0.8
"""Groups whose centres have this cosine are one, however few groups there are."""


def group_vectors(vectors: Vectors, background: Vectors | None = None) -> list[list[int]]:
    """The rows of each group, most typical first; the largest group first. Every row is in one group.

    `background` is some hundreds of events that are not shelved. Give it if you can: it shows that "what is
    the" is no subject, which the shelf alone cannot.
    """
    count = len(vectors)
    if count < 2:
        return [[row] for row in range(count)]
    points = _points(vectors, background)
    landmarks = np.linspace(0, count - 1, min(count, MAX_LANDMARKS)).round().astype(np.intp)
    places = _places(points, landmarks)
    placed = np.count_nonzero(places, axis=1) > 0
    home = np.full(count, -1)
    if placed[landmarks].any():
        centres = _merge(places[landmarks[placed[landmarks]]], min(MAX_GROUPS, math.isqrt(count) + 1))
        home[placed] = (places[placed] @ centres.T).argmax(axis=1)
    groups = [_most_typical_first(np.flatnonzero(home == number), points) for number in np.unique(home)]
    return sorted(groups, key=lambda rows: (-len(rows), rows[0]))


def telling_words(group_words: list[list[str]], all_words: list[list[str]], count: int) -> list[str]:
    """The words most over-used in a group. Each list holds one event's words; `all_words` includes the group.

    >>> cards = [["my", "card", "is", "lost"], ["freeze", "my", "card"]]
    >>> telling_words(cards, [*cards, ["my", "flight", "is", "late"], ["book", "my", "flight"]], 3)
    ['card']
    """
    inside = Counter(word for words in group_words for word in set(words))
    everywhere = Counter(word for words in all_words for word in inside.keys() & words)
    others = len(all_words) - len(group_words)

    def score(word: str) -> float:
        share = inside[word] / len(group_words)
        share_elsewhere = max(0, everywhere[word] - inside[word]) / max(1, others)
        own = inside[word] / max(inside[word], everywhere[word])
        # In any language the shortest words say least. Counting bytes spares scripts of one sign a word.
        return (share - share_elsewhere) * math.sqrt(own) * math.pow(min(len(word.encode()), 6), 1.5)

    shared = [word for word, events in inside.items() if events >= min(2, len(group_words))]
    return sorted((word for word in shared if score(word) > 0), key=lambda w: (-score(w), w))[:count]


def _points(vectors: Vectors, background: Vectors | None) -> Matrix:
    """Unit rows over the features that events share, weighted so that the units of a number do not matter."""
    count = len(vectors)
    events_with = np.bincount(vectors.indices, minlength=2**HASH_BITS)
    events_with[CONSTANT_INDEX] = 0
    shared = np.flatnonzero(events_with > 1)
    kept = shared[np.argsort(-events_with[shared], kind="stable")[:MAX_FEATURES]]
    # Every other feature goes to one spare column, which is then cut off.
    column_of = np.full(2**HASH_BITS, len(kept))
    column_of[kept] = np.arange(len(kept))
    points = np.zeros((count, len(kept) + 1), np.float32)
    points[np.repeat(np.arange(count), np.diff(vectors.offsets)), column_of[vectors.indices]] = vectors.values
    points = points[:, :-1]
    points /= np.maximum(points.max(axis=0), -points.min(axis=0))

    # What nearly every event has speaks by its value; the rest by being rare, and by being the shelf's own.
    shares = events_with[kept] / count
    dense = int(np.sum(shares > 0.9))
    points[:, :dense] -= points[:, :dense].mean(axis=0)
    points[:, :dense] /= np.maximum(points[:, :dense].std(axis=0), 1e-3)
    weights = np.sqrt(-np.log(shares[dense:]))
    if background is not None and len(background):
        elsewhere = np.bincount(background.indices, minlength=2**HASH_BITS)[kept[dense:]] / len(background)
        unseen = 0.5 / max(len(background), count)
        weights *= np.maximum(np.log(shares[dense:] / (elsewhere + unseen)), MIN_WEIGHT)
    points[:, dense:] *= weights.astype(np.float32)
    return _unit(points)


def _places(points: Matrix, landmarks: NDArray[np.intp]) -> Matrix:
    """Unit rows of the modularity matrix's leading eigenvectors; zero for an event like no other."""
    similarity = np.maximum(points @ points[landmarks].T, 0)
    similarity[landmarks, np.arange(len(landmarks))] = 0
    rank = min(NEIGHBOURS, len(landmarks))
    weakest = np.partition(similarity, -rank, axis=1)[:, -rank] - 1e-5
    # A link counts once for each end that has the other among its neighbours. Copies tie, and all stay.
    similarity *= (similarity >= weakest[:, None]).astype(np.float32) + (similarity >= weakest[landmarks])
    degrees = similarity.sum(axis=1)
    similarity -= np.outer(degrees, degrees[landmarks]) / max(degrees[landmarks].sum(), 1e-6)
    # The added constant keeps a few odd events from claiming an eigenvector for themselves.
    scale = 1 / np.sqrt(degrees[landmarks] + 0.2 * degrees.mean() + 1e-6)
    strengths, directions = np.linalg.eigh(similarity[landmarks] * np.outer(scale, scale))
    leading = directions[:, -DIMENSIONS:] * np.maximum(strengths[-DIMENSIONS:], 0) ** 2
    # One more coordinate, the same for all, keeps events together when nothing divides them.
    return _unit(np.column_stack([(similarity * scale) @ leading, 1e-3 * np.sqrt(degrees)]))


def _merge(places: Matrix, most_groups: int) -> Matrix:
    """The unit centres of the groups that Ward's rule leaves."""
    sums, sizes = places.astype(np.float64), np.ones(len(places))
    costs = 1 - sums @ sums.T
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(places) - most_groups):
        first, second = divmod(int(costs.argmin()), len(places))
        joined = (sizes[first] + sizes) * costs[first] + (sizes[second] + sizes) * costs[second]
        joined = (joined - sizes * costs[first, second]) / (sizes[first] + sizes[second] + sizes)
        costs[first] = costs[:, first] = joined
        costs[second] = costs[:, second] = np.inf
        sums[first] += sums[second]
        sizes[first], sizes[second] = sizes[first] + sizes[second], 0
    return _join_alike(sums[sizes > 0].astype(np.float32))


def _join_alike(sums: Matrix) -> Matrix:
    while True:
        centres = _unit(sums)
        likeness = np.triu(centres @ centres.T, 1)
        if likeness.max() < ALIKE:
            return centres
        first, second = divmod(int(likeness.argmax()), len(sums))
        sums[first] += sums[second]
        sums = np.delete(sums, second, axis=0)


def _most_typical_first(rows: NDArray[np.intp], points: Matrix) -> list[int]:
    own = points[rows]
    ordered: list[int] = rows[np.argsort(-(own @ own.sum(axis=0)), kind="stable")].tolist()
    return ordered


def _unit(rows: Matrix) -> Matrix:
    unit: Matrix = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
    return unit
