"""Replays real crowd votes, with no gold, through the crowd's voting rule."""

import csv
import random
from collections import Counter, defaultdict
from statistics import mean

from benchmarks.data_sets import DATA
from oracle_adapters import Form, Question
from oracle_adapters.crowd.voting import Verdict, VotingRule
from oracle_adapters.crowd.workers import Workers

SEEDS = range(10)


def load(name, find=DATA.joinpath):
    """The votes on each item by worker, and each item's true label."""
    votes = defaultdict(dict)
    with find(f"crowd_{name}_votes.csv").open() as rows:
        for row in csv.DictReader(rows):
            votes[row["task"]][row["worker"]] = row["label"]
    with find(f"crowd_{name}_gold.csv").open() as rows:
        return votes, {row["task"]: row["label"] for row in csv.DictReader(rows)}


def replay(votes, truth, seed, *, strict=False):
    """The shares of items right and abstained on, and the votes an item. Both come in a random order.

    A live crowd would send another worker, but recorded votes run out. Then the spammers' votes are
    used after all, and short of `max_votes` the likeliest label is taken. `strict` does neither.
    """
    shuffled = random.Random(seed).sample
    rule, workers = VotingRule(), Workers(Form([Question("", "", tuple(sorted(set(truth.values()))))]), {})
    right = abstained = bought = 0
    for item in shuffled(list(votes), len(votes)):
        voters = shuffled(list(votes[item]), len(votes[item]))
        spammers = [worker for worker in voters if workers.is_spammer(worker)]
        cast, verdict = {}, None
        for worker in [worker for worker in voters if worker not in spammers] + ([] if strict else spammers):
            cast[worker] = votes[item][worker]
            if verdict := rule.settle(cast, workers):
                break
        if not verdict and not strict:
            verdict = Verdict(workers.likeliest(cast)[0])
            workers.learn(cast)
        label = (verdict or rule.settle(cast, workers, last=True)).label
        right += label == truth[item]
        abstained += label is None
        bought += len(cast)
    return right / len(votes), abstained / len(votes), bought / len(votes)


def majority(votes, truth):
    """A tie earns its expected share."""

    def credit(item):
        counts = Counter(votes[item].values())
        leaders = [label for label in counts if counts[label] == max(counts.values())]
        return (truth[item] in leaders) / len(leaders)

    return mean(map(credit, votes))


def crowd_kit(votes, truth):
    import pandas as pd
    from crowdkit.aggregation import DawidSkene

    rows = [(item, worker, vote) for item in votes for worker, vote in votes[item].items()]
    labels = DawidSkene(n_iter=100).fit_predict(pd.DataFrame(rows, columns=["task", "worker", "label"]))
    return mean(labels[item] == truth[item] for item in votes)


def main():
    for name in ("rte", "product"):
        votes, truth = load(name)
        every = mean(map(len, votes.values()))
        for title, strict in (("Epical", False), ("Epical, strict", True)):
            runs = [replay(votes, truth, seed, strict=strict) for seed in SEEDS]
            right, abstained, bought = zip(*runs, strict=True)
            print(
                f"{name}: {title} {mean(right):.2%} right ({min(right):.1%} to {max(right):.1%}), "
                f"{mean(abstained):.2%} abstained, {mean(bought):.2f} votes an item"
            )
        print(f"{name}: majority {majority(votes, truth):.2%}, {every:.0f} votes")
        print(f"{name}: crowd-kit Dawid-Skene {crowd_kit(votes, truth):.2%}, {every:.0f} votes")


if __name__ == "__main__":
    main()
