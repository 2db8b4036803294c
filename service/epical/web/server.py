"""Serves the labelling page on a thread beside the stream."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from epical.errors import EpicalError
from epical.history.keeper import EarlierEvents, Keeper
from epical.history.lookup import Lookup
from epical.history.words import Words
from epical.runtime.adapter_state import AdapterState
from epical.runtime.runtime import Runtime
from epical.task.schema import Task
from epical.task.web import WebSettings
from epical.web.access import OWNER, Access
from epical.web.app import build_app
from epical.web.ending import Commands
from epical.web.readiness import telling_readiness
from epical.web.site import Site
from epical.web.usher import Usher

STOP_SECONDS = 3
SWITCH_SECONDS = 0.0005


@contextmanager
def serving_page(
    task: Task,
    runtime: Runtime,
    history_file: Path | None = None,
    recent_limit: int | None = None,
    commands: Commands | None = None,
    earlier: EarlierEvents | None = None,
    *,
    state: Path | None = None,
    usher: Usher | None = None,
) -> Iterator[None]:
    """The page's link goes to the `usher`, or else to standard error, once the state has been read.

    Of the events that no oracle has answered or shelved, the history keeps `recent_limit`, or else all.
    Without a `history_file`, it lasts as long as the page.
    """
    access, words = Access(task.web.labellers_file, task.human_oracles), Words(task, runtime.reader)
    with ExitStack() as opened:
        file = history_file or Path(opened.enter_context(TemporaryDirectory()), "history.sqlite")
        runtime.history = opened.enter_context(closing(Keeper(file, words, recent_limit, earlier)))
        site = Site(task, runtime, access, Lookup(file, words), commands or Commands(), state)
        with _serving(site, usher), site.ending.announcing():
            yield


@contextmanager
def _serving(site: Site, usher: Usher | None) -> Iterator[None]:
    task, runtime, access = site.task, site.runtime, site.access
    app = build_app(site)
    config = uvicorn.Config(
        telling_readiness(usher.framing(app) if usher else app, runtime.vitals),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    server = uvicorn.Server(config)
    with _listen(task.web) as listener:
        url = task.web.url(listener.getsockname()[1])
        runtime.on_restore = usher.link_shower(access, url) if usher else _link_printer(access, url)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        # A request needs the interpreter some ten times, and a busy stream keeps it for 5 ms each by default.
        sys.setswitchinterval(SWITCH_SECONDS)
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join(STOP_SECONDS + 1)


def _link_printer(access: Access, url: str) -> Callable[[AdapterState], None]:
    """A new token is printed before its hash is committed, so a crash cannot leave one that nobody saw."""
    stream, restores = sys.stderr, count()  # A progress line replaces sys.stderr, and wraps long lines.

    def restore(state: AdapterState) -> None:
        is_first, token = next(restores) == 0, access.restore(state)
        line = f"Labelling page: {url}/" + (f"#token={token}" if token else "")
        if OWNER in state and not token:
            line += "\nYour first link still works. If it is lost, run `epical labellers new-token`."
        if token or is_first:
            print("\r" * stream.isatty() + line, file=stream, flush=True)

    return restore


def usual_or_any_port() -> int:
    """For a page that nobody has configured, and that should simply start."""
    try:
        with _listen(usual := WebSettings()):
            return usual.port
    except EpicalError:
        return 0


def _listen(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise EpicalError(
            f"cannot serve the labelling page on {settings.host}:{settings.port}: {error.strerror}. "
            "Set another host or port under [web], or in EPICAL_WEB__PORT."
        ) from None
    # Without this, a response's body waits 40 ms for the acknowledgement of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
