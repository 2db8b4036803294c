"""What a pool has yet to label, by the records. Its own count is only as new as its last survey."""

from service.engine.status import Status


def count_unrecorded(status: Status) -> int:
    """A pool's rows get a record when they are asked about, or when it ends or pauses."""
    if not status.pool or status.pool.phase in ("paused", "closed"):
        return 0
    return max(0, status.events - sum(status.current.values()))


def count_unlabelled(status: Status) -> int:
    """A pool's rows that have no record, or only a guess."""
    return count_unrecorded(status) + status.current.get("provisional", 0) if status.pool else 0
