"""Which stretches drive the forecasts across the process, and the ways in which cases are made of them."""

from typing import Literal

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.page import Page
from dashboard.frame.selection import CASE, DATA, NO_FILTERS, PageNumber, Selection
from dashboard.pages.case.segments import ORDINARY, PROGRESS, sequence_forecasts
from dashboard.pages.setup import kpis
from dashboard.ui.components import Children, attributes, button, card, empty_state, notice, page_bounds, pager, table
from dashboard.ui.figures.bars import Bar, counted_bars, direction_legend
from dashboard.ui.figures.segments import Block, Shades, stretch_name, strip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, effect_phrase, write_actual, write_share
from pipeline.kpis import TimeLeft
from pipeline.results.patterns import Group, Pattern, Patterns, Stretch
from pipeline.results.segments import cases_with
from pipeline.results.view import View, ViewName

FEW_PATTERNS, FEW_STRETCHES, FEW_CLASSES = 3, 6, 6
CASES_A_PAGE = 8
NOTHING_OPEN = {"pattern": None, "stretch": None, "tab_page": 1}

HELD_OUT = {
    "flagged": ("Rightly flagged", "Forecast to go wrong, and they did."),
    "clear": ("Rightly cleared", "Forecast to go well, and they did."),
    "false alarm": ("False alarms", "Forecast to go wrong, but they went well."),
    "miss": ("Misses", "Forecast to go well, but they went wrong."),
}
PATTERN_MEANING = (
    "Cases share a pattern when they take the same unusual steps, at which their segments begin. Each row shows the "
    "pattern's commonest route, with the mean effects of the cases that took it."
)


class PatternsAddress(Selection, frozen=True):
    """The pattern or stretch whose cases are listed."""

    pattern: int | None = None
    stretch: int | None = None
    tab_page: PageNumber = 1


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    title = html.H1(f"Patterns: {context.kpi.title}")
    if not (forecast_set := sequence_forecasts(context)):
        return [html.Header(title, className="heading"), _no_model(context)]
    view = forecast_set.view(_stage(selection))
    if not (patterns := view.patterns) or not patterns.cases:
        other = "completed" if context.is_running else "running"
        way_on = button(f"See {other} cases", selection.link(view=other), primary=True)
        return [html.Header(title, className="heading"), empty_state("No cases", "So there are no patterns.", way_on)]

    more = button(*selection.more_or_fewer())
    groups = patterns.groups if selection.more or not context.kpi.classes else _largest(patterns.groups)
    effects = [step.effect for group in groups for pattern in _shown(context, group) for step in pattern.route]
    shades = Shades.of(context.kpi, effects)
    return [
        html.Header([title, more], className="heading"),
        html.P(_source(context, patterns), className="note", id="pattern-source"),
        _stretch_card(context, view, patterns),
        *(_group_card(context, view, group, shades) for group in groups),
    ]


def _stage(selection: Selection) -> ViewName:
    """A pattern belongs to one prefix, so there is none for the average over stages."""
    return "completed-halfway" if selection.view == "completed" else selection.view


def _no_model(context: PageContext) -> html.Div:
    link_to = context.selection.link_to
    if "lstm" in context.run.training.models:
        advice = "Patterns come from the sequence model, which trains after the first forecasts are out."
        progress = button("See its progress", link_to(DATA), primary=True)
        return empty_state("The patterns are not ready yet", advice, progress)
    advice = "Patterns come from the sequence model (LSTM). They appear once the project is retrained with both models."
    retrain = button("Choose the models", link_to(kpis.PATH), primary=True) if context.may("editor") else None
    return empty_state("This project has no sequence model", advice, retrain)


def _source(context: PageContext, patterns: Patterns) -> str:
    kind = "running case" if context.is_running else "held-out case"
    stage = ", each seen halfway" if context.selection.view == "completed" else ""
    text = f"From the sequence model's (LSTM) forecasts of {count_of(patterns.cases, kind)}{stage}."
    if patterns.explained < patterns.cases:
        text += f" The effects are those of {patterns.explained:,} of them, mostly the riskiest."
    text += PROGRESS * (isinstance(context.kpi, TimeLeft))
    return text + " The overview's filters do not apply here." * context.selection.is_filtered


def _largest(groups: tuple[Group, ...]) -> tuple[Group, ...]:
    return tuple(sorted(groups, key=lambda group: -group.cases)[:FEW_CLASSES])


def _shown(context: PageContext, group: Group) -> tuple[Pattern, ...]:
    if context.selection.more:
        return group.patterns
    return group.patterns[:1] + tuple(one for one in group.patterns[1:FEW_PATTERNS] if group.repeats or one.cases > 1)


