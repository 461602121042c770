"""A case's timeline made of boxes instead of a chart, so that it shows without scripts and prints."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.ui.figures.timeline import Timeline
from pipeline.analysis.case_detail import DONE, LATER

NAME_WIDTH = 0.22
"""As a share of the axis. A name that would touch the one before it goes a line lower."""


def still_timeline(timeline: Timeline) -> html.Div:
    events, landmarks = timeline.detail.events, timeline.landmarks
    (lanes, names), ends = timeline.lanes, timeline.positions
    starts = timeline.local(events["start"])
    first, last = min([starts.min(), *landmarks.values()]), max([ends.max(), *landmarks.values()])

    def place(time: Any) -> float:
        return (time - first) / ((last - first) or pd.Timedelta(days=1))

    marks = pd.DataFrame({"lane": lanes, "start": place(starts), "end": place(ends), "state": events["state"]})
    looks = {DONE: "", LATER: "later"}
    rows = []
    for lane, name in enumerate(names):
        dots = [
            html.I(className=looks.get(state, "busy"), style={"left": f"{start:.1%}", "width": f"{end - start:.1%}"})
            for _, start, end, state in marks[marks["lane"] == lane].round(3).drop_duplicates().itertuples(index=False)
        ]
        rows += [html.Span(name, className="clipped"), html.Div(dots, className="lane")]

    lines, level, taken_until = [], 0, -1.0
    for name, time in sorted([("Started", starts.min()), *landmarks.items()], key=lambda item: item[1]):
        is_leftward = place(time) > 1 - NAME_WIDTH
        level = level + 1 if place(time) - NAME_WIDTH * is_leftward < taken_until else 0
        taken_until = max(taken_until, place(time) + NAME_WIDTH * (not is_leftward))
        label = html.Span(f"{name} {time.day} {time:%b %Y}", className="leftward" * is_leftward)
        style = {"left": f"{place(time):.1%}", "--level": level}
        lines.append((level, html.B(label, className=name.lower(), style=style)))
    overlay = html.Div([line for _, line in lines], className="landmarks")
    return html.Div([*rows, overlay], className="still", style={"--levels": 1 + max(level for level, _ in lines)})
