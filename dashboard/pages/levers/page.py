"""What each lever does and whom it helps, and the way to name one."""

from dash import html

from dashboard.frame.context import AppContext, PageContext
from dashboard.frame.forms import handling
from dashboard.frame.messages import failure, worded
from dashboard.frame.page import Page
from dashboard.frame.selection import LEVERS, TODAY, Selection
from dashboard.pages.levers import naming
from dashboard.pages.levers.effects import effect_card
from dashboard.pages.panels.job_progress import job_progress
from dashboard.ui.components import Children, opening
from pipeline.analysis.advice import advice_sentence
from pipeline.levers.words import findings


def layout(app: AppContext, selection: Selection) -> Children:
    context = app.open(selection)
    effects = context.forecast_set.model.levers
    return [
        html.Header(html.H1("Levers"), className="heading"),
        _answer(context),
        _training(context),
        *(effect_card(context, effect, *naming.controls(context, effect.lever)) for effect in effects),
        naming.card_for_more(context),
    ]


def _answer(context: PageContext) -> html.Div:
    forecasts = context.forecast_set
    if not (effects := forecasts.model.levers):
        return opening(
            "This project has no lever yet, so it gives no advice.",
            "A lever is something that your team controls: a step to take or not, a choice of steps, or a value that "
            "is set at a step. Casecast estimates what it changes and for whom, from past cases that went both ways.",
        )
    # The first sentence goes to the finding that the evidence supports best.
    found = [
        (p_value, sentence)
        for effect in effects
        for p_value, sentence in zip(
            [one.p_value for one in effect.comparisons] or [1],
            findings(effect, context.kpi, context.names),
            strict=True,
        )
    ]
    onward = [" ", html.A("See today's list", href=context.selection.link_to(TODAY))] * bool(len(forecasts.advice))
    return opening(min(found)[1], [advice_sentence(forecasts), *onward])


def _training(context: PageContext) -> Children:
    jobs = [job for job in context.app.jobs.of(context.project) if job.kind == "retrain"]
    if active := [job_progress(job, can_cancel=context.may("editor")) for job in reversed(jobs) if job.is_active]:
        note = html.P("The effects below are the earlier ones, until the training is done.", className="note")
        return html.Section([*active, note], className="card", id="active-jobs")
    if jobs and jobs[0].failure and jobs[0].submitted_at > context.run.training.created_at:
        return failure(f"The training failed, so the levers stay as they were. {worded(jobs[0].failure)}")
    return None


PAGE = Page(LEVERS, "Levers", layout, handling(naming.FORMS), scope="kpi", shows_forecasts=False, icon="levers")
