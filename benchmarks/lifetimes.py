"""Whether the report stays true while labels are edited, erased, corrected and decided.

Each run is a random life of one state. A checker that reads only the records and the truth compares every
count after each turn, and notes whether the bound held.
"""

import argparse
from collections import Counter

from tests.support.lifetime import Lifetime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    runs, failures = Counter[str](), Counter[str]()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.runs):
        lifetime = Lifetime(seed)
        kind = "pools" if lifetime.is_pool else "streams"
        try:
            failures[kind] += not lifetime.live(arguments.turns)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise
        runs[kind] += 1
    for kind, count in runs.items():
        print(f"{kind}: the bound failed at some turn in {failures[kind]} of {count} runs")


if __name__ == "__main__":
    main()
