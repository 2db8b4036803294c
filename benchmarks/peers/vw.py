"""Vowpal Wabbit: passive, and with `--active_cover --oracular`."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.peers.trial import Data, Oracle, warm_up
from epical.experiments.digits import PIXELS

CONSTANT_INDEX = 116060

# The bindings do not say whether a label was used. VW overwrites an unused one with exactly -1 or +1.
MARK = 0.999999
NEGLIGIBLE_WEIGHT = 1e-9


class PassiveVw:
    def __init__(self, data: Data, seed: int, loss: str, rate: float):
        self._data = data
        self._options = ["--quiet", f"--loss_function={loss}", f"--learning_rate={rate}"]
        self.vw = Workspace(arg_list=self._options)

    def queries(self, rows: list[int], oracle: Oracle) -> Iterator[None]:
        for row in rows:
            yield self._learn(row, oracle.ask(row))

    def weights(self) -> tuple[np.ndarray, float]:
        weight = self.vw.get_weight
        return np.array([weight(pixel) for pixel in range(PIXELS)]), weight(CONSTANT_INDEX)

    def _learn(self, row: int, label: int | None) -> None:
        if label:
            self.vw.learn(f"{label} {self._data.vw_line(row)}")


class OracularVw(PassiveVw):
    """It takes each true label and decides inside whether to use it, so it cannot be told "I don't know".

    An event on which the oracle would abstain is therefore first shown at a negligible weight.
    """

    def __init__(self, data: Data, seed: int, loss: str, rate: float, mellowness: float, warm: int):
        super().__init__(data, seed, loss, rate)
        self._mellowness = mellowness
        self._warm = warm

    def queries(self, rows: list[int], oracle: Oracle) -> Iterator[None]:
        stream = iter(rows)
        for row, label in warm_up(stream, oracle, self._warm):
            yield self._learn(row, label)
        self._turn_active()
        for row in stream:
            if oracle.would_abstain(row) and self._uses_label(row, NEGLIGIBLE_WEIGHT):
                oracle.ask(row)
                yield
            elif self._uses_label(row, 1):
                yield

    def _turn_active(self) -> None:
        active = ["--active_cover", "--oracular", f"--mellowness={self._mellowness}"]
        with TemporaryDirectory() as folder:
            model = str(Path(folder) / "model")
            self.vw.save(model)
            self.vw = Workspace(
                arg_list=[*self._options, *active, "--preserve_performance_counters", "-i", model]
            )

    def _uses_label(self, row: int, weight: float) -> bool:
        example = self.vw.parse(f"{MARK * self._data.labels[row]} {weight} {self._data.vw_line(row)}")
        self.vw.learn(example)
        used = abs(example.get_simplelabel_label()) < 1
        self.vw.finish_example(example)
        return used
