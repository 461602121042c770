"""The cases that pass the filters: one page of them, sorted on the server."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.panels.export import export_menu
from dashboard.pages.panels.source_link import source_arrow
from dashboard.ui.components import Children, attributes, card, page_bounds, pager, search_box, table, tip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import (
    count_of,
    effect_phrase,
    tone,
    usual_wait,
    write_actual,
    write_chance,
    write_chance_over,
    write_date,
    write_days,
    write_range,
)
from pipeline.analysis.cases import AnySort, Cases
from pipeline.core.units import Unit
from pipeline.features.keys import relabelled
from pipeline.kpis import Quantity, TimeLeft
from pipeline.kpis.times import Late, Timed

FIND = "find-case"
PAGE_SIZE = 15


@dataclass(frozen=True)
class Column:
    sort: AnySort
    title: str
    cell: Callable[[pd.Series], html.Td]
    help: str = ""
    is_figure: bool = True


def case_card(context: PageContext) -> html.Section:
    selection, total = context.selection, context.total
    first, _ = page_bounds(selection.page, PAGE_SIZE, total)
    cases = relabelled(context.ask(Cases.page, selection.sort, selection.descending, first, PAGE_SIZE), context.names)
    shown = _listed_columns(context)
    rows, status = [], None
    for _, case in cases.iterrows():
        if selection.sort == "urgency" and not context.kpi.classes and case["status"] != status:
            rows.append(_group(context, status := case["status"], len(shown)))
        rows.append(html.Tr([column.cell(case) for column in shown], className="case"))

    find = search_box("Find a case", id=FIND, value=selection.find)
    return card(
        "Cases",
        table([column_head(context, column) for column in shown], rows),
        pager(selection.page, PAGE_SIZE, total, lambda page: selection.link(page=page)),
        help="Click a case to see why, or a heading to sort. The export has each case's influencers.",
        controls=[back_to_urgency(context), find, export_menu(context, "cases")],
        id="cases",
    )


def back_to_urgency(context: PageContext) -> html.A | None:
    """Urgency is the one order that has no heading to click."""
    address = context.selection.link(sort="urgency", descending=False)
    return None if context.selection.sort == "urgency" else html.A("Most urgent first", href=address)


def _listed_columns(context: PageContext) -> list[Column]:
    """A running case with a deadline is read by when it is due, and by its chance of missing that."""
    kpi, shown = context.kpi, {column.sort: column for column in columns(context)}
    if not (isinstance(kpi, TimeLeft | Late) and context.is_running) or kpi.higher_is_better:
        return list(shown.values())
    chance: AnySort = "prediction" if isinstance(kpi, Late) else "chance_over"

    def due(case: pd.Series) -> html.Td:
        days = (case["due"] - case["clock"]) / pd.Timedelta(days=1) if pd.notna(case["due"]) else None
        left = "" if days is None else f"in {write_days(days)}" if days >= 0 else f"{write_days(-days)} ago"
        return _figure(write_date(case["due"], context.timezone), left)

    def risk(case: pd.Series) -> html.Td:
        text = "Missed" if case["status"] == "over" else write_chance(case[chance])
        return _figure(text, look="strong" if case["status"] == "ok" else "strong toned worse")

    shown["elapsed_days"] = Column("due", "Due", due, f"The deadline is {kpi.deadline.text}.")
    replaced = "prediction" if isinstance(kpi, Late) else "over_by"
    shown[replaced] = Column(chance, "Chance of missing", risk, "The chance that the case misses its deadline.")
    return list(shown.values())


def columns(context: PageContext) -> list[Column]:
    kpi, selection, timezone = context.kpi, context.selection, context.timezone
    averaged = selection.view == "completed"
    marked = context.app.workspace.work_store.states(context.project) if context.is_running else {}

    def case_id(case: pd.Series) -> html.Td:
        link = html.A(case["case_id"], href=selection.link_to_case(case["case_id"]), title=case["case_id"])
        return html.Td(
            [link, source_arrow(context, case["case_id"])],
            className="id",
            **attributes(data_mark=marked.get(case["case_id"])),
        )

    def step(case: pd.Series) -> html.Td:
        return _text(context.names.activity(case["last_activity"]), "in progress" if case["in_progress"] else "")

    def expected(case: pd.Series) -> html.Td:
        return _figure(kpi.write(case["prediction"]), write_range(kpi, case), "strong")

    def versus(case: pd.Series) -> html.Td:
        difference = case["prediction"] - case["target"]
        return _figure(kpi.write_change(difference), write_chance_over(case), f"toned {tone(kpi, difference)}")

    def main(case: pd.Series) -> html.Td:
        if pd.isna(case["influencer"]):
            if averaged:
                return html.Td("Nothing stands out", className="text note")
            stands = html.Small(f"{count_of(case['events'], 'event')} in {write_days(case['elapsed_days'])}")
            return html.Td(["Only where it stands", stands], className="text note")
        effect = case["main_effect"]
        meaning = f"{case['influencer']}\nThis {effect_phrase(kpi, effect)}.\n{case['definition']}".strip()
        size = html.Small(kpi.write_change(effect), className=f"toned {tone(kpi, effect)}")
        return html.Td([html.Span(case["influencer"]), size], className="text main", **tip(meaning))

    shown = [Column("case_id", "Case", case_id, is_figure=False)]
    if not averaged:
        shown.append(Column("last_activity", "Last activity", step, is_figure=False))
    if context.is_running:
        idle = "The time since the case's last event."
        shown.append(
            Column(
                "waiting_days",
                "Waiting",
                lambda case: _figure(write_days(case["waiting_days"]), usual_wait(case)),
                idle,
            )
        )
    if kpi.unit is Unit.MONEY and kpi.only_grows and not averaged:
        spent = "What the case's completed activities have cost."
        shown.append(Column("so_far", "So far", lambda case: _figure(kpi.write(case["so_far"])), spent))
    elif not averaged:
        age = "The time since the case started."
        shown.append(Column("elapsed_days", "Age", lambda case: _figure(write_days(case["elapsed_days"])), age))
    if kpi.classes:
        shown.append(Column("label", "Predicted", lambda case: _text(context.outcome(case["label"])), is_figure=False))
    meaning = f"{kpi.title}, as forecast. Any range below it should hold 8 times in 10."
    shown.append(Column("prediction", words(kpi).forecast, expected, meaning))
    if isinstance(kpi, TimeLeft) and not averaged:
        shown.append(
            Column("expected_end", "Expected on", lambda case: _figure(write_date(case["expected_end"], timezone)))
        )
    if isinstance(kpi, Quantity):
        meaning = f"{words(kpi).versus()} Below it is the risk of missing the target."
        shown.append(Column("over_by", "vs target", versus, meaning))
    if context.knows_outcomes:
        cell = _text if kpi.classes else _figure
        actual = Column(
            "actual",
            "Actual",
            lambda case: cell(context.outcome(write_actual(kpi, case))),
            "What really happened.",
            not kpi.classes,
        )
        shown.append(actual)
    strongest = "What does most to put this case's forecast where it is, apart from its step, its age and the like."
    return [*shown, Column("main_effect", "Main reason", main, strongest, is_figure=False)]


def _text(text: str, note: str = "") -> html.Td:
    return html.Td([text, html.Small(note)] if note else text, className="text", title=text)


def _figure(text: str, note: str = "", look: str = "") -> html.Td:
    return html.Td([text, html.Small(note)] if note else text, className=f"figure {look}")


def column_head(context: PageContext, column: Column) -> html.Th:
    selection = context.selection
    is_sorted = selection.sort == column.sort
    largest_first = column.is_figure or column.sort == "main_effect"
    descending = not selection.descending if is_sorted else largest_first
    link = html.A(column.title, href=selection.link(sort=column.sort, descending=descending), **tip(column.help))
    order = ("descending" if selection.descending else "ascending") if is_sorted else None
    return html.Th(link, className="figure" if column.is_figure else "", **attributes(aria_sort=order))


def _group(context: PageContext, status: str, span: int) -> Children:
    summary = context.ask(Cases.summary)
    cases = count_of(summary.loc[summary["status"] == status, "cases"].sum())
    hope = ", not late yet" * (status == "heading" and context.is_running and isinstance(context.kpi, Timed))
    return html.Tr(
        html.Td(f"{words(context.kpi).statuses(context.is_running)[status]}: {cases}{hope}", colSpan=span),
        className="group",
        **attributes(data_status=status),
    )
