"""Finds the images in an event's fields, and notes their digests in the event when it is first read."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from epical.compact_json import pack
from epical.events.content import IMAGE_DIGESTS, is_blank
from epical.events.images.sources import is_inline
from epical.events.images.store import ImageStore
from epical.events.parsing import BadEventError, Parsed
from epical.events.settings import InputSettings
from oracle_adapters.images import ImageError

MAX_IMAGES = 16
"""Of one event."""
_THREADS = 8
"""Most of them wait for a site or a disk."""
_MAX_QUOTED = 200


class ImageFields:
    def __init__(self, settings: InputSettings, origins: Collection[str], hidden: Collection[str]):
        self.store = ImageStore(settings.image_root, origins)
        self._paths = [path for path in settings.images if path not in {*settings.ignore, *hidden}]

    def checked(self, parsed: Parsed) -> Parsed:
        """An event whose images are sound gains their digests, and any other is rejected."""
        with ThreadPoolExecutor(_THREADS) as threads:
            outcomes = list(threads.map(self._outcome, parsed.objects))
        messages, kept = [], Parsed([], [], [], [], list(parsed.rejections))
        for message, event_id, fields, outcome in zip(
            parsed.messages, parsed.ids, parsed.objects, outcomes, strict=True
        ):
            if isinstance(outcome, BadEventError):
                kept.rejections.append(outcome.rejection(message.origin, message.payload))
                continue
            fields.pop(IMAGE_DIGESTS, None)
            fields |= {IMAGE_DIGESTS: outcome} if outcome else {}
            messages.append(message)
            kept.ids.append(event_id)
            kept.payloads.append(pack(fields))
            kept.objects.append(fields)
        return kept._replace(messages=messages)

    def mark(self, objects: Sequence[dict[str, Any]]) -> None:
        """Turn each image's name into an `Image`, in place."""
        for fields in objects:
            digests = fields.pop(IMAGE_DIGESTS, None)
            for parent, key in self._places(fields):
                if type(name := parent[key]) is str:
                    parent[key] = self.store.image(name, self._digest(name, digests))

    def _digest(self, name: str, noted: object) -> str | None:
        """An event has none noted if it was stored before its task had images, or came with a correction."""
        if isinstance(noted, dict) and isinstance(digest := noted.get(name), str):
            return digest
        with suppress(ImageError):
            return None if is_inline(name) else self.store.check(name)
        return None

    def _outcome(self, fields: dict[str, Any]) -> dict[str, str] | BadEventError:
        """The digests by name. A data URL needs none, as it cannot change."""
        names, digests = [parent[key] for parent, key in self._places(fields)], {}
        if len(names) > MAX_IMAGES:
            return BadEventError("bad_image", f"{len(names)} images, over {MAX_IMAGES}")
        for name in names:
            try:
                if type(name) is not str:
                    raise ImageError("it must be a path, an address or a data URL")
                digests[name] = self.store.check(name)
            except ImageError as error:
                return BadEventError("bad_image", about_image(name, error))
        return {name: digest for name, digest in digests.items() if not is_inline(name)}

    def _places(self, fields: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
        return (place for path in self._paths for place in _places(fields, path))


def about_image(name: object, error: ImageError) -> str:
    quoted = "in a data URL" if is_inline(str(name)) else f"{name!r:.{_MAX_QUOTED}}"
    return f"the image {quoted}: {error}"


def _places(value: Any, path: str) -> Iterator[tuple[Any, Any]]:
    """The parent and the key of each value at a dotted path, through any arrays. A blank is left out."""
    if type(value) is list:
        for item in value:
            yield from _places(item, path)
    elif type(value) is dict:
        for name, inner in value.items():
            if path.startswith(f"{name}."):
                yield from _places(inner, path.removeprefix(f"{name}."))
            elif name == path and type(inner) is list:
                yield from ((inner, at) for at, item in enumerate(inner) if not is_blank(item))
            elif name == path and not is_blank(inner):
                yield value, name
