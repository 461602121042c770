"""A variant's steps, written so that what sets it apart from the commonest stands out."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby

from dash import html

from dashboard.ui.components import Children
from dashboard.ui.wording import count_of

MAX_STEPS = 40
MAX_SPELT_OUT = 3
"""A longer stretch that both routes share, or that this one lacks, is only counted."""


def write_route(route: list[str], commonest: list[str]) -> list[Children]:
    """Return the steps between arrows: added ones in bold, and those left out struck through."""
    steps, usual = _runs(route), _runs(commonest)
    pieces = list(steps[:MAX_STEPS] if route == commonest else _differences(steps[:MAX_STEPS], usual[:MAX_STEPS]))
    if len(steps) > MAX_STEPS:
        pieces.append(f"{len(steps) - MAX_STEPS:,} more")
    return [part for piece in pieces for part in (" → ", piece)][1:]


def _runs(route: list[str]) -> list[str]:
    runs = [(name, len(list(run))) for name, run in groupby(route)]
    return [name if times == 1 else f"{name} ×{times}" for name, times in runs]


def _differences(steps: list[str], usual: list[str]) -> Iterator[Children]:
    for kind, first, stop, start, end in SequenceMatcher(None, usual, steps).get_opcodes():
        lacking, own = usual[first:stop], steps[start:end]
        if kind == "equal":
            yield from own if len(own) <= MAX_SPELT_OUT else (f"{len(own) - 1} steps as usual", own[-1])
        elif kind == "delete":
            yield from map(html.Del, lacking if len(lacking) <= MAX_SPELT_OUT else [count_of(len(lacking), "step")])
        else:
            yield from map(html.B, own)
