"""What every request passes before its body is read: site, token, rate and size."""

import ipaddress
import logging
import math
from collections.abc import Callable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from epical.errors import UsageError
from epical.task.web import WebSettings
from epical.web.access import Person
from epical.web.rates import RateLimiter
from oracle_adapters import OracleError

MAX_BODY_BYTES = 1024 * 1024
MAX_JOIN_BODY_BYTES = 8 * 1024
JOIN_PREFIX = "/api/join/"

log = logging.getLogger(__name__)


class Gate:
    """Leaves the caller in `request.state.person`. There are no cookies for another site to ride on."""

    def __init__(self, app: ASGIApp, settings: WebSettings, identify: Callable[[str], Person | None]):
        self._app = app
        self._owner_of = identify
        self._public_url = settings.public_url
        self._host_names = {"localhost", settings.host.lower(), urlsplit(settings.public_url or "").hostname}
        self._people = RateLimiter(settings.requests_per_second)
        self._strangers = RateLimiter(settings.requests_per_second)
        self._headers = _safety_headers(settings)
        self._last_file_error = ""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_api = scope["path"].startswith("/api/")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-store" if is_api else "no-cache"
                MutableHeaders(scope=message).update({**self._headers, "Cache-Control": caching})
            await send(message)

        app = self._app
        headers = Headers(scope=scope)
        try:
            self._check_host(headers.get("host", ""))
            if is_api:
                self._check_site(headers)
                person = scope.setdefault("state", {})["person"] = self._identify(scope, headers)
                _check_size(headers, MAX_BODY_BYTES if person else MAX_JOIN_BODY_BYTES)
        except HTTPException as refusal:
            app = JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)
        await app(scope, receive, send_with_headers)

    def _check_host(self, host: str) -> None:
        """A name that is not ours may be another site's, pointed at this address (DNS rebinding)."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self._host_names:
                ipaddress.ip_address(name)
        except ValueError:
            raise HTTPException(403, "Unknown host name. Set public_url in the task's [web] table.") from None

    def _check_site(self, headers: Headers) -> None:
        own = (None, self._public_url, f"http://{headers.get('host')}")
        if headers.get("origin") not in own or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            raise HTTPException(403, "Requests from other sites are refused. Behind a proxy, set public_url.")

    def _identify(self, scope: Scope, headers: Headers) -> Person | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        try:
            person = self._owner_of(token.strip()) if scheme.lower() == "bearer" else None
        except OracleError as error:
            raise HTTPException(503, str(error), {"Retry-After": "1"}) from None
        except UsageError as error:
            if str(error) != self._last_file_error:
                self._last_file_error = str(error)
                log.error("No labeller can sign in: %s", error)
            raise HTTPException(503, "The list of labellers cannot be read.") from None
        # Strangers have buckets of their own, so they cannot lock out a labeller behind the same proxy.
        address = scope["client"][0] if scope.get("client") else None
        if wait := self._people.wait_seconds(person) if person else self._strangers.wait_seconds(address):
            raise HTTPException(429, "Too many requests.", {"Retry-After": str(math.ceil(wait))})
        if person is None and not scope["path"].startswith(JOIN_PREFIX):
            raise HTTPException(
                401, "The token is missing, wrong or revoked.", {"WWW-Authenticate": "Bearer"}
            )
        return person


def _check_size(headers: Headers, limit_bytes: int) -> None:
    if "transfer-encoding" in headers:
        raise HTTPException(411, "Send a Content-Length.")
    if int(headers.get("content-length", 0)) > limit_bytes:
        raise HTTPException(413, f"The body is larger than {limit_bytes} bytes.")


def _safety_headers(settings: WebSettings) -> dict[str, str]:
    policy = [
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "connect-src 'self'",
        " ".join(["img-src 'self' data:", *settings.image_origins]),
        "base-uri 'none'",
        "form-action 'none'",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    ]
    return {
        "Content-Security-Policy": "; ".join(policy),
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
