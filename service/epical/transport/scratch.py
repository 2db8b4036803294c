"""Files and folders that do not outlive their process, even if it is killed."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import gettempdir

_REMOVE_AT_END_OF_INPUT = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], True)"
_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A second process removes it once its pipe from this one closes, as the system does at any death."""
    folder = _unused_name(parent or Path(gettempdir()))
    command = [sys.executable, "-I", "-S", "-c", _REMOVE_AT_END_OF_INPUT, str(folder)]
    silent = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    ) as remover:
        folder.mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            remover.kill()


@contextmanager
def draft_beside(target: Path) -> Iterator[Path]:
    """A path to write to, on the target's disk. Where the system allows it, that file has no name."""
    with ExitStack() as stack:
        if (descriptor := _nameless_file(target.parent)) is None:
            yield stack.enter_context(scratch_folder(target.parent)) / target.name
        else:
            stack.callback(os.close, descriptor)
            yield _OPEN_FILES / str(descriptor)


def put_in_place(draft: Path, target: Path) -> None:
    """The target is then the whole draft, or after a crash still what it was."""
    with draft.open("rb+") as written:
        os.fsync(written.fileno())
    if target.exists():
        shutil.copymode(target, draft)
    if draft.parent != _OPEN_FILES:
        draft.replace(target)
    elif not target.exists():
        _give_name(draft, target)
    else:
        with scratch_folder(target.parent) as folder:  # A link cannot replace a file.
            _give_name(draft, folder / target.name)
            (folder / target.name).replace(target)


def _nameless_file(folder: Path) -> int | None:
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Not every file system has them.
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _give_name(draft: Path, name: Path) -> None:
    # Without a folder's descriptor, Python before 3.13 would link to the symbolic link itself.
    descriptor = os.open(draft.parent, os.O_RDONLY)
    try:
        os.link(draft.name, name, src_dir_fd=descriptor)
    finally:
        os.close(descriptor)


def _unused_name(parent: Path) -> Path:
    return parent.absolute() / f".epical-{token_hex(8)}"
