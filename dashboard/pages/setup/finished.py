"""The step that settles which cases are finished, and the clock."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field, action, day, leads_to, number, one_of, row, select_several, time_of_day
from dashboard.frame.messages import failure, worded
from dashboard.frame.selection import Selection
from dashboard.pages.panels.log_report import how_cases_end, what_was_read, what_was_skipped, why_finished
from dashboard.pages.setup.draft import Draft, Rules
from dashboard.pages.setup.preview import read_whole
from dashboard.pages.setup.step import Step, instead_of_result
from dashboard.ui.components import Children, card, notice, tile
from dashboard.ui.wording import count_of, write_time
from pipeline.analysis.log_profile import LogProfile
from pipeline.core.errors import InputError
from pipeline.kpis.definition import MIN_FINISHED
from pipeline.logs.report import Report

FEW_RUNNING = 5
ENDINGS = {
    "learned": ("Work it out from the log", "From the steps and the silences after which cases stop."),
    "rules": ("I will say how cases end", ""),
    "all": ("Every case is finished", "The export holds closed cases only."),
}
CLOCKS = {
    "latest": ("The cases that are running now", "As of the latest event in the file."),
    "replay": ("Replay a past day", "Later events are hidden, so you can check the forecasts against what happened."),
}


def finished_step(app: AppContext, selection: Selection, draft: Draft) -> Step:
    way_back = selection.link(tab="leave-out", draft=draft.text)
    # The form is filled from a reading with our guesses, so that it stays while other rules are counted.
    guessed = read_whole(app, draft.changed(endings="learned", clock="latest"))
    if waiting := instead_of_result(guessed, draft, way_back):
        return Step(draft, [waiting], False)
    profile, learned = LogProfile.model_validate(guessed.result["profile"]), guessed.result["endings"]["rules"]
    if draft.endings == "rules" and draft.rules is None:
        draft = draft.changed(rules=Rules.model_validate(learned))
    if draft.clock == "replay" and draft.as_of is None:
        draft = draft.changed(as_of=profile.replay_day)
    try:
        job = read_whole(app, draft)
    except InputError as error:  # The form stays, so that the mistake can be corrected.
        return Step(draft, [html.Div([_form(draft, profile), failure(worded(error))], className="halves")], False)
    waiting = instead_of_result(job, draft, way_back)
    counts = waiting or card("With these choices", *_counts(job.result, draft), id="counts")
    report = Report.model_validate(guessed.result["report"])
    read = card("What was read", what_was_read(report, draft.reading.timezone), what_was_skipped(report))
    body = [html.Div([_form(draft, profile), counts], className="halves"), read]
    return Step(draft, body, not waiting and job.result["finished_cases"] >= MIN_FINISHED)


def too_few_finished(result: dict[str, Any]) -> Children:
    if result["finished_cases"] >= MIN_FINISHED:
        return None
    return failure(
        f"With {count_of(result['finished_cases'], 'finished case')} there is too little to learn from: it takes at "
        f"least {MIN_FINISHED}. Say how cases end, replay a later day, or bring a longer log."
    )


def _form(draft: Draft, profile: LogProfile) -> html.Div:
    fields, recount = Field(draft), action("Count again", **leads_to("finished"))
    rules = fields["rules"]
    own_rules = [
        select_several("Its last step is one of", rules["end_activities"], profile.activities),
        select_several("Or it contains one of", rules["closing_activities"], profile.activities),
        row(
            number(
                "Or it has been silent for",
                rules["silent_days"],
                rightSection="days",
                rightSectionWidth=48,
                placeholder="Never",
            ),
            recount,
        ),
    ]
    endings = [one_of(fields["endings"], ENDINGS, "Finished cases"), *(own_rules if draft.endings == "rules" else ())]
    if "running" in draft.files:
        endings = [html.P("Every case in the log is, and those in the file of running cases are not.")]
    hour = time_of_day("Time of day", fields["time_of_day"], description=f"In {draft.reading.timezone}; else 00:00")
    replay = row(day("Day to replay", fields["as_of"]), hour, recount) if draft.clock == "replay" else None
    why = "Models learn from finished cases, and forecast the running ones."
    cards = [
        card("Which cases are finished?", *endings, help=why),
        card("Which cases should be forecast?", one_of(fields["clock"], CLOCKS, "Clock"), replay),
    ]
    return html.Div(cards, className="stack")


def _counts(result: dict[str, Any], draft: Draft) -> list[Children]:
    clock = write_time(pd.Timestamp(result["clock"]), draft.reading.timezone)
    tiles = [
        tile("Finished", f"{result['finished_cases']:,}", "to learn from", id="finished-count"),
        tile("Running", f"{result['running_cases']:,}", f"on {clock}", id="running-count"),
    ]
    doubt = too_few_finished(result)
    if not doubt and result["running_cases"] < FEW_RUNNING and draft.clock == "latest":
        replay = action("Replay a past day", "link", **Field(draft)["clock"].becomes("replay"))
        doubt = notice(f"{'Hardly any' if result['running_cases'] else 'No'} case is left to forecast. ", replay)
    elif not doubt and result["endings"]["counts"]["weak"]:
        doubt = notice("The log does not show clearly how cases end. Check these counts, or say how they end.")
    rules = how_cases_end(result["endings"]) if draft.endings == "learned" and "running" not in draft.files else []
    reasons = why_finished(result["endings"]) if draft.clock == "latest" else None  # They count the whole file.
    return [html.Div(tiles, className="tiles"), doubt, reasons, *rules]
