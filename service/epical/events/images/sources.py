"""The bytes behind an image's name. Whoever writes an event may not read every file or reach every host."""

import os
import re
import stat
from base64 import b64decode
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from epical.events.images.failures import MAX_IMAGE_BYTES, ImagesOutOfReachError, too_many_bytes
from oracle_adapters.images import ImageError

_ADDRESS = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_DATA_URL = re.compile(r"data:[^,]*;base64,", re.IGNORECASE)
_OPEN_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK"))
"""To open a named pipe would wait for a writer. Windows has neither flag."""


def is_inline(name: str) -> bool:
    return name[:5].lower() == "data:"


def is_address(name: str) -> bool:
    return bool(_ADDRESS.match(name))


class Sources:
    def __init__(self, root: Path | None, fetch: Callable[[str], bytes]):
        self._root, self._fetch = root, fetch

    def load(self, name: str) -> bytes:
        if is_inline(name):
            return _inline(name)
        return self._fetch(name) if is_address(name) else self._file(name)

    def _file(self, name: str) -> bytes:
        if not self._root:
            raise ImageError("a path needs input.image_root, the folder in which it starts")
        if not self._root.is_dir():
            raise ImagesOutOfReachError(f"input.image_root: there is no folder {self._root}")
        try:
            path = Path(os.path.realpath(self._root / name))
            # After a loop of links, `realpath` leaves the rest of a path as it is, with any links in it.
            if not path.is_relative_to(self._root.resolve()) or os.path.realpath(path) != str(path):
                raise ImageError("it leads outside input.image_root")
            with open(path, "rb", opener=lambda at, flags: os.open(at, flags | _OPEN_FLAGS)) as file:
                status = os.fstat(file.fileno())
                if not stat.S_ISREG(status.st_mode):
                    raise ImageError("it is not a regular file")
                if status.st_size > MAX_IMAGE_BYTES:
                    raise too_many_bytes()
                return file.read(status.st_size)
        except OSError as error:
            raise ImageError(f"{error.strerror}, in input.image_root") from None
        except ValueError:
            raise ImageError("no file can have this name") from None


def _inline(url: str) -> bytes:
    try:
        if start := _DATA_URL.match(url):
            return b64decode(unquote(url[start.end() :]) + "==", "-_")
    except ValueError:
        pass
    raise ImageError("it is not in base64")
