"""A case's events, one lane for each activity, above the forecast after each of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dashboard.ui.figures.theme import ACCENT, MUTED, WORSE, PlainFigure, Trace, plain, plain_figure, value_ticks
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import write_days, write_range, write_time
from pipeline.analysis.case_detail import DONE, IN_PROGRESS, LATER, CaseDetail
from pipeline.core.units import FURTHEST_DAYS
from pipeline.kpis import Kpi, Quantity, TimeLeft
from pipeline.results.view import ViewName

MAX_LANES = 14
LANE_HEIGHT, FORECAST_HEIGHT, GAP, MARGIN = 22, 130, 30, 44
TICKS_HEIGHT, FOOT = 38, 80
"""The foot holds the ticks and the legend. Plotly would draw everything again if it had to make room for them."""
CROWDED = 120
FIGURES = ("prediction", "low", "high")
DAY = pd.Timedelta(days=1)

DATE_FORMATS = [
    {"dtickrange": [None, 59_999], "value": "%H:%M:%S\n%-d %b %Y"},
    {"dtickrange": [60_000, 86_399_999], "value": "%H:%M\n%-d %b %Y"},
    {"dtickrange": [86_400_000, None], "value": "%-d %b\n%Y"},
]
"""By the milliseconds between ticks: the day before the month, as everywhere else."""

MARKS = {
    DONE: ("Completed", ACCENT, "circle"),
    IN_PROGRESS: ("In progress", "#e69f00", "diamond"),
    LATER: ("What happened later", MUTED, "circle-open"),
}


@dataclass(frozen=True, eq=False)
class Timeline:
    """The lanes are on the axis y and the forecasts on y2. They share x, where `positions` holds each event."""

    detail: CaseDetail
    kpi: Kpi
    timezone: str
    view: ViewName
    by_time: bool

    def figure(self) -> PlainFigure:
        lanes, names = self.lanes
        lanes_height = LANE_HEIGHT * (len(names) + 1)
        plot_height = lanes_height + GAP + FORECAST_HEIGHT
        under_the_ticks = -TICKS_HEIGHT / (plot_height + MARGIN - FOOT)
        return plain_figure(
            [*self._event_traces(lanes), *self._forecast_traces()],
            height=plot_height + 2 * MARGIN,
            margin={"t": MARGIN, "b": FOOT},
            xaxis={"anchor": "y2", **self._x_axis()},
            yaxis={
                "domain": [1 - lanes_height / plot_height, 1],
                "range": [len(names), -1],
                "tickvals": list(range(len(names))),
                "ticktext": [plain(name, 40) for name in names],
                "fixedrange": True,
            },
            yaxis2={"domain": [0, FORECAST_HEIGHT / plot_height], "fixedrange": True, **self._forecast_axis()},
            legend={"y": under_the_ticks, "yanchor": "top", "itemclick": False, "itemdoubleclick": False},
            showlegend=True,
            **self._landmark_lines(),
        )

    @cached_property
    def positions(self) -> pd.Series:
        events = self.detail.events
        return self.local(events["end"].fillna(events["start"])) if self.by_time else pd.Series(events.index + 1)

    def local(self, times: pd.Series) -> pd.Series:
        return times.dt.tz_convert(self.timezone).dt.tz_localize(None)

    @cached_property
    def lanes(self) -> tuple[pd.Series, list[str]]:
        """Each event's lane, and the lanes' names. Past the limit, the rarest activities share the last lane."""
        activities = self.detail.events["activity"].astype(str)
        names = list(activities.unique())
        if len(names) <= MAX_LANES:
            return activities.map(names.index), names
        common = activities.value_counts().index.drop(current := self.detail.case["last_activity"])
        kept = {current, *common[: MAX_LANES - 2]}
        named = [name for name in names if name in kept]
        lanes = activities.map({name: lane for lane, name in enumerate(named)}).fillna(len(named))
        return lanes, [*named, f"{len(names) - len(named)} other activities"]

    @cached_property
    def now(self) -> Any:
        return (
            self._instant(self.detail.case["clock"])
            if self.by_time
            else (self.detail.events["state"] != LATER).sum() + 0.5
        )

    def _instant(self, time: pd.Timestamp) -> pd.Timestamp:
        return time.tz_convert(self.timezone).tz_localize(None)

    @cached_property
    def landmarks(self) -> dict[str, Any]:
        """Where the vertical lines stand, by name."""
        case = self.detail.case
        if self.view == "completed":
            return {}
        moments = {"Now" if self.view == "running" else "Forecast made": self.now}
        if self.by_time and isinstance(self.kpi, TimeLeft):
            moments["Expected"] = self._instant(case["expected_end"])
            for name, days in (("Target", case["target"]), ("Actual", case["actual"])):
                if abs(days) < FURTHEST_DAYS:
                    moments[name] = self._instant(case["clock"] + days * DAY)
        return moments

    def _x_axis(self) -> dict[str, Any]:
        if not self.by_time:
            count = len(self.positions)
            return {
                "range": [0.5 - count / 100, count * 1.01 + 1],
                "tickformat": ",d",
                "dtick": 1 if count <= 30 else None,
            }
        times = [self.local(self.detail.events["start"]).min(), self.positions.max(), *self.landmarks.values()]
        room = (max(times) - min(times)) / 25 or DAY / 24
        return {"type": "date", "range": [min(times) - room, max(times) + room], "tickformatstops": DATE_FORMATS}

    def _landmark_lines(self) -> dict[str, list[dict[str, Any]]]:
        colours = {"Expected": ACCENT, "Target": WORSE}
        shapes, labels = [], []
        # Labels take turns on two heights, so that neighbours do not collide.
        for number, (name, x) in enumerate(sorted(self.landmarks.items(), key=lambda item: item[1])):
            line = {"color": colours.get(name, MUTED), "width": 1.5, "dash": "dot" if name in colours else "solid"}
            shapes.append({"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line})
            place = {"x": x, "yref": "paper", "y": 1, "yanchor": "bottom", "yshift": 15 * (number % 2)}
            labels.append({"text": name, "showarrow": False, **place})
        return {"shapes": shapes, "annotations": labels}

    def _event_traces(self, lanes: pd.Series) -> list[Trace]:
        events, traces = self.detail.events, []
        size = 5 if len(events) > CROWDED else 9
        for state, (name, colour, symbol) in MARKS.items():
            rows = events[events["state"] == state]
            if rows.empty:
                continue
            lasting = rows[rows["start"] != rows["end"]]
            if self.by_time and len(lasting):
                ends = lasting["end"].fillna(self.detail.case["clock"] if state == IN_PROGRESS else lasting["start"])
                spans = zip(self.local(lasting["start"]), self.local(ends), strict=True)
                x = [time for span in spans for time in (*span, None)]
                line = {"color": colour, "width": size - 2}
                y = lanes[lasting.index].repeat(3).tolist()
                traces.append(
                    Trace(x=x, y=y, mode="lines", line=line, opacity=0.45, hoverinfo="skip", showlegend=False)
                )
            traces.append(
                Trace(
                    name=name,
                    x=self.positions[rows.index].tolist(),
                    y=lanes[rows.index].tolist(),
                    mode="markers",
                    marker={"color": colour, "symbol": symbol, "size": size},
                    hovertext=[self._describe(event) for event in rows.itertuples()],
                    hoverinfo="text",
                )
            )
        return traces

    def _describe(self, event: Any) -> str:
        if pd.isna(event.end):
            when = f"In progress since {write_time(event.start, self.timezone)}"
        else:
            took = f", took {write_days((event.end - event.start) / DAY)}" if event.end > event.start else ""
            when = write_time(event.end, self.timezone) + took
        return f"<b>{event.Index + 1}. {plain(event.activity, 80)}</b><br>{when}"

    @cached_property
    def _forecasts(self) -> list[dict[str, Any]]:
        """x, prediction, low, high and the occasion of each forecast, up to the headline's."""
        detail, events = self.detail, self.detail.events
        history = detail.history[detail.history["position"].between(1, (events["state"] == DONE).sum())]
        rows = history["position"].to_numpy() - 1
        occasions = [f"After {plain(name, 80)}" for name in events["activity"].iloc[rows]]
        places = zip(history.itertuples(), self.positions.iloc[rows], occasions, strict=True)
        forecasts = [self._whole(one, one.time) | {"x": x, "occasion": occasion} for one, x, occasion in places]
        if self.view == "running" or not forecasts:
            forecasts.append(
                self._whole(detail.case, detail.case["clock"]) | {"x": self.now, "occasion": "This forecast"}
            )
        return forecasts

    def _whole(self, forecast: Any, time: pd.Timestamp) -> dict[str, Any]:
        """A time is drawn from the case's start, so that the line's steps are the effects of the segments."""
        used = self.kpi.used_up((time - self.detail.case["started"]) / DAY)
        return {name: float(getattr(forecast, name)) + used for name in FIGURES}

    @property
    def _level_target(self) -> float | None:
        """A time KPI's target is a date instead."""
        target = self.detail.case["target"]
        return None if isinstance(self.kpi, TimeLeft) or pd.isna(target) else target

    def _forecast_axis(self) -> dict[str, Any]:
        if not isinstance(self.kpi, Quantity):
            return value_ticks(self.kpi, 0, 1)
        values = [*(one[name] for one in self._forecasts for name in FIGURES), self._level_target or 0]
        return value_ticks(self.kpi, min(0, np.nanmin(values)), np.nanmax(values))

    def _forecast_traces(self) -> list[Trace]:
        kpi, forecasts = self.kpi, self._forecasts
        x, y, low, high = ([one[name] for one in forecasts] for name in ("x", *FIGURES))
        texts = [
            f"{row['occasion']}<br><b>{plain(kpi.write(row['prediction']))}</b>"
            + (f" ({plain(write_range(kpi, row))})" if isinstance(kpi, Quantity) else "")
            for row in forecasts
        ]
        traces = [
            Trace(
                name=words(kpi).line,
                x=x,
                y=y,
                mode="lines" if len(x) > CROWDED else "lines+markers",
                line={"color": ACCENT, "width": 2},
                marker={"size": 5},
                hovertext=texts,
                hoverinfo="text",
            )
        ]
        if isinstance(kpi, Quantity):
            outline = {"x": x + x[::-1], "y": high + low[::-1]}
            fill = {"fill": "toself", "fillcolor": "rgba(92, 103, 232, 0.14)", "mode": "none"}
            traces.append(Trace(name="80% range", hoverinfo="skip", **outline, **fill))
        if (target := self._level_target) is not None:
            line = {"color": WORSE, "width": 1.5, "dash": "dot"}
            ends = self._x_axis()["range"]
            name = words(kpi).target.capitalize()
            traces.append(Trace(name=name, x=ends, y=[target] * 2, mode="lines", line=line, hoverinfo="skip"))
        return [trace | {"yaxis": "y2"} for trace in traces]
