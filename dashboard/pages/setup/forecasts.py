"""The form that chooses what to forecast, for a new project and for one that is retrained."""

import re
from pathlib import PurePosixPath

from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, folded, row, select, select_several, text
from dashboard.frame.selection import Selection
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.finished import too_few_finished
from dashboard.pages.setup.kpi_card import kpi_card
from dashboard.pages.setup.kpi_choice import KINDS, KpiChoice
from dashboard.pages.setup.preview import read_whole
from dashboard.pages.setup.sla_card import sla_card
from dashboard.pages.setup.step import Step, instead_of_result
from dashboard.ui.components import Children, card, icon
from pipeline.analysis.log_profile import LogProfile
from pipeline.kpis.request import TIMED, KindName
from pipeline.services.jobs import JobStatus

EFFORTS = {"quick": "Quick: a first look", "standard": "Standard", "thorough": "Thorough: tries more settings"}
ONCE_ONLY = ("remaining-time", "late", "next-activity")
MODELS = {"both": "Influencers, then timelines", "catboost": "Influencers only (fastest)", "lstm": "Timelines only"}


def forecasts_step(app: AppContext, selection: Selection, draft: Draft) -> Step:
    job = read_whole(app, draft)
    way_back = selection.link(tab="leave-out", draft=draft.text)
    if waiting := instead_of_result(job, draft, way_back) or too_few_finished(job.result):
        return Step(draft, [waiting], False)
    profile = LogProfile.model_validate(job.result["profile"])
    if draft.kpis is None:
        cost = profile.columns.get(_cost_column(profile))
        kinds: list[KindName] = ["remaining-time", "total-cost"] if cost and not cost.per_case else ["remaining-time"]
        draft = draft.changed(kpis={number: _guess(kind, profile) for number, kind in enumerate(kinds)})
    if selection.project:
        return Step(draft, [forecasts_form(app, draft, profile, job)])
    if draft.name is None:
        draft = draft.changed(name=_free_name(app, draft.uploads(app)["log"].name))
    return Step(draft, [forecasts_form(app, draft, profile, job, text("Project name", Field(draft)["name"]))])


def forecasts_form(app: AppContext, draft: Draft, profile: LogProfile, job: JobStatus, *first: Children) -> html.Div:
    """`job` is the one that has read the log."""
    fields, chosen = Field(draft), draft.kpis or {}
    cards: list[Children] = [kpi_card(app, fields["kpis"][number], profile) for number in chosen]
    if any(choice.kind in TIMED for choice in chosen.values()):
        cards.insert(0, sla_card(app, fields["sla"], profile, job))
    place = fields["kpis"][max(chosen, default=-1) + 1]
    offers = [
        html.Button(
            [html.Span([html.Strong(wording.question), html.Span(wording.meaning, className="note")]), icon("plus")],
            className="offer",
            disabled=kind in ONCE_ONLY and any(choice.kind == kind for choice in chosen.values()),
            **place.becomes(_guess(kind, profile).model_dump(mode="json", exclude_defaults=True)),
        )
        for kind, wording in KINDS.items()
    ]
    keep = select_several(
        "Columns to use in any case",
        fields["learning"]["keep"],
        profile.columns,
        description="Columns that seem to give the answer away are left out. Name those that are known in time.",
    )
    training = card(
        "Training",
        row(
            *first,
            select("Effort", fields["learning"]["effort"], EFFORTS, redraws=False),
            select("Explain with", fields["models"], MODELS, redraws=False),
        ),
        folded("Advanced", keep, is_open=bool(draft.learning.keep)),
        help="Influencers are ready first. The model behind the timelines goes on training while you look around.",
    )
    cards = cards or [html.P("Nothing is chosen yet. Add a question from the list.", className="card note")]
    menu = card("Add a question about each case", html.Div(offers))
    return html.Div([html.Div([*cards, training], className="stack"), menu], className="with-side")


def _guess(kind: KindName, profile: LogProfile) -> KpiChoice:
    if kind != "total-cost":
        return KpiChoice(kind=kind, higher_is_better=kind == "follows")
    column = _cost_column(profile)
    return KpiChoice(kind=kind, column=column, source="column" if column else "rates")


def _cost_column(profile: LogProfile) -> str:
    """Return the numbers that are named like a cost, if possible ones that build up within a case."""
    names = sorted(profile.named("number"), key=lambda name: profile.columns[name].per_case)
    return next((name for name in names if re.search(r"(?i)cost(?!.?cent)|kosten(?!stelle)|coût", name)), "")


def _free_name(app: AppContext, file_name: str) -> str:
    stem = PurePosixPath(file_name.removesuffix(".gz").removesuffix(".zip")).stem.replace("_", " ").strip()
    name, number = stem[:150] or "Project", 1
    while app.workspace.find_project(free := name if number == 1 else f"{name} {number}"):
        number += 1
    return free
