"""One self-contained page about a run, to send to someone or to print."""

from importlib.resources import files

from dash import Dash, html
from flask import Response, request

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.selection import REPORT
from dashboard.pages.case.forecast import sentence
from dashboard.pages.case.segments import Colouring
from dashboard.pages.panels.case_table import columns
from dashboard.pages.panels.export import download
from dashboard.pages.panels.filter_bar import filters_in_force
from dashboard.pages.panels.tiles import tiles
from dashboard.ui.cause_words import average_sentence, coverage_sentence, findings
from dashboard.ui.components import Children, button, card, table
from dashboard.ui.figures.bars import Bar, counted_bars, direction_legend, stage_bar
from dashboard.ui.figures.still_timeline import still_timeline
from dashboard.ui.figures.timeline import Timeline
from dashboard.ui.kpi_words import words
from dashboard.ui.static_html import static_html
from dashboard.ui.wording import write_time
from pipeline.analysis.assessment import assess
from pipeline.analysis.case_detail import LATER, CaseDetail
from pipeline.analysis.cases import Cases
from pipeline.analysis.causes import Causes
from pipeline.analysis.ranking import Floors, rank, stage_effect, with_reasons
from pipeline.features.keys import relabelled
from pipeline.models.kinds import MODELS
from pipeline.quality.report import write_coverage

STYLESHEETS = ("theme.css", "components.css", "forecasts.css", "segments.css", "report.css")
INFLUENCERS, LISTED, TOLD = 10, 15, 5

DOCUMENT = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head><body class="report">{body}</body></html>
"""


def report_html(context: PageContext) -> str:
    style = "\n".join((files("dashboard.assets") / name).read_text(encoding="utf-8") for name in STYLESHEETS)
    opening: list[Children] = [_heading(context), _findings(context)]
    body = [*opening, html.P("There is no case to forecast."), _quality(context)]
    if context.total:
        body = [*opening, tiles(context), _quality(context), _influencers(context), *_cases(context)]
    title = static_html(f"{context.project.name}: {context.kpi.title}")
    return DOCUMENT.format(title=title, style=style, body=static_html(body))


def report_button(context: PageContext) -> html.A:
    return button("Report", context.selection.link_to(REPORT), download="")


def register(dash: Dash, app: AppContext) -> None:
    @dash.server.get(REPORT)
    def download_report() -> Response:
        context = app.at(request.full_path)
        return download(context, report_html(context).encode(), "report.html")


def _heading(context: PageContext) -> html.Header:
    info = context.info
    facts = [
        context.project.name,
        f"as of {write_time(info.clock, info.timezone)} ({info.timezone})" + ", a replay" * info.replay,
        *(text for text, _ in filters_in_force(context)),
    ]
    return html.Header([html.H1(context.kpi.title), html.B("Casecast"), html.P(" · ".join(facts), className="note")])


def _findings(context: PageContext) -> html.Section | None:
    causes = Causes.of(context.forecast_set.model, names=context.names)
    if not len(causes.cohort):
        return None
    source = html.P(
        coverage_sentence(causes.cohort) + " The filters do not apply." * context.selection.is_filtered,
        className="note",
    )
    listed = html.Ol([html.Li(finding) for finding in findings(causes)])
    return card("What the finished cases show", html.P(average_sentence(causes)), listed, source, id="findings")


def _quality(context: PageContext) -> html.Section:
    quality, info = assess(context.forecast_set, context.kpi), context.info
    lines = [*filter(None, [quality.weakness]), *quality.verdict]
    if quality.coverage is not None:
        lines.append(write_coverage(quality.coverage))
    if info.drift:
        lines += ["The process has changed since training.", *map(context.names.within, info.drift)]
    notes = [f"{MODELS[info.model].title}, trained on the log up to {write_time(info.trained_at, info.timezone)}."]
    if not context.kpi.classes:
        notes.append(f"The {words(context.kpi).target} is {context.kpi.target_text}.")
    return card(
        "How far to trust this", html.P(" ".join(lines), id="verdict"), html.P(" ".join(notes), className="note")
    )


def _influencers(context: PageContext) -> html.Section:
    total, influencers = context.total, relabelled(context.ask(Cases.influencers, False), context.names)
    ranked = rank(influencers, "impact", "reasons")
    floors = Floors.of(ranked, context.ask(with_reasons), "standard", context.quality)
    bars = [
        Bar(row.influencer, row.effect, row.definition, note=f"{row.cases:,}", darkness=row.cases / total)
        for row in ranked[floors.passed_by(ranked)].head(INFLUENCERS).itertuples()
    ]
    legend = [*direction_legend(context.kpi), html.Span("Darker: more cases."), html.Span("Associations, not causes.")]
    body = counted_bars(context.kpi, [*bars, stage_bar(stage_effect(influencers, total), None, f"{total:,}")])
    return card("What drives the forecasts", body, html.Footer(legend, className="legend"), id="drivers")


def _cases(context: PageContext) -> list[Children]:
    cases = relabelled(context.ask(Cases.page, "urgency", False, 0, LISTED), context.names)
    shown = [column for column in columns(context) if column.sort not in ("elapsed_days", "so_far", "waiting_days")]
    head = [html.Th(column.title, className="figure" * column.is_figure) for column in shown]
    rows = [html.Tr([column.cell(case) for column in shown]) for _, case in cases.iterrows()]
    title = words(context.kpi).most_urgent
    return [card(title, table(head, rows), id="cases"), *(_story(context, case) for case in cases["case_id"][:TOLD])]


def _story(context: PageContext, case_id: str) -> html.Section:
    kpi, view = context.kpi, context.selection.view
    detail = CaseDetail.of(context.forecast_set, view, case_id).named(context.names)
    forecast = kpi.write(detail.case["prediction"])
    colouring = Colouring.of(context, detail)
    return card(
        f"Case {case_id}",
        html.P(f"{sentence(kpi, detail)} {colouring.summary() if colouring else ''}"),
        still_timeline(Timeline(detail, kpi, context.timezone, view, by_time=True)),
        html.P("Hollow marks are what happened later.", className="note")
        if LATER in set(detail.events["state"])
        else None,
        *(colouring.explanation() if colouring else []),
        controls=html.Strong(f"{context.outcome(detail.label) or kpi.title}: {forecast}"),
    )
