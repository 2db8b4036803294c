"""The demo on a terminal: it fits 80 columns by 24 lines."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from epical.demo.story import Story

TITLE = "Epical demo: generated support tickets, four teams and a simulated oracle"
CHART_LINES = 5

_BLOCKS = " ▁▂▃▄▅▆▇█"
_AXIS_COLUMNS = 8


def moment_line(events: int, moment: str) -> str:
    return f"{events:>7,}  {moment}"


def picture(story: Story, width: int) -> Group:
    title = Text(TITLE, "bold")
    if not (status := story.status) or not status.events:
        return Group(title)
    asked, b_t = story.curves(max(10, min(width, 120) - _AXIS_COLUMNS - 1))
    counts = (
        f"{status.events:,} tickets   {status.current.get('imputed', 0):,} imputed   "
        f"{status.asked_events:,} asked about   {status.current.get('abstained', 0):,} undecided"
    )
    return Group(
        title,
        Text(counts),
        Text(),
        Text(f"Share of tickets asked about: {asked[-1]:.0%} lately", "bold cyan"),
        _chart(asked, 1.0, "cyan"),
        Text(f'b_t, the share met with "I don\'t know": {status.b_t:.2%}', "bold yellow"),
        _chart(b_t, max(*b_t, 0.01), "yellow"),
        Text(),
        *(Text(moment_line(events, moment)) for moment, events in story.moments.items()),
    )


def _chart(values: Sequence[float], top: float, colour: str) -> Text:
    eighths = [max(value > 0, round(min(value / top, 1) * CHART_LINES * 8)) for value in values]
    axis = {CHART_LINES - 1: f"{top:.1%}", 0: "0%"}
    return Text("\n", no_wrap=True).join(
        Text.assemble(
            (f"{axis.get(line, ''):>{_AXIS_COLUMNS - 2}} │", "dim"),
            ("".join(_BLOCKS[min(max(height - 8 * line, 0), 8)] for height in eighths), colour),
        )
        for line in reversed(range(CHART_LINES))
    )
