"""The images that have lately been shown in events. The page serves these, and no other file."""

import threading
from collections.abc import Iterable

from xxhash import xxh3_128_hexdigest

from oracle_adapters import Image
from oracle_adapters.recent import Recent


class SeenImages:
    """It keeps neither names nor images, since a data URL is both."""

    def __init__(self) -> None:
        self._digests: Recent[str | None] = Recent()
        self._lock = threading.Lock()

    def add(self, images: Iterable[Image], viewer: str = "") -> None:
        with self._lock:
            for image in images:
                self._digests.pop(key := _key(image, viewer), None)
                self._digests[key] = image.digest

    def digest(self, name: str, viewer: str = "") -> str | None:
        """Raises KeyError if it has not been seen."""
        return self._digests[_key(name, viewer)]


def _key(name: str, viewer: str) -> str:
    return xxh3_128_hexdigest(f"{viewer}\n{name}".encode(errors="replace"))
