"""Where `epical label` writes records: a file that may hold earlier ones, a pipe or a terminal."""

import mmap
import os
import stat
import sys
from pathlib import Path
from typing import BinaryIO

import orjson

from epical.cli.terminal import printable, write_output


class RecordFile:
    """Without a file, records go to standard error. Each begins with the key `first_key`."""

    def __init__(self, file: BinaryIO | None, first_key: bytes):
        self._file, self._beginning = file, b'{"%b":' % first_key

    def write(self, records: bytes) -> None:
        if self._file:
            write_output(records, self._file)
        else:
            sys.stderr.write(printable(records.decode()))

    def resume(self) -> bytes:
        """Remove a record that a crash has torn, and return the last whole one, if there is any."""
        if not self._file:
            return b""
        status = os.fstat(self._file.fileno())
        if not (stat.S_ISREG(status.st_mode) and status.st_size):
            return b""
        try:
            with (
                _reopened(self._file) as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                end = content.rfind(b"\n") + 1
                start = content.rfind(b"\n" + self._beginning, 0, end) + 1
                last, rest = content[start : content.find(b"\n", start) + 1], content[end:]
        except OSError:  # another user's file, say. To write everything, on a new line, loses nothing.
            self.write(b"\n")
            return b""
        if rest and self._is_torn(rest):
            self._file.seek(self._file.truncate(end))
        elif rest:
            self.write(b"\n")
            return rest + b"\n"
        return last

    def _is_torn(self, line: bytes) -> bool:
        try:
            orjson.loads(line)
        except orjson.JSONDecodeError:
            return self._beginning.startswith(line[: len(self._beginning)])
        return False


class Discarded:
    def write(self, records: bytes) -> None:
        pass

    def resume(self) -> bytes:
        return b""


def _reopened(file: BinaryIO) -> BinaryIO:
    """For reading, which a shell's redirection does not allow."""
    if sys.platform == "darwin":
        import fcntl

        return Path(os.fsdecode(fcntl.fcntl(file, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))).open("rb")
    return Path(f"/dev/fd/{file.fileno()}").open("rb")
