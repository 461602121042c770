"""The figures at the top of the overview, for the cases that pass the filters."""

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.ui.components import hint, tile
from dashboard.ui.figures.donut import Slice, donut
from dashboard.ui.figures.theme import CATEGORIES
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, write_date, write_days, write_share, write_size
from pipeline.analysis.cases import Cases
from pipeline.analysis.groups import above_average, finished_averages
from pipeline.core.units import Unit
from pipeline.kpis import Quantity, Timed, TimeLeft

STATUS_COLOURS = {"heading": "var(--worse)", "over": "var(--over)", "ok": "var(--better-soft)"}
NAMED_CLASSES = 3


def tiles(context: PageContext) -> html.Div:
    summary = context.ask(Cases.summary)
    totals = summary.sum(numeric_only=True)
    shown = [_count(context), _finished(context), _expected(context, totals)]
    if context.knows_outcomes:
        shown.append(_actual(context, totals))
    ring = _classes(context, summary) if context.kpi.classes else _statuses(context, summary)
    return html.Div([*shown, ring], className="tiles", id="tiles")


def _count(context: PageContext) -> html.Div:
    if context.is_running:
        title, note = (
            "Running cases",
            f"on {write_date(context.info.clock, context.timezone)}",
        )
        meaning = "Open cases with something left to forecast."
        if isinstance(kpi := context.kpi, Timed) and not kpi.deadline.clock.is_plain:
            meaning += f" {kpi.deadline.clock.worded(context.names)}"
    else:
        title, note = "Completed cases", "forecast as if still running"
        meaning = "The most recently finished cases, each forecast as if it were still running."
    if context.selection.is_filtered:
        note = f"of {context.unfiltered_total:,}, filtered"
    return tile(title, f"{context.total:,}", note, help=meaning, id="case-count")


def _finished(context: PageContext) -> html.Div:
    info, kpi = context.info, context.kpi
    count, days, average = info.finished_cases, info.average_days, kpi.average
    which, chosen = "finished case", set(context.selection.attribute)
    narrowed = chosen and chosen & set(context.forecast_set.model.past.schema.case_attributes)
    if narrowed:
        count, days, average = context.ask(finished_averages)
        which = "recently finished case" if info.sampled_share == 1 else "sampled, recently finished case"
    sample = f"a random {write_share(info.sampled_share)} of " * (info.sampled_share < 1 and not narrowed)
    cases, duration = count_of(count, which), write_days(days)
    if context.selection.is_filtered:
        cases += ". Of the filters, those on a case's own attributes apply"
    if kpi.classes:
        meaning = f"The average time from start to end of the {cases}."
        return tile("Average finished", duration, "from start to end", help=meaning, id="average")
    meaning = f"{kpi.title}, from each one's start, averaged over {sample}the {cases}. This is fact, not forecast."
    note = f"and took {duration}" if isinstance(kpi, Quantity) else "of finished cases"
    note = "from a case's start" if isinstance(kpi, TimeLeft) else note
    if context.selection.is_filtered and not narrowed:
        note = "of all, unfiltered"
    if not isinstance(kpi, Quantity):
        return tile(words(kpi).average_finished, kpi.write(average), note, help=meaning, id="average")
    above = f"{context.ask(above_average, average):,} of {context.total:,} expected above"
    notes = [f"{note}; ", html.Span(above, id="above-average")] if pd.notna(average) else note
    return tile(words(kpi).average_finished, kpi.write(average), notes, help=meaning, id="average")


def _expected(context: PageContext, totals: pd.Series) -> html.Div:
    kpi = context.kpi
    mean = totals["prediction"] / totals["cases"] if totals["cases"] else None
    if kpi.classes:
        meaning = "The average chance of each case's predicted outcome."
        return tile("Confidence", kpi.write(mean), "on average", help=meaning, id="expected")
    note = {
        Unit.MONEY: f"{kpi.write(totals['prediction'])} in all",
        Unit.PROBABILITY: f"about {count_of(round(totals['prediction']))}",
        Unit.DAYS: "still to go",
    }.get(kpi.unit, "per case")
    meaning = f"{kpi.title}, as forecast for all these {count_of(int(totals['cases']))}."
    return tile("Average forecast", kpi.write(mean), note, help=meaning, id="expected")


