"""Which stretches drive the forecasts across the process, and the routes that cases are made of."""

from dataclasses import replace
from typing import Any, Literal

import pandas as pd
from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import NO_FILTERS, PATTERNS, PageNumber, Selection
from dashboard.pages.panels.effects import MEANINGS, chosen_effects, effects_switch
from dashboard.pages.panels.filter_bar import filter_bar
from dashboard.ui.components import (
    Children,
    attributes,
    button,
    card,
    empty_state,
    notice,
    opening,
    page_bounds,
    pager,
    table,
)
from dashboard.ui.figures.bars import Bar, counted_bars, direction_legend
from dashboard.ui.figures.segments import Block, Shades, stretch_name, strip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import change_phrase, count_of, write_actual, write_share
from pipeline.analysis.cases import Cases
from pipeline.analysis.patterns import MIN_CASES, Patterns, having
from pipeline.results.stretches import JOINT

FEW_ROUTES, FEW_STRETCHES, FEW_CLASSES = 3, 4, 6
CASES_A_PAGE = 8
NOTHING_OPEN = dict.fromkeys(("route", "stretch", "verdict", "predicted", "tab_page"))

HELD_OUT = {
    "flagged": ("Rightly flagged", "Forecast to go wrong, and they did."),
    "clear": ("Rightly cleared", "Forecast to go well, and they did."),
    "false alarm": ("False alarms", "Forecast to go wrong, but they went well."),
    "miss": ("Misses", "Forecast to go well, but they went wrong."),
}
STRETCH_MEANING = (
    "A stretch is named after its unusual steps, and takes in the usual steps that follow them. One that ends in … has "
    "only usual steps."
)


class PatternsAddress(Selection, frozen=True):
    route: int | None = None
    stretch: int | None = None
    verdict: str = ""
    predicted: str = ""
    """The route or stretch whose cases are listed, among those with this verdict and predicted class."""
    tab_page: PageNumber = 1


def layout(app: AppContext, selection: Selection) -> Children:
    # A route belongs to one prefix, so there is none for the average over stages.
    stage = {"view": "completed-halfway"} if selection.view == "completed" else {}
    context = app.open(selection.model_copy(update=stage))
    controls = [filter_bar(context), effects_switch(context), button(*selection.more_or_fewer())]
    heading = html.Header([html.H1(f"Patterns: {context.kpi.title}"), *controls], className="heading")
    if not context.total:
        other = "completed" if context.is_running else "running"
        way_on = button(f"See {other} cases", selection.link(view=other, **NO_FILTERS), primary=True)
        return [heading, empty_state("No cases", "So there are no patterns.", way_on)]

    patterns = context.ask(Patterns.of, chosen_effects(context))
    groups = [group for _, group in patterns.routes.groupby(["verdict", "label"], sort=False)]
    if context.kpi.classes and not selection.more:
        groups = sorted(groups, key=lambda group: -group["all_cases"].iloc[0])[:FEW_CLASSES]
    groups = [_shown(context, group) for group in groups]
    shades = Shades.of(context.kpi, pd.concat(groups)["effect"].dropna())
    return [
        heading,
        _answer(context, patterns),
        _stretch_card(context, patterns),
        *(_group_card(context, group, shades) for group in groups),
    ]


def listed_cases(context: PageContext) -> Cases:
    """Return the cases of the route or stretch that is open."""
    chosen = PatternsAddress.of(context.selection)
    kind: Literal["route", "stretch"] = "stretch" if chosen.route is None else "route"
    return having(context.cases, chosen_effects(context), kind, getattr(chosen, kind), chosen.verdict, chosen.predicted)


def _answer(context: PageContext, patterns: Patterns) -> html.Div:
    cases = count_of(context.total, "running case" if context.is_running else "completed case")
    answer, text = f"No stretch that cases share makes things worse in the {cases}.", ""
    for top in patterns.stretches[~patterns.stretches["helps"]].head(1).itertuples():
        answer, text = f"Among {cases}, “{_name(context, top)}” weighs most.", _describe(context, top)
    if context.selection.view == "completed-halfway":
        text += " Each case is seen halfway."
    if patterns.explained < context.total:
        text += f" The effects are those of {patterns.explained:,} of the cases."
    return opening(answer, (text + words(context.kpi).progress * (chosen_effects(context) == "ordinary")).strip())


def _shown(context: PageContext, group: pd.DataFrame) -> pd.DataFrame:
    rank = pd.factorize(group["route"])[0]
    return group[context.selection.more | (rank == 0) | (rank < FEW_ROUTES) & (group["cases"] >= MIN_CASES)]


