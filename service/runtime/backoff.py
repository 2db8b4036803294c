"""How long to wait before trying again."""

import random

FIRST_SECONDS = 0.25


def backoff_seconds(failures_in_a_row: int, longest_seconds: float) -> float:
    """Doubles with each failure. The jitter keeps replicas from retrying in step."""
    doubled = FIRST_SECONDS * 2.0 ** min(failures_in_a_row - 1, 20)
    return min(doubled, longest_seconds) * random.uniform(0.75, 1)