def _actual(context: PageContext, totals: pd.Series) -> html.Div:
    kpi, known = context.kpi, int(totals["known"])
    meaning = f"What really happened in the {count_of(known)} whose outcome the log shows."
    title = words(kpi).average_actual
    if not known:
        return tile(title, "–", "no outcome is known yet", help=meaning, id="actual")
    mean = totals["actual"] / known
    if context.selection.view == "completed" and not isinstance(kpi, Quantity):
        note = f"of {count_of(known)}, {'at their last stage' if kpi.classes else 'at any stage'}"
        return tile(title, write_share(mean), note, help=meaning, id="actual")
    if kpi.classes:
        return tile(title, write_share(mean), f"of {count_of(known)}", help=meaning, id="actual")
    notes = [f"{kpi.write(totals['known_prediction'] / known)} was forecast"]
    if isinstance(kpi, Quantity):
        notes[0] += f"; off by {kpi.write(totals['error'] / known)} a case"
    if known < totals["cases"]:
        notes.insert(0, f"for the {known:,} of {int(totals['cases']):,} whose outcome is known")
        meaning += " These tend to be the quicker ones, so compare them only with their own forecast."
    return tile(title, kpi.write(mean), [html.Div(note) for note in notes], help=meaning, id="actual")


def _statuses(context: PageContext, summary: pd.DataFrame) -> html.Div:
    kpi, selection = context.kpi, context.selection
    sums = summary.groupby("status")[["cases", "over_by"]].sum().reindex(list(STATUS_COLOURS), fill_value=0)
    slices = [
        Slice(
            name,
            cases,
            STATUS_COLOURS[status],
            selection.link(**selection.toggled("status", status)),
            f"by {write_size(kpi, sums.at[status, 'over_by'] / cases)} on average"
            if status == "heading" and cases and isinstance(kpi, Quantity)
            else "",
            status in selection.status,
        )
        for status, name in words(kpi).statuses(context.is_running).items()
        if (cases := int(sums.at[status, "cases"])) or status != "over"
    ]
    missing, total = int(sums["cases"].drop("ok").sum()), sums["cases"].sum()
    title = f"{count_of(missing)} {f'expected {words(kpi).missed}' if isinstance(kpi, Quantity) else 'flagged'}"
    meaning = f"The {words(kpi).target} is {context.names.within(kpi.target_text)}."
    link = html.A(title, href=selection.link(status=("heading", "over")))
    ring = donut(slices, write_share(missing / total) if total else "")
    return html.Div(
        [html.H3([link, hint(f"{meaning} Click a line to see its cases.")]), ring], className="tile wide", id="risk"
    )


def _classes(context: PageContext, summary: pd.DataFrame) -> html.Div:
    selection = context.selection
    counts = summary.groupby("label", sort=False)["cases"].sum()
    named = counts if len(counts) <= NAMED_CLASSES + 1 else counts.iloc[:NAMED_CLASSES]
    slices = [
        Slice(
            context.outcome(label),
            cases,
            colour,
            selection.link(**selection.toggled("label", label)),
            "",
            label in selection.label,
        )
        for (label, cases), colour in zip(named.items(), CATEGORIES, strict=False)
    ]
    if len(rest := counts.drop(named.index)):
        slices.append(Slice("Other outcomes", rest.sum(), CATEGORIES[-1], selection.link(label=tuple(rest.index))))
    title = html.H3(["Predicted outcomes", hint("Each case's likeliest outcome. Click a line to see its cases.")])
    return html.Div([title, donut(slices, "")], className="tile wide", id="risk")