def _stretch_card(context: PageContext, patterns: Patterns) -> html.Section:
    kpi, stretches, bars, lists = context.kpi, patterns.stretches, [], []
    for one in (stretches if context.selection.more else stretches.groupby("helps").head(FEW_STRETCHES)).itertuples():
        link, is_open = _toggle(context, stretch=one.stretch, predicted=one.label)
        title = _name(context, one) + (f" (for {context.outcome(one.label)})" if one.label else "")
        bar = Bar(title, one.effect, f"{title}\n{_describe(context, one)}", link, f"{one.cases:,}")
        bars.append(replace(bar, darkness=one.cases / context.total, is_chosen=is_open))
        lists += [_cases(context)] if is_open else []
    legend = html.Footer([*direction_legend(kpi), html.Span("Darker: more cases")], className="legend")
    body = [counted_bars(kpi, bars, "Stretch"), legend, *lists]
    if not bars:
        body = [empty_state("No stretch repeats", "No two cases share a stretch with an effect. Open them one by one.")]
    meaning = f"{STRETCH_MEANING} {MEANINGS[chosen_effects(context)]} Click one to see its cases."
    return card("The stretches that matter most", *body, help=meaning, id="stretches")


def _group_card(context: PageContext, group: pd.DataFrame, shades: Shades) -> html.Section:
    first = next(group.itertuples())
    title, meaning = _group_name(context, first.verdict, first.label)
    summary = f"{count_of(first.all_cases)} on {count_of(first.routes, 'route')}."
    rows: list[Children] = [html.P(f"{meaning} {summary}".strip(), className="note")]
    if first.alone > first.all_cases / 2 and first.routes > FEW_ROUTES:
        rows.append(notice("Patterns hardly repeat here: most cases take a route of their own."))
    for route, steps in group.groupby("route", sort=False):
        address, is_open = _toggle(context, route=route, verdict=first.verdict, predicted=first.label)
        cases = steps["cases"].iloc[0]
        label: list[Children] = [count_of(cases), html.Small(write_share(cases / first.all_cases))]
        link = html.A(label, href=address, **attributes(aria_expanded=str(is_open).lower()))
        blocks = [
            Block(_activities(context, step), step.effect, f"{_name(context, step)}\n{_describe(context, step)}")
            for step in steps.fillna({"effect": 0}).itertuples()
        ]
        rows += [html.Div([link, strip(shades, blocks)], className="pattern"), _cases(context) if is_open else None]
    return card(
        title,
        *rows,
        help="Each row is a route: the stretches that its cases have been through, in order, with their mean effects.",
        controls=shades.legend(),
        **attributes(data_verdict=first.verdict),
    )


def _group_name(context: PageContext, verdict: str, label: str) -> tuple[str, str]:
    if label:
        how = "Expected" if context.is_running else "Rightly expected" if verdict == "class" else "Wrongly expected"
        return f"{how}: {context.outcome(label)}", ""
    if not context.is_running and verdict in HELD_OUT:
        return HELD_OUT[verdict]
    return words(context.kpi).statuses()[{"flagged": "heading", "clear": "ok", "over": "over"}[verdict]], ""


def _activities(context: PageContext, stretch: Any) -> list[str]:
    return context.names.route(stretch.activities.split(JOINT)) + ["…"] * stretch.is_usual


def _name(context: PageContext, stretch: Any) -> str:
    return stretch_name(_activities(context, stretch))


def _describe(context: PageContext, stretch: Any) -> str:
    kpi, label = words(context.kpi), context.outcome(stretch.label)
    what = kpi.whole(label) if chosen_effects(context) == "unfolded" else kpi.subject(label)
    return f"In {count_of(stretch.cases)} it {change_phrase(context.kpi, stretch.effect, what)} on average."


def _toggle(context: PageContext, **which: Any) -> tuple[str, bool]:
    """Return the address that opens a list of cases, or closes it if it is open; and whether it is."""
    chosen = PatternsAddress.of(context.selection)
    is_open = all(getattr(chosen, name) == value for name, value in which.items())
    return chosen.link(**NOTHING_OPEN | ({} if is_open else which)), is_open


def _cases(context: PageContext) -> html.Div:
    selection, kpi, cases = PatternsAddress.of(context.selection), context.kpi, listed_cases(context)
    total, knows = len(cases.among or ()), context.knows_outcomes
    first, _ = page_bounds(selection.tab_page, CASES_A_PAGE, total)

    def row(case: pd.Series) -> html.Tr:
        link = html.A(case["case_id"], href=selection.link_to_case(case["case_id"], colour="segments", tab_page=1))
        cells: list[Children] = [
            link,
            context.names.activity(case["last_activity"]),
            f"{case['events']:,}",
            kpi.write(case["prediction"]),
        ]
        return html.Tr(
            [html.Td(cell) for cell in cells + [context.outcome(write_actual(kpi, case))] * knows], className="case"
        )

    head = ["Case", "Last activity", "Events", words(kpi).forecast] + ["Actual"] * knows
    rows = [row(case) for _, case in cases.page(selection.sort, selection.descending, first, CASES_A_PAGE).iterrows()]
    pages = pager(selection.tab_page, CASES_A_PAGE, total, lambda page: selection.link(tab_page=page))
    return html.Div([table(head, rows), pages], id="pattern-cases")


PAGE = Page(PATTERNS, "Patterns", layout, icon="patterns")
