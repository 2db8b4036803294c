"""Gives the pixels of an image by its name. The state holds only that name and the digest of its bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from epical.cores import core_count
from epical.events.images import decoding
from epical.events.images.seen import SeenImages
from epical.events.images.sites import Sites
from epical.events.images.sources import Sources
from oracle_adapters.images import Image, ImageError

SIDE = 168
"""Of the square that the encoder reads, in pixels."""
_MAX_SQUARES = 1000
"""Each takes 85 KB. They spare a new event's image a second fetching and decoding."""

Square = NDArray[np.uint8]


class StoredImage(Image):
    store: "ImageStore"

    def __new__(cls, name: str, digest: str | None, store: "ImageStore") -> Self:
        image = super().__new__(cls, name)
        image.digest, image.store = digest, store
        return image

    def jpeg(self, size: int) -> bytes:
        return self.store.jpeg(self, size)


class ImageStore:
    """Any thread may use it."""

    def __init__(self, root: Path | None, origins: Collection[str]):
        self._sources = Sources(root, Sites(origins).fetch)
        self._squares: OrderedDict[str, Square] = OrderedDict()
        """By digest, the newest last."""
        self._lock = threading.Lock()
        self._decoders = threading.Semaphore(core_count())
        """More at once would only take more memory."""
        self.was_encoded: Callable[[str], bool] = lambda _: False
        """By digest. Such an image is whole, and to decode a phone's photo takes longer than to encode it."""

    def image(self, name: str, digest: str | None = None) -> StoredImage:
        return StoredImage(name, digest, self)

    def recall(self, name: str, seen: SeenImages, viewer: str = "") -> StoredImage | None:
        try:
            return self.image(name, seen.digest(name, viewer))
        except KeyError:
            return None

    def check(self, name: str) -> str:
        """Return its digest. Only to decode all of it shows that it is whole."""
        content = self._sources.load(name)
        digest = xxh3_128_hexdigest(content)
        if not (digest in self._squares or self.was_encoded(digest)):
            self._square(content, digest)
        return digest

    def square(self, image: StoredImage) -> Square:
        found = self._squares.get(image.digest or "")
        return self._square(*self._unchanged(image)) if found is None else found

    def jpeg(self, image: StoredImage, size: int) -> bytes:
        content, _ = self._unchanged(image)
        with self._decoders:
            return decoding.as_jpeg(content, size)

    def _unchanged(self, image: StoredImage) -> tuple[bytes, str]:
        content = self._sources.load(image)
        if image.digest not in (None, digest := xxh3_128_hexdigest(content)):
            raise ImageError("it has changed since its event was read")
        return content, digest

    def _square(self, content: bytes, digest: str) -> Square:
        with self._decoders:
            square = np.asarray(decoding.square(content, SIDE))
        with self._lock:
            self._squares[digest] = square
            while len(self._squares) > _MAX_SQUARES:
                self._squares.popitem(last=False)
        return square
