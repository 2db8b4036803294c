"""JSON over HTTP, with each failure sorted into the contract's terms."""

import time
from collections.abc import Callable
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from oracle_adapters.container import remedy_for_connection
from oracle_adapters.contract import OracleError

Body = TypeVar("Body")
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class StatusError(OracleError):
    """The back end answered, but not with success."""

    def __init__(self, request: str, response: httpx.Response, token: str):
        self.status = response.status_code
        self.body = response.text.replace(token, "***") if token else response.text
        detail = "".join(filter(str.isprintable, " ".join(self.body.split())[:300]))
        if self.status == 401:
            detail = "the token was refused"  # Some servers quote part of it back.
        super().__init__(
            f"{request}: HTTP {self.status}: {detail}",
            retryable=self.status in (408, 409, 425, 429) or self.status >= 500,
            retry_after_seconds=_seconds_until(response.headers.get("Retry-After", "")),
        )


class LostResponseError(OracleError):
    """The back end may have done the work, but nothing readable came back."""


def http_date(header: str) -> float | None:
    parts = parsedate_tz(header)
    return None if parts is None else mktime_tz(parts)


def _seconds_until(retry_after: str) -> float | None:
    """The header holds either seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    date = http_date(retry_after)
    return None if date is None else max(0.0, date - time.time())


class JsonApi:
    """Safe to share between threads. It follows no redirect, so a token goes to one host only."""

    def __init__(self, base_url: str, authorization: Callable[[], str], timeout_seconds: float = 30):
        self._base_url = base_url
        self._authorization = authorization
        self._client = httpx.Client(timeout=httpx.Timeout(timeout_seconds, connect=10))

    def send(self, method: str, path: str, json: Any = None, **params: Any) -> httpx.Response:
        url, authorization = self._base_url + path, self._authorization()
        headers = {"Authorization": authorization} if authorization else {}
        try:
            response = self._client.request(method, url, json=json, params=params, headers=headers)
        except httpx.HTTPError as error:
            failure = OracleError if isinstance(error, _NEVER_SENT) else LostResponseError
            remedy = remedy_for_connection(url) if failure is OracleError else ""
            raise failure(f"{method} {url}: {type(error).__name__}: {error}{remedy}") from error
        if not response.is_success:
            raise StatusError(f"{method} {url}", response, token=authorization.partition(" ")[2])
        return response

    def call(self, shape: type[Body], method: str, path: str, json: Any = None, **params: Any) -> Body:
        return parse(shape, self.send(method, path, json, **params))

    def close(self) -> None:
        self._client.close()


def parse(shape: type[Body], response: httpx.Response) -> Body:
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError as invalid:
        first = invalid.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "body"
        raise LostResponseError(f"{response.url.path}: unexpected reply: {place}: {first['msg']}") from None
