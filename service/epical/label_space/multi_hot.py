"""Tags and several questions. A label's number has a bit for each column.

A question's error is the share of its labels, given or due, that are wrong: |A Δ B| / |A ∪ B|, or 0 if both
are empty. An event's error is the largest of its questions', so one proof covers each of them.
"""  # noqa: RUF002

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import numpy as np
from scipy.special import expit, logit, softmax

from epical.arrays import Floats, Indices, Mask, Singles
from epical.label_space.coding import Coding, Group, lead, margins, number_array

_TINY = 1e-12


class MultiHot(Coding):
    """After the columns, counts have a place for each question's error, and one that makes up their sum.

    >>> coding = MultiHot([(3, True), (2, False)])
    >>> coding.error(coding.number([0, 1, 3]), coding.number([1, 2, 3])), coding.counts([0b01011])
    (0.6666666666666666, array([ 1.,  1.,  0.,  1.,  0.,  0.,  0., -2.]))
    """

    is_single = False

    def __init__(self, questions: Sequence[tuple[int, bool]]):
        """For each, how many labels it has and whether it takes several."""
        ends = accumulate(size for size, _ in questions)
        self.groups = [
            Group(slice(end - size, end), multiple)
            for end, (size, multiple) in zip(ends, questions, strict=True)
        ]
        self.columns: int = self.groups[-1].columns.stop
        self.width = self.columns + len(questions) + 1
        self.is_all_or_nothing = not any(multiple for _, multiple in questions)
        self._masks, self._bytes = [group.mask for group in self.groups], (self.columns + 7) // 8

    def number(self, columns: Iterable[int]) -> int:
        return sum(1 << column for column in columns)

    def columns_of(self, number: int) -> list[int]:
        return [bit.bit_length() - 1 for bit in _bits(int(number))]

    def marks(self, numbers: Indices) -> Mask:
        packed = b"".join(number.to_bytes(self._bytes, "little") for number in numbers.tolist())
        rows = np.frombuffer(packed, np.uint8).reshape(-1, self._bytes)
        return np.unpackbits(rows, axis=1, count=self.columns, bitorder="little").view(np.bool_)

    def targets(self, marks: Mask) -> Singles:
        targets = marks.astype(np.float32)
        for columns, multiple in self.groups:
            targets[:, columns] -= 0 if multiple else targets[:, columns].mean(axis=1, keepdims=True)
        return targets

    def counts(self, numbers: Indices | Sequence[int], events: Indices | None = None) -> Floats:
        if events is None:
            by_number = Counter(map(int, numbers))
            numbers, events = list(by_number), np.array(list(by_number.values()))
        counts = np.zeros(self.width)
        for place in np.flatnonzero(events).tolist():
            counts[self.columns_of(numbers[place])] += events[place]
        return _adding_up_to(float(events.sum()), counts)

    def errors(self, number: int, reference: int) -> list[float]:
        """By question."""
        wrong, either = int(number) ^ int(reference), int(number) | int(reference)
        return [(wrong & mask).bit_count() / max(1, (either & mask).bit_count()) for mask in self._masks]

    def error(self, number: int, reference: int) -> float:
        return max(self.errors(number, reference))

    def misses(self, number: int, reference: int) -> Floats:
        counts, errors = np.zeros(self.width), self.errors(number, reference)
        counts[self.lacking(number, reference)], counts[self.columns : -1] = 1, errors
        return _adding_up_to(max(errors), counts)

    def clipped(self, counts: Floats) -> Floats:
        return _adding_up_to(max(0.0, float(counts.sum())), counts.clip(0))

    def parts(self, numbers: Iterable[int]) -> list[int]:
        named = self.number({column for number in numbers for column in self.columns_of(number)})
        pairs = zip(self.groups, self._masks, strict=True)
        return [
            part
            for group, mask in pairs
            for part in (_bits(named & mask) if group.multiple and named & mask else [mask])
        ]

    def probabilities(self, logits: Floats) -> Floats:
        return np.hstack(
            [expit(own) if multiple else softmax(own, axis=1) for own, multiple in self._split(logits)]
        )

    def logits(self, probabilities: Floats) -> Floats:
        clipped = probabilities.clip(_TINY, 1 - _TINY)
        return np.hstack([logit(own) if multiple else np.log(own) for own, multiple in self._split(clipped)])

    def margins(self, logits: Floats) -> Floats:
        """That of its least sure tag or question."""
        own = [abs(own).min(axis=1) if multiple else margins(own) for own, multiple in self._split(logits)]
        return np.asarray(np.min(own, axis=0))

    def leads(self, logits: Floats, number: int) -> Floats:
        total = np.zeros(len(logits))
        for (own, multiple), (marks, _) in zip(
            self._split(logits), self._split(self.marks(number_array([number]))), strict=True
        ):
            total += own @ marks[0] if multiple else lead(own, int(marks.argmax()))
        return total

    def decide(self, probabilities: Floats) -> tuple[Indices, Floats]:
        marks = np.hstack(
            [
                own > 0.5 if multiple else own.argmax(axis=1)[:, None] == np.arange(own.shape[1])
                for own, multiple in self._split(probabilities)
            ]
        )
        packed, size = np.packbits(marks, axis=1, bitorder="little").tobytes(), self._bytes
        numbers = [int.from_bytes(packed[at : at + size], "little") for at in range(0, len(packed), size)]
        return number_array(numbers), self._chances(probabilities, marks).prod(axis=1).round(4)

    def chances(self, probabilities: Floats, numbers: Indices) -> Floats:
        return self._chances(probabilities, self.marks(numbers))

    def given(self, probabilities: Floats, numbers: Indices, chances: Floats) -> Floats:
        marks, probabilities = self.marks(numbers), self.probabilities(self.logits(probabilities))
        before = self._chances(probabilities, marks).prod(axis=1, keepdims=True)
        otherwise = ((probabilities - before * marks) / (1 - before).clip(_TINY)).clip(0, 1)
        return np.asarray(chances[:, None] * marks + (1 - chances[:, None]) * otherwise)

    def _chances(self, probabilities: Floats, marks: Mask) -> Floats:
        return np.hstack(
            [
                np.where(marked, own, 1 - own) if multiple else (own * marked).sum(axis=1, keepdims=True)
                for (own, multiple), (marked, _) in zip(
                    self._split(probabilities), self._split(marks), strict=True
                )
            ]
        )

    def _split(self, matrix: Indices) -> Iterator[tuple[Indices, bool]]:
        return ((matrix[:, columns], multiple) for columns, multiple in self.groups)


def _bits(number: int) -> Iterator[int]:
    while number:
        yield (lowest := number & -number)
        number ^= lowest


def _adding_up_to(total: float, counts: Floats) -> Floats:
    counts[-1] = total - counts[:-1].sum()
    return counts
