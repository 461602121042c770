"""How many cases are heading for trouble, how that has changed, and why: the Overview's and a project card's answer."""

from datetime import datetime

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext, cache_key
from dashboard.ui.components import Children
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, write_date, write_time
from pipeline.analysis.cases import Cases
from pipeline.analysis.ranking import main_reasons
from pipeline.core.days import local_midnight
from pipeline.features.keys import label_of
from pipeline.services.changes import day_before


def risk_sentence(context: PageContext) -> str:
    """Return "214 of 1,204 running cases are likely to miss their deadline, 31 more than yesterday."."""
    summary, total = context.ask(Cases.summary), context.total
    cases = count_of(
        total, f"{'filtered ' * context.selection.is_filtered}{'running' if context.is_running else 'completed'} case"
    )
    if context.kpi.classes:
        counts = summary.groupby("label")["cases"].sum()
        return f"The commonest forecast is “{context.outcome(counts.idxmax())}”, for {counts.max():,} of {cases}."
    heading, over = (int(summary.loc[summary["status"] == status, "cases"].sum()) for status in ("heading", "over"))
    said, is_one = words(context.kpi), heading <= 1
    verb = ("is" if is_one else "are") if context.is_running else "was" if is_one else "were"
    outlook = f"{verb} {said.heading_for('its' if is_one else 'their')}{_change(context, heading)}."
    if not over or not context.is_running:
        return f"{f'{heading:,}' if heading else 'None'} of {cases} {outlook}"
    if not heading:
        return said.already(f"{over:,} of {cases}", over == 1) + f" No other {outlook}" * (over < total)
    return f"{heading:,} of {cases} {outlook} {said.already(f'another {over:,}', over == 1)}"


def reasons_sentence(context: PageContext) -> list[Children]:
    """Return what does most to the forecasts of the cases that are heading for trouble, each a link to its cases."""
    if context.kpi.classes or "heading" not in (context.selection.status or ["heading"]):
        return []
    reasons, share = context.ask(main_reasons)
    parts: list[Children] = []
    for number, key in enumerate(reasons["key"], start=1):
        with_it = tuple(dict.fromkeys([*context.selection.influencer, key]))
        address = context.selection.link(influencer=with_it, status=("heading",))
        parts.append(html.A(label_of(key, currency=context.kpi.currency, names=context.names), href=address))
        parts.append("." if number == len(reasons) else " and " if number == len(reasons) - 1 else ", ")
    return ["Mostly because of " if share > 0.5 else "Partly because of ", *parts] if parts else []


def _change(context: PageContext, heading: int) -> str:
    if context.selection.is_filtered or not context.is_running or not (before := _before(context)):
        return ""
    then, clock = before
    when = _when(clock, context.info.clock, context.timezone)
    if heading == then:
        return f", as many as {when}"
    return f", {abs(heading - then):,} {'more' if heading > then else 'fewer'} than {when}"


def _before(context: PageContext) -> tuple[int, datetime] | tuple[()]:
    """Return how many were heading for trouble on the day before, and when. A new target makes that no comparison."""
    workspace, record, key = context.app.workspace, context.record, cache_key(context.run.id, context.record.id, "risk")
    if (found := context.app.cache.get(key)) is None:
        found = ()
        if run := day_before(workspace, context.run, record.kpi, record.model):
            earlier = workspace.forecast_set(run, record.kpi, record.model)
            if earlier.info.kpi.target_text == context.info.kpi.target_text and earlier.info.clock < context.info.clock:
                found = len(earlier.running.cases.read(["row"], status=["heading"])), earlier.info.clock
        context.app.cache.set(key, found)
    return found


def _when(then: datetime, clock: datetime, timezone: str) -> str:
    if then >= local_midnight(clock, timezone):
        return f"at {write_time(then, timezone)[-5:]}"
    if then < local_midnight(clock, timezone, -1):
        return f"on {write_date(then, timezone)}"
    is_today = write_date(clock, timezone) == write_date(pd.Timestamp.now("UTC"), timezone)
    return "yesterday" if is_today else "the day before"
