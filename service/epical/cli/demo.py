"""`epical demo`."""

from itertools import islice
from typing import Annotated

import typer
from rich.console import Console
from rich.live import Live

from epical.cli.options import Seed
from epical.cli.signals import stopping_on_signal
from epical.cli.summary import summary
from epical.demo.story import Story
from epical.demo.stream import PacedRows, demo_task, ticket_messages, visitor_messages
from epical.demo.view import TITLE, moment_line, picture
from epical.engine.status import Status
from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.task.web import WebSettings
from epical.transport.file_transport import FileTransport
from epical.web.server import serving_page, usual_or_any_port

WATCHABLE_EVENTS_PER_SECOND = 500
HUMAN_EVENTS_PER_SECOND = 10


def demo(
    events: Annotated[
        int | None, typer.Option(min=1, max=10**12, metavar="N", help="Stop after this many, not at Ctrl-C.")
    ] = None,
    seed: Seed = 0,
    human: Annotated[bool, typer.Option("--human", help="Be the oracle, on the labelling page.")] = False,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="The page's port; 8080 if that is free.")
    ] = None,
) -> None:
    """Watch it work on generated support tickets. Needs no broker."""
    task, console, story = demo_task(human), Console(), Story()
    task = task.model_copy(update={"web": WebSettings(port=usual_or_any_port() if port is None else port)})
    reader = build_reader(task.input, task.hidden_fields)
    rate = WATCHABLE_EVENTS_PER_SECOND if console.is_terminal or not events else None
    messages = ticket_messages(seed)
    if human:
        messages, rate = visitor_messages(seed, story.has_begun_to_label), HUMAN_EVENTS_PER_SECOND
    rows = PacedRows(islice(messages, events), rate)
    runtime = Runtime(task, reader, FileTransport(rows, reader, in_order=True), seed=seed)

    with stopping_on_signal(runtime.stop), serving_page(task, runtime, recent_limit=task.limits.searchable):
        status = _draw_run(runtime, story, console) if console.is_terminal else _print_run(runtime, story)
    if status:
        print(f"\n{summary(status, task)}\n\nTo label events of your own, start with: epical init FILE")


def _draw_run(runtime: Runtime, story: Story, console: Console) -> Status | None:
    def draw(status: Status) -> None:
        story.follow(status)
        live.update(picture(story, console.width), refresh=True)

    with Live(console=console, auto_refresh=False) as live:
        return runtime.run(draw)


def _print_run(runtime: Runtime, story: Story) -> Status | None:
    def tell(status: Status) -> None:
        for moment in story.follow(status):
            print(moment_line(status.events, moment), flush=True)

    print(TITLE)
    return runtime.run(tell)
