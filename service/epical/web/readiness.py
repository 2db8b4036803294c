"""/readyz on the page's own port, for a proxy that checks the address to which it sends people."""

from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from epical.monitoring.server import readiness
from epical.monitoring.vitals import Vitals


def telling_readiness(app: ASGIApp, vitals: Vitals) -> ASGIApp:
    """It comes before the gate, since a proxy's check names the replica, and not the page's host."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/readyz":
            code, text = readiness(vitals)
            await PlainTextResponse(text, code, {"Cache-Control": "no-store"})(scope, receive, send)
        else:
            await app(scope, receive, send)

    return serve
