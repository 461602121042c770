"""The colours of a case's timeline: which stretch of it made the forecast what it is."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.case.address import CaseAddress
from dashboard.pages.panels.effects import MEANINGS, chosen_effects
from dashboard.ui.components import Children, hint, switch
from dashboard.ui.figures.segments import Block, Shades, add_bands, stretch_name, strip
from dashboard.ui.figures.theme import PlainFigure
from dashboard.ui.figures.timeline import Timeline
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import change_phrase, count_of, write_days, write_size
from pipeline.analysis.case_detail import LATER, CaseDetail
from pipeline.core.arrays import DAY
from pipeline.explain.timeline import SEGMENT, START, WAITING
from pipeline.results.forecast_set import Effects
from pipeline.results.segments import explain_case

PLAYERS = {"segments": "Segments", "events": "Single events"}
PLAYER_TIPS = {
    "segments": "Stretches of events that usually follow each other. A new one starts at an unusual step.",
    "events": "Each event by itself. In a long case the early events are taken together.",
}
OTHER_PIECES = {START: "what was known at the start", WAITING: "the time since the last event"}
MAX_WIDE_BLOCKS = 8
FEW_EVENTS = 7
"""So short a case is mostly one segment, so its single events say more."""
NOTABLE = 2
"""A piece is worth a sentence from this many times the size that the colour scale takes for slight."""


@dataclass(frozen=True, eq=False)
class Colouring:
    context: PageContext
    detail: CaseDetail
    effects: Effects
    players: str
    table: pd.DataFrame

    @classmethod
    def of(cls, context: PageContext, detail: CaseDetail) -> Self | None:
        forecasts, chosen, effects = context.forecast_set, CaseAddress.of(context.selection), chosen_effects(context)
        players = chosen.colour or ("events" if detail.moment.length[0] <= FEW_EVENTS else "segments")
        if effects == "ordinary":
            view = forecasts.view(chosen.view)
            explainer = partial(forecasts.segment_explainer, view)
            table = explain_case(view, explainer, detail.moment, detail.label, singly=players == "events")
            return cls(context, detail, effects, players, table.assign(piece=SEGMENT))
        table = detail.timeline(forecasts, singly=players == "events")
        return None if table is None else cls(context, detail, effects, players, table.assign(error=0))

    def switch(self) -> html.Nav:
        link = self.context.selection.link
        return switch("Colours", PLAYERS, self.players, lambda players: link(colour=players), PLAYER_TIPS)

    def summary(self) -> str:
        """Return what has done most to make things worse so far, unless that is little."""
        kpi, harms = self.context.kpi, defaultdict(list)
        for piece, block in zip(self.table["piece"], self._blocks, strict=True):
            harms[OTHER_PIECES.get(piece) or f"“{stretch_name(block.activities, 4)}”"].append(kpi.worse * block.effect)
        name = max(sorted(harms), key=lambda name: np.nansum(harms[name]))
        worse, times = np.nansum(harms[name]), len(harms[name])
        if self.effects != "unfolded" or worse < NOTABLE * Shades.of(kpi, [0]).reach:
            return ""
        change = f"{'raised' if kpi.worse > 0 else 'lowered'} {words(kpi).whole(self._outcome)}"
        repeats = f", {times} times over," * (times > 1)
        return f"On the way here, {name}{repeats} {change} most: by {write_size(kpi, worse)}."

    def paint(self, figure: PlainFigure, timeline: Timeline) -> PlainFigure:
        pieces, moment = self.table["piece"], self.detail.moment
        last_rows = (self.table.loc[pieces == SEGMENT, "last_event"] - 1).tolist()
        if moment.busy[0]:  # Of several activities in progress the model reads one, and its band covers them all.
            last_rows[-1] = int((self.detail.events["state"] != LATER).sum()) - 1
        blocks = [block for block, piece in zip(self._blocks, pieces, strict=True) if piece != START]
        return add_bands(figure, timeline, self._shades, blocks, last_rows, zoom=self._is_lumped)

    def explanation(self) -> list[Children]:
        caption = html.Span([self._caption(), hint(MEANINGS[self.effects])], id="segment-caption")
        foot = html.Footer([caption, self._shades.legend()], className="legend caption")
        is_crowded = self.players == "events" or len(self._blocks) > MAX_WIDE_BLOCKS
        return [strip(self._shades, self._blocks, "compact" * is_crowded, id="segments"), foot]

    @property
    def _outcome(self) -> str:
        return self.context.outcome(self.detail.label)

    @property
    def _is_lumped(self) -> bool:
        """Whether the case is too long for all its events to be taken singly."""
        return self.players == "events" and self.table["last_event"].min() > 1

    @cached_property
    def _shades(self) -> Shades:
        return Shades.of(self.context.kpi, self.table["effect"])

    @cached_property
    def _blocks(self) -> list[Block]:
        kpi, moment = self.context.kpi, self.detail.moment
        log, rows = moment.log, moment.rows()
        activities = log.events["activity"].take(rows)
        times = np.append(log.case_starts[moment.case], np.minimum(log.ends[rows], moment.last_seen))

        def phrase(piece: Any) -> str:
            error = f" (give or take {write_size(kpi, piece.error)})" if piece.error else ""
            return f"This {change_phrase(kpi, piece.effect, words(kpi).whole(self._outcome))}{error}."

        def block(piece: Any) -> Block:
            if piece.piece == START:
                return Block(["At the start"], piece.effect, f"What was known when the case began.\n{phrase(piece)}")
            if piece.piece != SEGMENT:
                name = f"{'In progress for' if moment.busy[0] else 'Waiting for'} {write_days(moment.waiting_days[0])}"
                return Block([name], piece.effect, f"The time since the last event.\n{phrase(piece)}")
            first, last = piece.first_event, piece.last_event
            names = self.context.names.route(activities.iloc[first - 1 : last].unique())
            span = f"{count_of(last - first + 1, 'event')} in {write_days((times[last] - times[first - 1]) / DAY)}"
            lines = [stretch_name(names, 16), span, phrase(piece)]
            names = ["All earlier events"] if self._is_lumped and first == 1 else names
            return Block(
                names, piece.effect, "\n".join(lines), f"{first:,}" if first == last else f"{first:,}–{last:,}"
            )

        return [block(piece) for piece in self.table.itertuples()]

    def _caption(self) -> str:
        kpi, (base, forecast) = self.context.kpi, self.table[["base", "prediction"]].iloc[0]
        when = " before its last event" if self.context.selection.view == "completed" else ""
        if self.effects == "unfolded":
            return words(kpi).unfolded(base, forecast, self.detail.moment.elapsed_days[0], when)
        if kpi.certain(self.detail.moment)[0]:
            return "The deadline has passed, so no event changes the forecast."
        text = (
            f"The LSTM expects {kpi.write(forecast)}{when}, and would expect {kpi.write(base)} had the events been "
            f"ordinary ones. The effects add up to the difference.{words(kpi).progress}"
        )
        if error := self.table["error"].max():
            text += f" They are estimates, with a standard error of at most {write_size(kpi, error)}."
        return text
