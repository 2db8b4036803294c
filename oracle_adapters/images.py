"""An event's images, as an oracle gets them."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any, Self


class ImageError(Exception):
    """This image cannot be had or cannot be read, and waiting will not help. The message says why."""


class Image(str, ABC):
    """The value of a field in `input.images`: the path, address or data URL, as the event has it.

    Show the picture and not this name, which may give the label away, as `cats/1.jpg` does.
    """

    digest: str | None
    """Of the bytes that the name stood for when its event was read. A data URL needs none."""

    @property
    def identity(self) -> str:
        """The same for the same bytes, whatever they are called."""
        return self.digest or str(self)

    @abstractmethod
    def jpeg(self, size: int) -> bytes:
        """Upright, with no metadata, and at most `size` pixels wide and high.

        Raises ImageError if it has gone or changed, and OracleError while its site or folder is out of reach.
        """

    def data_url(self, size: int) -> str:
        return f"data:image/jpeg;base64,{b64encode(self.jpeg(size)).decode()}"

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Another process gets the name alone."""
        return str, (str(self),)


def map_images(value: Any, change: Callable[[Image], Any]) -> Any:
    """A copy of an event's fields, with what `change` makes of each image in its place."""
    if isinstance(value, Mapping):
        return {name: map_images(inner, change) for name, inner in value.items()}
    if isinstance(value, list):
        return [map_images(item, change) for item in value]
    return change(value) if isinstance(value, Image) else value


def images_in(fields: Mapping[str, Any]) -> list[Image]:
    found: list[Image] = []
    map_images(fields, found.append)
    return found


def with_numbered_images(fields: Mapping[str, Any]) -> dict[str, Any]:
    """For text that is shown beside the pictures themselves."""
    numbers = count(1)
    return dict(map_images(fields, lambda _: f"[image {next(numbers)}]"))
