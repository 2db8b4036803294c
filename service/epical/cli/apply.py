"""`epical apply`, which the stack runs at each `up`, since Compose cannot see an edit of a mounted file.

Each replica holds a lock on a file that is named after the task file's content. `apply` deletes the files of
other contents. Their replicas then stop, and Docker starts them again with the task file mounted afresh.
"""

import logging
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import partial
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from epical.background import in_background
from epical.cli.options import TaskFile
from epical.errors import EpicalError, UsageError
from epical.task.file import load_task
from epical.task.schema import Task
from epical.task.stack import Stack
from epical.web.labellers import read_labellers

_PREFIX = ".serving-"
_LOOK_SECONDS = 0.2
_STOP_SECONDS = 60

log = logging.getLogger(__name__)


def apply(task_file: TaskFile) -> None:
    """In the Compose stack: check the task, and restart the replicas that run an earlier edit of it."""
    if not (stack := Stack.of()):
        raise UsageError("this is a step of the Compose stack. Run `docker compose up -d` in its folder")
    _prepare_volume(load_task(task_file), task_file.absolute().parent, stack)
    outdated = set(task_file.parent.glob(f"{_PREFIX}*")) - {_lock_file(task_file)}
    stops = [in_background(partial(_stop_holders, file), "stop") for file in outdated]
    if wait(stops, _STOP_SECONDS).not_done:
        raise EpicalError("a replica with the earlier task does not stop. Run `docker compose restart`")
    for stop in stops:
        stop.result()
    log.info("The task is sound%s", ", and no replica runs an earlier edit any more" * bool(outdated))


def watch_for_apply(task_file: Path, stop: Callable[[], None]) -> None:
    """For a replica in the stack, before it reads the task. The lock lasts until the process ends."""
    import fcntl  # Windows has none.

    lock = os.open(_lock_file(task_file), os.O_CREAT | os.O_RDONLY, 0o644)
    fcntl.flock(lock, fcntl.LOCK_SH)

    def watch() -> None:
        while os.fstat(lock).st_nlink:
            time.sleep(_LOOK_SECONDS)
        log.info("The task has been edited. Stopping, to start again with it")
        stop()

    in_background(watch, "apply")


def _lock_file(task_file: Path) -> Path:
    return task_file.with_name(_PREFIX + xxh3_64_hexdigest(task_file.read_bytes()))


def _stop_holders(file: Path) -> None:
    import fcntl

    with file.open("rb") as lock:
        file.unlink()
        fcntl.flock(lock, fcntl.LOCK_EX)


def _prepare_volume(task: Task, volume: Path, stack: Stack) -> None:
    """Labellers who were added on the host keep their links."""
    for file in filter(None, (task.web.labellers_file, task.web.history_file, task.kafka.state_file)):
        file.parent.mkdir(parents=True, exist_ok=True)
    own = task.web.labellers_file
    if own and own.is_relative_to(volume) and not own.exists():
        hosts = stack.task_folder / own.relative_to(volume)
        if os.access(hosts, os.F_OK):
            read_labellers(hosts)  # To go on without them would end their links in silence.
            Path(shutil.copyfile(hosts, own.with_name(f"{own.name}.copy"))).replace(own)
            log.info("The labellers in %s are kept in the stack's volume from now on", own.name)
