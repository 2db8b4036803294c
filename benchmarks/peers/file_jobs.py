"""The job of `epical label`, as one would write it on river or on Vowpal Wabbit: JSON Lines in and out.

python -m benchmarks.peers.file_jobs river|vw|none LABEL OTHER_LABEL FILE
"""

import re
import sys
from itertools import pairwise
from math import exp

import orjson

WORD = re.compile(r"\w+")
WARM_UP_EVENTS = 100


def cells(event: dict) -> dict[str, float]:
    """A table's categories, and its numbers by their size in half octaves, which spares a scaler."""
    return {
        f"{name}={value if type(value) is str else (value * value).bit_length()}": 1.0
        for name, value in event.items()
        if name not in ("id", "truth", "group")
    }


def features(event: dict) -> dict[str, float]:
    if "pixels" in event:
        return event["pixels"]
    if "text" not in event:
        return cells(event)
    words = WORD.findall(event["text"].lower())
    return dict.fromkeys([*words, *map("_".join, pairwise(words))], 1.0)


class River:
    def __init__(self) -> None:
        from river import active, linear_model, optim

        model = linear_model.LogisticRegression(optim.AdaGrad(0.5))
        self.sampler = active.EntropySampler(model, seed=0)

    def guess(self, event: dict) -> tuple[float, bool]:
        self.features = features(event)
        chances, wanted = self.sampler.predict_proba_one(self.features)
        return chances[True], wanted

    def learn(self, positive: bool) -> None:
        self.sampler.learn_one(self.features, positive)


class VowpalWabbit:
    """It asks when the margin is under 1, which costs nothing to test."""

    def __init__(self) -> None:
        from vowpalwabbit import Workspace

        self.workspace = Workspace("--quiet --loss_function logistic")

    def guess(self, event: dict) -> tuple[float, bool]:
        found = features(event)
        # Words go in fastest as a line. Numbers do as a dict, over twice as fast as when they are formatted.
        self.given = {" ": found} if "pixels" in event else "| " + " ".join(found)
        if isinstance(self.given, str):
            margin = self.workspace.predict(self.given)
        else:
            margin = self.workspace.predict(example := self.workspace.example(self.given))
            self.workspace.finish_example(example)
        return 1 / (1 + exp(-margin)), abs(margin) < 1

    def learn(self, positive: bool) -> None:
        label = "1" if positive else "-1"
        if isinstance(self.given, str):
            self.workspace.learn(f"{label} {self.given}")
        else:
            example = self.workspace.example(self.given)
            example.set_label_string(label)
            self.workspace.learn(example)
            self.workspace.finish_example(example)


class NoModel:
    """What is left is the cost of reading each line and writing a record."""

    def guess(self, event: dict) -> tuple[float, bool]:
        return 0.5, False

    def learn(self, positive: bool) -> None:
        pass


PEERS = {"river": River, "vw": VowpalWabbit, "none": NoModel}


def main(peer: str, positive: str, negative: str, path: str) -> None:
    learner, write = PEERS[peer](), sys.stdout.buffer.write
    with open(path, "rb") as lines:  # noqa: PTH123
        for number, line in enumerate(lines):
            event = orjson.loads(line)
            chance, wanted = learner.guess(event)
            label, source = positive if chance > 0.5 else negative, "imputed"
            if wanted or number < WARM_UP_EVENTS:
                label, source = event["truth"], "queried"
                learner.learn(label == positive)
            record = {
                "id": event["id"],
                "label": label,
                "source": source,
                "revision": 0,
                "confidence": chance,
            }
            write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))


if __name__ == "__main__":
    main(*sys.argv[1:])
