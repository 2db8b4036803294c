"""Where in the events topic a new task begins."""

from datetime import UTC, datetime

from kafka.admin import OffsetSpec

from epical.errors import UsageError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.position import Position
from epical.transport.kafka.topics import describe, log_offsets, partitions_of


def starting_position(clients: Clients, topic: str) -> Position:
    """It is committed like any other, so a restart skips nothing, and a later partition is read whole."""
    start, position = clients.settings.start, Position()
    if start == "earliest":
        return position
    if isinstance(start, datetime) and start > datetime.now(UTC):
        raise UsageError(f"kafka.start is in the future: {start.isoformat()}")
    doing = f"find the start of {topic}"
    with clients.watched(doing, clients.admin) as admin, clients.guarded(doing):
        partitions = partitions_of(describe(admin, [topic])[topic])
        offsets = log_offsets(admin, partitions, OffsetSpec.LATEST)
        if isinstance(start, datetime):
            found = log_offsets(admin, partitions, max(0, int(start.timestamp() * 1000)))
            offsets |= {partition: offset for partition, offset in found.items() if offset >= 0}
    position.offsets = {position.name(*partition): offset for partition, offset in offsets.items()}
    return position
