"""The cases of one of Today's tabs as a file, with their owners, reasons, marks and other KPIs."""

from collections.abc import Iterator

import dash_mantine_components as dmc
import pandas as pd
from dash import Dash
from flask import Response, request

from dashboard.frame.context import AppContext, PageContext
from dashboard.pages.panels.export import FORMATS, download_table
from dashboard.pages.today.address import SECTIONS, TodayAddress, list_at
from dashboard.ui.components import menu
from dashboard.ui.day_words import tab_names
from pipeline.analysis.cases import Cases
from pipeline.analysis.day_list import DayList
from pipeline.analysis.export import CASES_AT_ONCE, empty_columns, export_rows
from pipeline.analysis.triage import has_due
from pipeline.core.units import Unit
from pipeline.logs.table import distinct_names
from pipeline.services.today import other_forecasts
from pipeline.workspace.work_store import Mark


def export_menu(context: PageContext) -> dmc.Menu:
    address = TodayAddress.of(context.selection)
    files = [(name, address.link(path=f"/export/work.{end}", work=address.shown)) for end, name in FORMATS.items()]
    return menu("Export", files, name="export", download="")


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.get(f"/export/work.<any({', '.join(FORMATS)}):ending>")
    def export_today(ending: str) -> Response:
        context = app.at(request.full_path)
        return download_table(context, _batches(context), f"today.{ending}")


def _batches(context: PageContext) -> Iterator[pd.DataFrame]:
    address, day = TodayAddress.of(context.selection), list_at(context)
    sections = SECTIONS[address.work or "open"]
    empty = empty_columns(day.among(sections))
    for offset in range(0, max(len(day.case_ids(sections)), 1), CASES_AT_ONCE):
        rows = day.rows(sections, address.sort, address.descending, offset, CASES_AT_ONCE)
        forecasts = export_rows(Cases(day.cases.forecast_set), rows["row"].to_numpy(), empty)
        own = _facts(context, day, rows) | _marks(context, rows) | _other_kpis(context, rows)
        table = pd.concat([forecasts, pd.DataFrame(own)], axis=1)
        # The columns of version 0.1.0 keep their names, and the ones to work with come first.
        table = table.set_axis(distinct_names(table.columns), axis=1)
        names = list(table.columns)
        yield table[[names[0], *names[-len(own) :], *names[1 : -len(own)]]]


def _facts(context: PageContext, day: DayList, rows: pd.DataFrame) -> dict[str, pd.Series]:
    lists = tab_names(context.kpi) | {"done": "Handled", "other": ""}
    lists |= {} if has_due(context.kpi) else {"today": lists["list"]}
    wanted = {
        "team": day.columns.team and "Team",
        "owner": day.has_owners and "Owner",
        "due": has_due(day.kpi) and "Due",
        "chance": not day.kpi.classes and "Chance",
        "amount": day.columns.amount and "At stake",
        "reason": "Why",
        "what_to_do": day.has_advice and "What to do",
        "gain": day.has_advice and "Gain",
    }
    return {"List": rows["section"].map(lists)} | {title: rows[name] for name, title in wanted.items() if title}


def _marks(context: PageContext, rows: pd.DataFrame) -> dict[str, pd.Series]:
    def facts(mark: Mark) -> tuple[object, ...]:
        last = mark.latest if mark.is_in_force else None
        state = (last.kind, last.name, last.who, last.taken_at or last.created_at, last.until) if last else (None,) * 5
        return *state, mark.note

    found = context.app.workspace.work_store.marks(context.project, rows["case_id"].tolist())
    times = dict.fromkeys(("Marked at", "Snoozed until"), "datetime64[us, UTC]")
    types = dict.fromkeys(("Mark", "Done", "Marked by"), "str") | times | {"Notes": "str"}
    table = pd.DataFrame(map(facts, found.values()), list(found), list(types)).astype(types)
    return dict(table.reindex(rows["case_id"]).reset_index(drop=True).items())


def _other_kpis(context: PageContext, rows: pd.DataFrame) -> dict[str, pd.Series]:
    columns = {}
    for spec, title in context.kpi_titles.items():
        if spec != context.record.kpi:
            kpi, found = other_forecasts(context.app.workspace, context.run, spec, rows["case_id"].tolist())
            name = title + " (days)" * (kpi.unit is Unit.DAYS)
            columns[name] = rows["case_id"].map(found["label" if kpi.classes else "prediction"])
    return columns
