"""The controls of the project's SLA, with what it would have made of the past."""

import pandas as pd
from dash import ALL, Dash, Input, Output, State, html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import DRAFT, Field, action, folded, row, select_several, suggesting, tags
from dashboard.frame.messages import worded
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.kpi_card import target_controls
from dashboard.pages.setup.sla_choice import SlaChoice
from dashboard.pages.setup.uploading import drop_zone
from dashboard.ui.components import Children, card, figure_head, notice, table
from dashboard.ui.wording import count_of, write_share
from pipeline.analysis.log_profile import LogProfile
from pipeline.analysis.sla_trial import Past, Trial, days_met_by, decided, waits_for_others
from pipeline.core.errors import InputError
from pipeline.core.units import Unit, write_value
from pipeline.services.jobs import JobStatus
from pipeline.services.jobs.past import recall_past

USUAL_HOURS = ("Mon-Fri 09:00-17:00", "Mon-Fri 08:00-18:00", "Mon-Fri 08:00-17:00; Sat 09:00-13:00", "Mon-Fri")
MAX_SUGGESTED = 8
SHARE = {"sla": "share", "job": ALL}


def sla_card(app: AppContext, field: Field, profile: LogProfile, job: JobStatus) -> html.Section:
    """`job` is the one that has read the log."""
    choice: SlaChoice = field.value
    past = recall_past(app.workspace, job.id)

    def steps(label: str, name: str, unless: str) -> Children:
        return select_several(
            label, field[name], profile.activities, placeholder=unless * (not field[name].value), redraws=True
        )

    zone = f", in {past.log.schema.timezone}" if past else ""
    calendar = row(
        suggesting(
            "Working hours",
            field["working_hours"],
            USUAL_HOURS,
            placeholder="Around the clock",
            description=f"Like Mon-Fri 9-17{zone}",
        ),
        tags("Holidays", field["holidays"], description="Like DE, DE-BY or 2025-12-24; then Enter"),
    )
    more = [
        steps("It starts again at", "reopens_at", "Any step that is usually followed by another stop")
        if choice.stops_at
        else None,
        drop_zone(app, field["holidays_file"], "Drop a file of holidays", "One date on each line"),
    ]
    return card(
        choice.question,
        _better_stop(field, past),
        row(steps("The clock stops at", "stops_at", "The case's end")),
        row(steps("It pauses during", "pauses_during", "No step")),
        _possible_pauses(field, profile),
        calendar,
        *target_controls(field, profile, is_time=True),
        folded("More about the clock", *more, is_open=bool(choice.reopens_at or choice.holidays_file)),
        html.Div(_share(app, choice, past), id=SHARE | {"job": job.id}, className="sla-share stack", role="status"),
        controls=html.Span("When a case is due, for every question about time", className="note"),
        help="With working hours, a day is one working day. A pause moves the due time, but not a date in the log.",
        id="sla",
    )


def register(dash: Dash, app: AppContext) -> None:
    @dash.callback(Output(SHARE, "children"), Input(DRAFT, "data"), State(SHARE, "id"), prevent_initial_call=True)
    def try_out(draft: str, shown: list[dict[str, str]]) -> list[Children]:
        try:
            choice = Draft.parse(draft).sla
            return [_share(app, choice, recall_past(app.workspace, app.job(one["job"]).id)) for one in shown]
        except InputError as error:
            return [html.P(worded(error), className="note") for _ in shown]


def _better_stop(field: Field, past: Past | None) -> Children:
    if not past or not (wait := past.fixed_wait) or field.value.stops_at:
        return None
    return notice(
        f"“{wait.ending}” follows “{wait.after}” after a fixed wait: about {write_value(wait.days, Unit.DAYS)} in "
        f"{wait.share:.0%} of the finished cases. That time would count against every deadline. ",
        action(f"Stop the clock at {wait.after}", "link", **field["stops_at"].becomes([wait.after])),
    )


def _possible_pauses(field: Field, profile: LogProfile) -> Children:
    names = [name for name in waits_for_others(profile.activities) if name not in field.value.stops_at]
    if field.value.pauses_during or not 0 < len(names) <= MAX_SUGGESTED:
        return None
    accept = action(f"Pause during {', '.join(names)}", "link", **field["pauses_during"].becomes(names))
    return html.P(["If waiting for others does not count in your SLA: ", accept], className="note")


def _share(app: AppContext, choice: SlaChoice, past: Past | None) -> list[Children]:
    try:
        sla = choice.sla(app)
        trial = past and past.trial(sla)
    except InputError as error:
        return [html.P(worded(error))]
    if not past or not trial or (known := decided(trial.cases)).empty:
        return [html.P("The share of past cases that would have missed this SLA is not at hand.", className="note")]
    overdue, among = (~known["stopped"]).sum(), f"{count_of(len(known))}{' in a sample' * past.is_sample}"
    answer: list[Children] = [
        html.Strong(f"{write_share(known['missed'].mean())} of past cases would have missed this SLA"),
        f": {known['missed'].sum():,} of {among}",
        f", counting {overdue:,} still running and already late." if overdue else ".",
    ]
    half, most = (_needed(trial, trial.cases, share) for share in (0.5, 0.9))
    note = f"On this clock, half of all cases need {half}, and nine in ten {most}."
    if not sla.has_deadline:
        note = f"With no target set, the deadline is {trial.deadline.text}."
    return [html.P(answer), html.P(note, className="note"), _by_group(trial)]


def _needed(trial: Trial, cases: pd.DataFrame, share: float) -> str:
    days = days_met_by(cases, share)
    return f"up to {trial.deadline.write(days)}" if pd.notna(days) else "longer than the log shows"


def _by_group(trial: Trial) -> Children:
    if trial.cases["group"].isna().all():
        return None

    def line(value: object, cases: pd.DataFrame) -> html.Tr:
        missed = decided(cases)["missed"]
        figures = (f"{len(missed):,}", write_share(missed.mean()), _needed(trial, cases, 0.9))
        name = f"{value:.15g}" if isinstance(value, float) else str(value)
        return html.Tr([html.Td(name), *(html.Td(figure, className="figure wrapped") for figure in figures)])

    column = next(target.column for target in trial.deadline.targets if target.column)
    head = [column, *map(figure_head, ("Past cases", "Missed", "Nine in ten need"))]
    return table(head, [line(*group) for group in trial.cases.groupby("group", observed=True)])
