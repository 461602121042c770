"""A case's timeline made of boxes instead of a chart, so that it shows without scripts and prints."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.figures.timeline import Timeline
from pipeline.views.story import DONE, LATER

CLEAR_OF = 0.09
"""Of the width: a name that is nearer to the one before it goes on a line of its own."""


def still_timeline(timeline: Timeline) -> html.Div:
    events, landmarks = timeline.story.events, timeline._moments
    (lanes, names), ends = timeline._lanes, timeline.positions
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

    lines, level, previous = [], 0, -1.0
    for name, time in sorted([("Started", starts.min()), *landmarks.items()], key=lambda item: item[1]):
        level = level + 1 if place(time) - previous < 2 * CLEAR_OF else 0
        previous = place(time)
        label = html.Span(f"{name} {time.day} {time:%b %Y}", className="leftward" * (previous > 1 - 2 * CLEAR_OF))
        lines.append(
            (level, html.B(label, className=name.lower(), style={"left": f"{previous:.1%}", "--level": level}))
        )
    overlay = html.Div([line for _, line in lines], className="landmarks")
    return html.Div([*rows, overlay], className="still", style={"--levels": 1 + max(level for level, _ in lines)})
