"""What the program around the core does for it. The defaults suit a simulation."""

from collections.abc import Callable
from typing import NamedTuple

from epical.engine.pool_rows import PoolRows
from epical.engine.scorer import ScoreBlocks, score_in_turn


def _at_once(work: Callable[[], None]) -> bool:
    work()
    return True


class Host(NamedTuple):
    fits_at_once: bool = True
    """Otherwise the host runs each `Effects.fit`, and brings back a `FittedModel`."""
    pool_rows: PoolRows | None = None
    """With these, and a task that `suits_pool`, the input is a pool."""
    keeps_all_ids: bool = False
    """Otherwise the event table forgets its oldest rows."""
    rereads: bool = False
    """Whether it runs second passes. Without them, a period cannot be mended."""
    score_blocks: ScoreBlocks = score_in_turn
    """A host may work ahead on other cores."""
    attempt: Callable[[Callable[[], None]], bool] = _at_once
    """Returns whether it has done the work. A host may first encode the events that this reads."""
    on_query: Callable[[int], None] = lambda _: None
    """It is told the replies so far, each time that some have been learned."""
