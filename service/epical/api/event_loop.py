"""The loop on which `async` functions run.

The caller's own loop, as a notebook has one, stands still while `label` runs. This one lasts as long as the
process, since a client that has been used on a loop keeps its connections and locks there.
"""

import asyncio
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import Future
from functools import cache

_starting = threading.Lock()


def scheduled(awaitable: Awaitable[object]) -> Future[tuple[object, BaseException | None]]:
    """Its result, or what it raised. Raised on the loop, SystemExit would end that."""

    async def outcome() -> tuple[object, BaseException | None]:
        try:
            return await awaitable, None
        except (KeyboardInterrupt, SystemExit) as error:
            return None, error

    with _starting:
        loop = _loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(outcome(), loop)


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork has none of its parent's threads."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=f"epical-loop-{process}", daemon=True).start()
    return loop
