"""`epical demo`."""

from itertools import islice
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live

from service.cli.options import Seed
from service.cli.signals import stopping_on_signal
from service.cli.summary import summary
from service.demo.story import Story
from service.demo.stream import PacedRows, demo_task, ticket_messages
from service.demo.view import TITLE, moment_line, picture
from service.engine.status import Status
from service.features.build import build_reader
from service.runtime.runtime import Runtime
from service.transport.file_transport import FileTransport

WATCHABLE_EVENTS_PER_SECOND = 500


def demo(
    events: Annotated[
        int | None, typer.Option(min=1, max=10**12, metavar="N", help="Stop after this many, not at Ctrl-C.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Watch it work on generated support tickets. Needs no broker and no download."""
    task, console, story = demo_task(), Console(), Story()
    reader = build_reader(task.input, task.hidden_fields)
    rate = WATCHABLE_EVENTS_PER_SECOND if console.is_terminal or not events else None
    rows = PacedRows(islice(ticket_messages(seed), events), rate)
    runtime = Runtime(task, reader, FileTransport(rows, reader, deliver=lambda _: None), seed=seed)

    with stopping_on_signal(runtime.stop):
        status = _drawn(runtime, story, console) if console.is_terminal else _told(runtime, story)
    if status:
        print(f"\n{summary(status, task)}\n\nTo label events of your own, start with: epical init FILE")


def _drawn(runtime: Runtime, story: Story, console: Console) -> Status | None:
    def draw(status: Status) -> None:
        story.follow(status)
        live.update(picture(story, console.width), refresh=True)

    with Live(console=console, auto_refresh=False) as live:
        return runtime.run(draw)


def _told(runtime: Runtime, story: Story) -> Status | None:
    def tell(status: Status) -> None:
        for moment in story.follow(status):
            print(moment_line(status.events, moment), flush=True)

    print(TITLE)
    return runtime.run(tell)
