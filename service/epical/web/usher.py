"""Takes the user of a program that runs the page to it, as `epical.label` does in a notebook."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from epical.runtime.adapter_state import AdapterState
from epical.web.access import OWNER, Access

_POLICY = "Content-Security-Policy"


@dataclass(frozen=True, slots=True)
class Usher:
    show: Callable[[str], None]
    """Gets the page's link, once the state has been read."""
    token: str
    """It lets the owner in while the page runs. It is never stored, so it is worth nothing afterwards."""
    frame_key: str | None = None
    """With one, the link may be shown in a frame. A site that does not know it cannot frame the page."""

    def link_shower(self, access: Access, url: str) -> Callable[[AdapterState], None]:
        """For `Runtime.on_restore`."""
        access.lend_owners_token(self.token)
        is_shown = False

        def restore(state: AdapterState) -> None:
            nonlocal is_shown
            lasting = access.restore(state)
            # A notebook is saved and passed on with its output, so it gets no token that lasts.
            token = lasting if lasting and not self.frame_key else self.token
            query = f"?frame={self.frame_key}" if self.frame_key else ""
            if not is_shown:
                self.show(f"{url}/{query}" + (f"#token={token}" if OWNER in state else ""))
            is_shown = True

        return restore

    def framing(self, app: ASGIApp) -> ASGIApp:
        wanted = f"frame={self.frame_key}".encode()

        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_for_frame(message: Message) -> None:
                if message["type"] == "http.response.start":
                    headers = MutableHeaders(scope=message)
                    rules = headers[_POLICY].split("; ")
                    headers[_POLICY] = "; ".join(each for each in rules if "frame-ancestors" not in each)
                await send(message)

            has_key = scope["path"] == "/" and hmac.compare_digest(scope["query_string"], wanted)
            await app(scope, receive, send_for_frame if has_key else send)

        return serve if self.frame_key else app
