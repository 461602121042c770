"""What drives the forecasts of the cases that pass the filters."""

from typing import Any, get_args

import dash_mantine_components as dmc
import pandas as pd
from dash import ClientsideFunction, Dash, Input, Output, State, html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import ADDRESS
from dashboard.frame.selection import Selection
from dashboard.ui.components import Children, card, empty_state, menu, search_box, switch
from dashboard.ui.figures.bars import Bar, counted_bars, direction_legend, stage_bar
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, effect_phrase, tone, write_share, write_size
from pipeline.analysis.cases import Cases
from pipeline.analysis.ranking import FEW, FloorName, Floors, Kind, Order, rank, stage_effect, with_reasons
from pipeline.features.keys import not_yet_done, relabelled

SEARCH, CHART = "influencer-search", "influencer-chart"
MANY = 40

KINDS = {"reasons": "Reasons", "all": "All", "log": "Log attributes", "derived": "Worked out"}
KIND_TIPS = {
    "reasons": "What sets cases apart, leaving out what only says where they stand.",
    "all": "Every influencer, the step, the age and the weekday included.",
    "log": "Values that stand in the log's own columns.",
    "derived": "Figures that Casecast works out from the events, such as a case's age. Point at one for its meaning.",
}
ORDERS = {"impact": "Impact", "mean": "Mean", "median": "Median", "frequency": "Frequency"}
ORDER_TIPS = {
    "impact": "Order by the mean effect times the number of cases: what matters most overall.",
    "mean": "Order by the mean effect on the cases that have the influencer.",
    "median": "Order by the median effect, which a few extreme cases cannot sway.",
    "frequency": "Order by the number of cases that have the influencer.",
}


class Ranking(Selection, frozen=True):
    order: Order = "impact"
    kind: Kind = "reasons"
    floors: FloorName = "standard"
    search: str = ""


def influencer_card(context: PageContext) -> html.Section:
    search = search_box("Search influencers", id=SEARCH, value=Ranking.of(context.selection).search, debounce=200)
    meaning = (
        f"An influencer is a fact about a case that raises or lowers {words(context.kpi).subject()}, compared with "
        "a typical case. It shows what goes together in the log, which need not be the cause. Click to see its cases."
    )
    return card(
        "What drives the forecasts", html.Div(chart(context), id=CHART), help=meaning, controls=search, id="influencers"
    )


def register(dash: Dash, app: AppContext) -> None:
    dash.clientside_callback(
        ClientsideFunction("casecast", "noteSearch"), Input(SEARCH, "value"), prevent_initial_call=True
    )

    # Only the chart is drawn again, so that typing is not interrupted.
    @dash.callback(Output(CHART, "children"), Input(SEARCH, "value"), State(ADDRESS, "data"), prevent_initial_call=True)
    def search(text: str, address: str) -> Children:
        return chart(app.at(Selection.parse(address).link(search=text or "")))


def influencers_of(context: PageContext) -> pd.DataFrame:
    return relabelled(context.ask(Cases.influencers, Ranking.of(context.selection).order == "median"), context.names)


def chart(context: PageContext) -> list[Children]:
    selection, total = Ranking.of(context.selection), context.total
    influencers = influencers_of(context)
    folded = selection.kind == "reasons" and not selection.search
    rivals = rank(influencers, "impact", "reasons") if folded else influencers
    explained = context.ask(with_reasons)
    floors = {name: Floors.of(rivals, explained, name, context.quality) for name in get_args(FloorName)}
    ranked = rank(influencers, selection.order, selection.kind, selection.search)
    # Whoever searches for an influencer wants it, however small.
    passed = ranked if selection.search else ranked[floors[selection.floors].passed_by(ranked)]
    shown = passed.head(MANY if selection.more else FEW)
    undone = influencers[influencers["key"].isin([not_yet_done(key) for key in shown["key"]])]
    by_key = {row.key: row for row in undone.itertuples()}
    bars = [_bar(context, selection, row, by_key.get(not_yet_done(row.key))) for row in shown.itertuples()]

    if folded:
        bars.append(stage_bar(stage_effect(influencers, total), selection.link(kind="all"), f"{total:,}"))
    switches = [
        switch("Kind of influencer", KINDS, selection.kind, lambda kind: selection.link(kind=kind), KIND_TIPS),
        switch("Order", ORDERS, selection.order, lambda order: selection.link(order=order), ORDER_TIPS),
    ]
    body = counted_bars(context.kpi, bars, statistic="Median" if selection.order == "median" else "Mean")
    if not bars:
        body = empty_state(
            "No influencer to show", "Search for something else, choose All, or hide fewer of the small ones."
        )
    shade = html.Span(["Darker: more cases", html.I()], className=f"shade {tone(context.kpi, 1)}")
    options = [] if selection.search else [_floor_menu(context, floors)]
    if len(passed) > FEW:
        text, address = selection.more_or_fewer()
        options.append(html.A(text, href=address))
    foot = html.Footer(
        [*direction_legend(context.kpi), shade, html.Div(options, className="controls")], className="legend"
    )
    return [html.Div(switches, className="controls spread"), body, foot]


def _bar(context: PageContext, selection: Ranking, row: Any, undone: Any) -> Bar:
    total = context.total
    how = "in the median" if selection.order == "median" else "on average"
    phrase = effect_phrase(context.kpi, row.effect)
    lines = [
        row.influencer,
        f"In {count_of(row.cases)} ({write_share(row.cases / total)}) this {phrase} {how}.",
        undone
        and f"Where it is not yet done, in {count_of(undone.cases)}, that {effect_phrase(context.kpi, undone.mean)}.",
        row.definition,
    ]
    return Bar(
        row.influencer,
        row.effect,
        tip="\n".join(filter(None, lines)),
        href=selection.link(search="", **selection.toggled("influencer", row.key)),
        note=f"{row.cases:,}",
        darkness=row.cases / total,
        is_derived=row.derived,
        is_chosen=row.key in selection.influencer,
    )


def _floor_menu(context: PageContext, floors: dict[FloorName, Floors]) -> dmc.Menu:
    names = {
        name: f"Hide under {count_of(floor.cases)} or {write_size(context.kpi, floor.effect)}"
        if floor.cases
        else "Hide nothing"
        for name, floor in floors.items()
    }
    chosen = names[Ranking.of(context.selection).floors]
    links = [(text, context.selection.link(floors=name)) for name, text in names.items()]
    return menu(chosen, links, name="floors", chosen=chosen)
