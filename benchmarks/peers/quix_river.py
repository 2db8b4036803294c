"""Quix Streams, exactly once, around river's EntropySampler: ADDRESS FROM TO GROUP.

It labels each event, and learns from the truth when the sampler asks. Its model is not stored, so unlike
Epical it would start from nothing after a crash.
"""

import sys
from itertools import pairwise
from typing import Any

from quixstreams import Application
from river import active, linear_model, optim


def main(address: str, source: str, target: str, group: str) -> None:
    sampler = active.EntropySampler(
        linear_model.LogisticRegression(optim.AdaGrad(0.5)), discount_factor=3, seed=0
    )

    def label(event: dict[str, Any]) -> dict[str, Any]:
        words = event["text"].lower().split()
        features = dict.fromkeys([*words, *map(" ".join, pairwise(words))], 1.0)
        chances, wanted = sampler.predict_proba_one(features)
        if wanted:
            sampler.learn_one(features, event["truth"] == "money")
            return {"id": event["id"], "label": event["truth"], "source": "queried"}
        guess = "money" if chances[True] > 0.5 else "other"
        return {"id": event["id"], "label": guess, "source": "imputed", "confidence": max(chances.values())}

    application = Application(
        broker_address=address,
        consumer_group=group,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=0.5,
        producer_extra_config={"compression.type": "lz4", "linger.ms": 20},
        loglevel="WARNING",
    )
    application.dataframe(application.topic(source)).apply(label).to_topic(application.topic(target))
    application.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