def _stretch_card(context: PageContext, view: View, patterns: Patterns) -> html.Section:
    selection, kpi = PatternsAddress.of(context.selection), context.kpi
    stretches = patterns.stretches if selection.more else patterns.stretches[:FEW_STRETCHES]
    bars = [
        Bar(
            stretch_name(stretch.activities, 8) + (f" (for {stretch.label})" if stretch.label else ""),
            stretch.effect,
            tip=_describe(context, stretch),
            href=_toggle(selection, "stretch", stretch.key),
            note=f"{stretch.cases:,}",
            darkness=stretch.cases / patterns.cases,
            is_chosen=stretch.key == selection.stretch,
        )
        for stretch in stretches
    ]
    body = [
        counted_bars(kpi, bars, "Segment"),
        html.Footer([*direction_legend(kpi), html.Span("Darker: more cases")], className="legend"),
        *(_cases(context, view, "stretch", one.key) for one in stretches if one.key == selection.stretch),
    ]
    if not bars:
        body = [empty_state("No segment repeats", "No two cases share a segment with an effect. Open them one by one.")]
    meaning = (
        f"A segment is a stretch of events that usually follow each other. It raises or lowers {words(kpi).subject()}, "
        f"compared with ordinary events in its place. {ORDINARY} Click one to see its cases."
    )
    return card("The segments that matter most", *body, help=meaning, id="stretches")


def _group_card(context: PageContext, view: View, group: Group, shades: Shades) -> html.Section:
    title, meaning = _group_name(context, group)
    summary = f"{count_of(group.cases)} in {count_of(group.distinct, 'pattern')}."
    if group.distinct > len(group.patterns):
        summary += f" The ten commonest cover {write_share(group.coverage)}."
    rows: list[Children] = [html.P(f"{meaning} {summary}".strip(), className="note")]
    if not group.repeats and group.distinct > FEW_PATTERNS:
        rows.append(notice("Patterns hardly repeat here: most cases take a route of their own."))
    for pattern in _shown(context, group):
        selection = PatternsAddress.of(context.selection)
        is_open = pattern.key == selection.pattern
        share = html.Small(write_share(pattern.cases / group.cases))
        link = html.A(
            [count_of(pattern.cases), share],
            href=_toggle(selection, "pattern", pattern.key),
            **attributes(aria_expanded=str(is_open).lower()),
        )
        blocks = [Block(step.activities, step.events, step.effect, _describe(context, step)) for step in pattern.route]
        rows.append(html.Div([link, strip(shades, blocks)], className="pattern"))
        rows.append(_cases(context, view, "pattern", pattern.key) if is_open else None)
    return card(
        title,
        *rows,
        help=PATTERN_MEANING,
        controls=shades.legend(),
        id=f"group-{group.patterns[0].key}" if group.patterns else "group",
        **attributes(data_verdict=group.verdict),
    )


def _group_name(context: PageContext, group: Group) -> tuple[str, str]:
    if group.label:
        how = (
            "Expected" if context.is_running else "Rightly expected" if group.verdict == "class" else "Wrongly expected"
        )
        return f"{how}: {group.label}", ""
    if not context.is_running and group.verdict in HELD_OUT:
        return HELD_OUT[group.verdict]
    return words(context.kpi).statuses()[{"flagged": "heading", "clear": "ok", "over": "over"}[group.verdict]], ""


def _describe(context: PageContext, stretch: Stretch) -> str:
    phrase = effect_phrase(context.kpi, stretch.effect, stretch.label)
    return f"{stretch_name(stretch.activities, 16)}\nIn {count_of(stretch.cases)} this {phrase} on average."


def _toggle(selection: PatternsAddress, kind: str, key: int) -> str:
    return selection.link(**NOTHING_OPEN | {kind: None if getattr(selection, kind) == key else key})


def _cases(context: PageContext, view: View, kind: Literal["pattern", "stretch"], key: int) -> html.Div:
    selection, kpi, cases = PatternsAddress.of(context.selection), context.kpi, cases_with(view, **{kind: [key]})
    first, stop = page_bounds(selection.tab_page, CASES_A_PAGE, len(cases))
    # Each model has held-out cases of its own, so those open under the model that found the pattern.
    target = {"view": _stage(selection), "colour": "segments", **({} if context.is_running else {"model": "lstm"})}

    def row(case: dict) -> html.Tr:
        link = html.A(case["case_id"], href=selection.link_to(CASE, case=case["case_id"], **target, **NO_FILTERS))
        cells = [link, case["last_activity"], f"{case['events']:,}", kpi.write(case["prediction"])]
        return html.Tr([html.Td(cell) for cell in cells + [write_actual(kpi, case)] * knows], className="case")

    knows = context.knows_outcomes
    head = ["Case", "Last activity", "Events", "Sequence model's forecast"] + ["Actual"] * knows
    rows = [row(case) for case in cases.iloc[first:stop].to_dict("records")]
    pages = pager(selection.tab_page, CASES_A_PAGE, len(cases), lambda page: selection.link(tab_page=page))
    return html.Div([table(head, rows), pages], id="pattern-cases")


PAGE = Page("/patterns", "Patterns", layout, icon="patterns")
