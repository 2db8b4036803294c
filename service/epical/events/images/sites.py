"""Fetches images from the sites in `web.image_origins`, and from no other."""

import time
from collections.abc import Collection
from functools import cached_property

import httpx

from epical.events.images.failures import MAX_IMAGE_BYTES, ImagesOutOfReachError, too_many_bytes
from oracle_adapters.images import ImageError

_MAX_REDIRECTS = 5
_SILENT_SECONDS, _WHOLE_SECONDS = 10, 60
_PAUSE_SECONDS = (0.0, 0.2, 1.0)
"""Before each try."""


class _PassingError(Exception):
    """Another try may do better."""


class Sites:
    def __init__(self, origins: Collection[str]):
        self._origins = {_origin(httpx.URL(origin)) for origin in origins}

    def fetch(self, address: str) -> bytes:
        try:
            url = httpx.URL(address)
            for hop in range(_MAX_REDIRECTS + 1):
                if url.userinfo or _origin(url) not in self._origins:
                    raise ImageError(f"it {'redirects' if hop else 'leads'} outside web.image_origins")
                found = self._persisting(url)
                if isinstance(found, bytes):
                    return found
                url = url.join(found)
        except (httpx.InvalidURL, ValueError):
            raise ImageError("it is no valid address") from None
        raise ImageError(f"it redirects more than {_MAX_REDIRECTS} times")

    @cached_property
    def _client(self) -> httpx.Client:
        # An image is packed already, and a packed reply could unpack to any size.
        return httpx.Client(timeout=_SILENT_SECONDS, headers={"Accept-Encoding": "identity"})

    def _persisting(self, url: httpx.URL) -> bytes | str:
        """One address that always fails must not hold up the others, so the site's front page decides."""
        for seconds in _PAUSE_SECONDS:
            time.sleep(seconds)
            try:
                return self._get(url)
            except _PassingError as error:
                cause = error
        if self._is_down(site := url.join("/")):
            raise ImagesOutOfReachError(f"cannot fetch images from {site}: {cause}")
        raise ImageError(f"it cannot be fetched: {cause}")

    def _is_down(self, site: httpx.URL) -> bool:
        try:
            return _is_passing(self._client.head(site))
        except httpx.TransportError:
            return True

    def _get(self, url: httpx.URL) -> bytes | str:
        """The image, or where the site redirects to."""
        try:
            with self._client.stream("GET", url) as response:
                if response.has_redirect_location:
                    return str(response.headers["location"])
                if response.status_code != httpx.codes.OK:
                    failure = _PassingError if _is_passing(response) else ImageError
                    raise failure(f"the site replied {response.status_code}")
                return _body(response)
        except httpx.TransportError as error:
            raise _PassingError(str(error) or type(error).__name__) from None


def _body(response: httpx.Response) -> bytes:
    body, deadline = bytearray(), time.monotonic() + _WHOLE_SECONDS
    if int(response.headers.get("content-length", 0)) > MAX_IMAGE_BYTES:
        raise too_many_bytes()
    for piece in response.iter_raw():
        body += piece
        if len(body) > MAX_IMAGE_BYTES:
            raise too_many_bytes()
        if time.monotonic() > deadline:
            raise ImageError(f"it takes over {_WHOLE_SECONDS} seconds to fetch")
    return bytes(body)


def _is_passing(response: httpx.Response) -> bool:
    """A server that knows no HEAD says 501."""
    return response.status_code in (408, 429, 500, 502, 503, 504)


def _origin(url: httpx.URL) -> tuple[str, bytes, int | None]:
    """By the parser that also makes the request, so that the two cannot disagree."""
    return url.scheme, url.raw_host, url.port
