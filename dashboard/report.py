"""One self-contained page about a run, to send to someone or to print."""

from importlib.resources import files

from dash import Dash, html
from flask import Response, request

from dashboard.components import Children, button, card, table
from dashboard.figures.bars import Bar, counted_bars, direction_legend
from dashboard.figures.still_timeline import still_timeline
from dashboard.figures.timeline import Timeline
from dashboard.panels.case_forecast import sentence
from dashboard.panels.case_segments import Colouring
from dashboard.panels.case_table import columns
from dashboard.panels.export import download
from dashboard.panels.filter_bar import filters_in_force
from dashboard.panels.tiles import tiles
from dashboard.selection import REPORT
from dashboard.site import Scene, Site
from dashboard.static_html import static_html
from dashboard.wording import target_name, write_time
from pipeline.quality.report import write_coverage
from pipeline.training import MODEL_TITLES
from pipeline.views.queries import Cases
from pipeline.views.ranking import Floors, rank
from pipeline.views.story import LATER, Story

STYLESHEETS = ("theme.css", "components.css", "forecasts.css", "segments.css", "report.css")
INFLUENCERS, LISTED, TOLD = 10, 15, 5

DOCUMENT = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head><body class="report">{body}</body></html>
"""


def report_html(scene: Scene) -> str:
    style = "\n".join((files("dashboard.assets") / name).read_text(encoding="utf-8") for name in STYLESHEETS)
    body = [_heading(scene), html.P("There is no case to forecast."), _quality(scene)]
    if scene.total:
        body = [_heading(scene), tiles(scene), _quality(scene), _influencers(scene), *_cases(scene)]
    title = static_html(f"{scene.project.name}: {scene.kpi.title}")
    return DOCUMENT.format(title=title, style=style, body=static_html(body))


def report_button(scene: Scene) -> html.A:
    return button("Report", scene.selection.link_to(REPORT), download="")


def register(app: Dash, site: Site) -> None:
    @app.server.get(REPORT)
    def download_report() -> Response:
        scene = site.at(request.full_path)
        return download(scene, report_html(scene).encode(), "report.html")


def _heading(scene: Scene) -> html.Header:
    info = scene.part.info
    facts = [
        scene.project.name,
        f"as of {write_time(info.clock, info.timezone)} ({info.timezone})" + ", a replay" * info.replay,
        *(text for text, _ in filters_in_force(scene)),
    ]
    return html.Header([html.H1(scene.kpi.title), html.B("Casecast"), html.P(" · ".join(facts), className="note")])


def _quality(scene: Scene) -> html.Section:
    quality, info = scene.part.quality, scene.part.info
    lines = [quality.verdict(scene.kpi)]
    if quality.coverage is not None:
        lines.append(write_coverage(quality.coverage))
    if info.drift:
        lines += ["The process has changed since training.", *info.drift]
    notes = [f"{MODEL_TITLES[info.model]}, trained on the log up to {write_time(info.trained_at, info.timezone)}."]
    if not scene.kpi.classes:
        notes.append(f"The {target_name(scene.kpi)} is {scene.kpi.target_text}.")
    return card(
        "How far to trust this", html.P(" ".join(lines), id="verdict"), html.P(" ".join(notes), className="note")
    )


def _influencers(scene: Scene) -> html.Section:
    total, influencers = scene.total, scene.ask(Cases.influencers, False)
    ranked = rank(influencers, "impact")
    bars = [
        Bar(row.influencer, row.effect, row.definition, note=f"{row.cases:,}", darkness=row.cases / total)
        for row in ranked[Floors.of(influencers, total, "standard").passed_by(ranked)].head(INFLUENCERS).itertuples()
    ]
    legend = [*direction_legend(scene.kpi), html.Span("Darker: more cases."), html.Span("Associations, not causes.")]
    body = counted_bars(scene.kpi, bars)
    return card("What drives the forecasts", body, html.Footer(legend, className="legend"), id="drivers")


def _cases(scene: Scene) -> list[Children]:
    cases = scene.ask(Cases.page, "urgency", False, 0, LISTED)
    shown = [column for column in columns(scene) if column.sort not in ("elapsed_days", "so_far", "waiting_days")]
    head = [html.Th(column.title, className="figure" * column.is_figure) for column in shown]
    rows = [html.Tr([column.cell(case) for column in shown]) for _, case in cases.iterrows()]
    title = "The surest forecasts" if scene.kpi.classes else "The riskiest cases, those that can still be saved first"
    return [card(title, table(head, rows), id="cases"), *(_story(scene, case) for case in cases["case_id"][:TOLD])]


def _story(scene: Scene, case_id: str) -> html.Section:
    kpi, view = scene.kpi, scene.selection.view
    story = Story.of(scene.part, view, case_id)
    forecast = kpi.write(story.case["prediction"])
    colouring = Colouring.of(scene, story)
    return card(
        f"Case {case_id}",
        html.P(sentence(kpi, story)),
        still_timeline(Timeline(story, kpi, scene.part.info.timezone, view, by_time=True)),
        html.P("Hollow marks are what happened later.", className="note")
        if LATER in set(story.events["state"])
        else None,
        *(colouring.explanation() if colouring else []),
        controls=html.Strong(f"{story.label or kpi.title}: {forecast}"),
    )
