"""The error against the answers, as SVG. It needs no library, and takes the notebook's colour of text."""

from collections.abc import Iterable, Sequence
from math import ceil, floor, log10

from epical.api.journal import ErrorPoint

_WIDTH, _HEIGHT = 440, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 416, 32, 210
_MODEL, _PROOF = "#3b82f6", "#d97706"


def error_plot(errors: Sequence[ErrorPoint], answers: int, target: float | None, bound: float | None) -> str:
    """The model's own estimates with their range, the target, and the bound that the audits have shown."""
    across = _ticks(max(answers, 4))
    up = _ticks(1.1 * max(0.01, target or 0, bound or 0, *(each.expected for each in errors)))

    def x(count: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * count / across[-1], 1)

    def y(share: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(1.0, share / up[-1]), 1)

    def line(share: float, style: str) -> str:
        return f'<path d="M{_LEFT} {y(share)}H{_RIGHT}" stroke="currentColor" {style}/>'

    def points(pairs: Iterable[tuple[int, float]]) -> str:
        return " ".join(f"{x(count)},{y(share)}" for count, share in pairs)

    band = [(each.answers, each.high) for each in errors] + [(each.answers, each.low) for each in errors][
        ::-1
    ]
    curve = points((each.answers, each.expected) for each in errors)
    parts = [
        *(
            line(each, 'opacity="0.15"') + _text(_LEFT - 6, y(each) + 4, f"{each * 100:g}%", "end")
            for each in up
        ),
        *(_text(x(each), _BOTTOM + 16, f"{each:,.0f}", "middle") for each in across),
        _text((_LEFT + _RIGHT) / 2, _HEIGHT - 5, "answers of the reference", "middle"),
        f'<polygon points="{points(band)}" fill="{_MODEL}" opacity="0.15"/>',
        f'<polyline points="{curve}" fill="none" stroke="{_MODEL}" stroke-width="2"/>',
        _text(_LEFT, 16, "&#8212; expected error", "start", _MODEL),
    ]
    if target:
        parts += line(target, 'stroke-dasharray="5 4"'), _text(200, 16, "- - target", "start")
    if bound is not None:
        parts.append(f'<circle cx="{x(answers)}" cy="{y(bound)}" r="4" fill="{_PROOF}"/>')
        parts.append(_text(_RIGHT, 16, "&#9679; proved at most", "end", _PROOF))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {_HEIGHT}" width="{_WIDTH}" '
        'style="max-width: 100%" font-size="12" role="img" aria-label="The error against the answers">'
        f"{''.join(parts)}</svg>"
    )


def _ticks(most: float) -> list[float]:
    """Round numbers, up to one that is at least `most`.

    >>> _ticks(430)
    [0, 100, 200, 300, 400, 500]
    """
    unit = 10 ** floor(log10(most / 5))
    step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= most / 5)
    return [step * count for count in range(ceil(most / step) + 1)]


def _text(x: float, y: float, words: str, anchor: str, colour: str = "currentColor") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'
