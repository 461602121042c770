"""The colours of a case's timeline: which stretch of it drives the sequence model's forecast."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.ui.components import Children, hint, notice, switch
from dashboard.ui.figures.segments import Block, Shades, add_bands, stretch_name, strip
from dashboard.ui.figures.timeline import Timeline
from dashboard.ui.wording import count_of, effect_phrase, write_days, write_size
from pipeline.analysis.case_detail import LATER, CaseDetail
from pipeline.core.arrays import DAY
from pipeline.kpis import Quantity, TimeLeft
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.segments import explain_case

PLAYERS = {"segments": "Segments", "events": "Single events"}
PLAYER_TIPS = {
    "segments": "Stretches of events that usually follow each other. A new one starts at an unusual step.",
    "events": "Each event by itself. In a long case the early events are taken together.",
}
FEW_EVENTS = 7
"""So short a case is mostly one segment, so its single events say more."""
NEAR_CHANCES, NEAR_NUMBERS = 0.2, 0.1
"""How far two models may differ without a word: in probability, and as a share of the average case."""
ORDINARY = (
    "An ordinary event has the log's commonest activity and values, and average times. The case's age, its wait and "
    "its own attributes stay as they are, so their part shows among the influencers and not here."
)
PROGRESS = " Progress shortens the time left, so look for the stretches that brought little or none."


def sequence_forecasts(context: PageContext) -> ForecastSet | None:
    """Return the LSTM's forecasts of the scene's KPI, whichever model gives the headline."""
    kpi = context.record.kpi
    return context.app.workspace.forecast_set(context.run, kpi, "lstm") if "lstm" in context.run.models(kpi) else None


@dataclass(frozen=True, eq=False)
class Colouring:
    context: PageContext
    detail: CaseDetail
    players: str
    table: pd.DataFrame

    @classmethod
    def of(cls, context: PageContext, detail: CaseDetail) -> Self | None:
        if not (forecast_set := sequence_forecasts(context)):
            return None
        chosen = CaseAddress.of(context.selection).colour
        players = chosen or ("events" if detail.moment.length[0] <= FEW_EVENTS else "segments")
        view = forecast_set.view(context.selection.view)
        explainer = partial(forecast_set.segment_explainer, view)
        table = explain_case(view, explainer, detail.moment, detail.label, singly=players == "events")
        return cls(context, detail, players, table)

    def switch(self) -> html.Nav:
        link = self.context.selection.link
        return switch("Colours", PLAYERS, self.players, lambda players: link(colour=players), PLAYER_TIPS)

    def paint(self, figure: go.Figure, timeline: Timeline) -> go.Figure:
        # Of several activities in progress the model reads one, and its band covers them all.
        seen = int((self.detail.events["state"] != LATER).sum()) if self.detail.moment.busy[0] else None
        last_rows = (self.table["last_event"] - 1).tolist()
        last_rows[-1] = seen - 1 if seen else last_rows[-1]
        return add_bands(figure, timeline, self._shades, self._blocks, last_rows, zoom=self._is_lumped)

    def explanation(self) -> list[Children]:
        caption = html.Span([self._caption(), hint(ORDINARY)], id="segment-caption")
        foot = html.Footer([caption, self._shades.legend()], className="legend caption")
        return [self._disagreement(), strip(self._shades, self._blocks, self.players, id="segments"), foot]

    @property
    def _is_lumped(self) -> bool:
        """Whether the case is too long for all its events to be taken singly."""
        return self.players == "events" and self.table["last_event"].iloc[0] > 1

    @cached_property
    def _shades(self) -> Shades:
        return Shades.of(self.context.kpi, self.table["effect"])

    @cached_property
    def _blocks(self) -> list[Block]:
        moment = self.detail.moment
        log, rows = moment.log, moment.rows()
        activities = log.events["activity"].take(rows)
        times = np.append(log.case_starts[moment.case], np.minimum(log.ends[rows], moment.clock))

        def block(segment: Any) -> Block:
            first, last = segment.first_event, segment.last_event
            names = activities.iloc[first - 1 : last].unique().tolist()
            place = f"{first:,}" if first == last else f"{first:,}–{last:,}"
            error = f" (give or take {write_size(self.context.kpi, segment.error)})" if segment.error else ""
            lines = [
                stretch_name(names, 16),
                f"{count_of(last - first + 1, 'event')} in {write_days((times[last] - times[first - 1]) / DAY)}",
                f"This {effect_phrase(self.context.kpi, segment.effect, self.detail.label)}{error}.",
            ]
            names = ["All earlier events"] if self._is_lumped and first == 1 else names
            return Block(names, last - first + 1, segment.effect, "\n".join(lines), place)

        return [block(segment) for segment in self.table.itertuples()]

    def _caption(self) -> str:
        kpi, (base, forecast) = self.context.kpi, self.table[["base", "prediction"]].iloc[0]
        if kpi.certain(self.detail.moment)[0]:
            return "The deadline has passed, so no event changes the sequence model's forecast."
        when = " before the last event" if self.context.selection.view == "completed" else ""
        text = (
            f"The colours come from the sequence model (LSTM). It expects {kpi.write(forecast)}{when}, and would "
            f"expect {kpi.write(base)} had the events been ordinary ones. The effects add up to the difference."
        )
        text += PROGRESS * (isinstance(kpi, TimeLeft))
        if error := self.table["error"].max():
            text += f" The effects are estimates, with a standard error of at most {write_size(kpi, error)}."
        return text

    def _disagreement(self) -> html.Div | None:
        kpi, case, forecast = self.context.kpi, self.detail.case, self.table["prediction"].iloc[0]
        if isinstance(kpi, Quantity):
            is_near = abs(forecast - case["prediction"]) <= NEAR_NUMBERS * abs(kpi.average)
            agrees = is_near or case["low"] <= forecast <= case["high"]
        else:
            agrees = abs(forecast - case["prediction"]) < NEAR_CHANCES
        if agrees or self.context.record.model == "lstm" or self.context.selection.view == "completed":
            return None
        return notice(
            f"The sequence model disagrees: it expects {kpi.write(forecast)}, against {kpi.write(case['prediction'])} "
            "in the headline. The colours explain its forecast, so read them with care.",
            id="disagreement",
        )
