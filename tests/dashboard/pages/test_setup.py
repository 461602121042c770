"""The forms without a browser: drafts, the upload route, and what each step shows."""

import io
import json
from urllib.parse import quote

import pandas as pd
import pytest
from plotly.utils import PlotlyJSONEncoder

from dashboard.app import create_app
from dashboard.frame import actions
from dashboard.frame.context import AppContext
from dashboard.frame.fields import Field
from dashboard.frame.selection import DATA, NEW_PROJECT, Selection
from dashboard.pages.data import page as data
from dashboard.pages.setup import new_project, uploading
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.kpi_card import kpi_card
from dashboard.pages.setup.kpi_choice import KINDS, KpiChoice
from pipeline.analysis.log_profile import LogProfile
from pipeline.kpis import KpiOptions, KpiRequest, Rates, define_kpi
from pipeline.logs.endings import EndingOptions, EndingRules, mark_endings
from pipeline.logs.intake import IntakeOptions
from pipeline.logs.reading import ReadOptions, read_log
from pipeline.services.projects import delete_project
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.exports import DAYS, QUICKLY, do_jobs, export_at, running_in, uploaded, whole_export

KPIS = {
    "remaining-time": KpiOptions(target=("10bd", "Loan type=Car:1.5d", "Channel=Broker:3h", "Loan type=Mortgage:2w")),
    "late": KpiOptions(due="Due", target=("8h",)),
    "time-until:Create offer|Assess risk": KpiOptions(target=("average",)),
    "total-cost:Cost": KpiOptions(currency="€", running_total=False, target=("1250000",)),
    "total-cost": KpiOptions(rates=Rates(activities={"Assess risk": 2.5}, roles={"Clerk": 30}, default=20)),
    "occurs:Correct application": KpiOptions(warning_level="12.5%"),
    "occurs:Role=Appraiser|Adviser": KpiOptions(warning_level="best-f1"),
    "outcome:Pay out loan, Cancel application": KpiOptions(),
    "final:Amount": KpiOptions(higher_is_better=True),
    "follows:Create offer->Pay out loan": KpiOptions(),
    "next-activity": KpiOptions(),
}


@pytest.fixture
def app_context(tmp_path):
    return AppContext(Workspace(tmp_path))


def as_text(layout):
    return json.dumps(layout, cls=PlotlyJSONEncoder, ensure_ascii=False)


def step(app_context, name, draft):
    """Return a step as it is shown once its jobs are done."""
    while True:
        shown = as_text(new_project.layout(app_context, Selection(path=NEW_PROJECT, tab=name, draft=draft.text)))
        if not app_context.workspace.job_store.ready():
            return shown
        do_jobs(app_context.workspace)


def test_the_encoding_can_be_named_although_the_start_of_the_file_shows_none(app_context):
    draft = Draft(files={"log": uploaded(app_context.workspace, whole_export()).id})
    assert "Western European" in step(app_context, "columns", draft)


def with_defaults(request):
    return dict(request) | {
        "default_target": request.default_target or "nine-in-ten",
        "warning_level": request.warning_level or "usual",
        "higher_is_better": request.is_good_news,
    }


def test_the_form_holds_every_kind_of_kpi_and_gives_it_back(app_context):
    intake = IntakeOptions(
        reading=ReadOptions(timezone="Europe/Rome", ignore=("Campaign",), start="", started_from="2025-01-02"),
        endings=EndingOptions(end_activities=("Pay out loan",)),
        as_of="2025-05-01",
    )
    settings = TrainingSettings(kpis=KPIS, intake=intake)
    draft = Draft.parse(Draft.of(settings, {}).text)
    assert {choice.kind for choice in draft.kpis.values()} == set(KINDS)
    again = TrainingSettings.model_validate_json(draft.settings(app_context).model_dump_json())
    assert list(again.kpis) == list(KPIS)
    for text, request in again.choices.items():
        given = KpiRequest.of(text, KPIS[text], (), lambda _: ())
        assert with_defaults(request) == with_defaults(given)
    assert again.intake == intake

    outline = LogProfile.of(read_log(whole_export()).log)
    cards = as_text([kpi_card(app_context, Field(draft)["kpis"][number], outline) for number in draft.kpis])
    assert all(f'"value": "{value}"' in cards for value in (1.5, 3, 2.5, 30, "1,250,000", 12.5, "Due", "bd", "€"))


@pytest.mark.parametrize("kind", ["occurs", "outcome", "follows"])
@pytest.mark.parametrize("is_typed", [False, True])
def test_chosen_steps_may_hold_the_signs_that_join_them(kind, is_typed):
    names = {"Create offer": "=a|b, c", "Pay out loan": "<!-- paid -->", "Cancel application": "x=y,z"}
    log = read_log(whole_export().astype({"Activity": str}).replace({"Activity": names})).log
    offer, paid, cancelled = names.values()
    choice = KpiChoice(kind=kind, activities=(paid, offer), followed_by=(cancelled,) * (kind == "follows"))
    kpi = define_kpi(choice.spec, mark_endings(log, EndingRules(all_finished=True))[0], None if is_typed else choice)
    assert getattr(kpi, {"occurs": "values", "outcome": "classes", "follows": "triggers"}[kind])[:2] == (paid, offer)


def test_uploads_keep_their_name_and_are_refused_past_the_limit(tmp_path, monkeypatch):
    workspace, name = Workspace(tmp_path), "../../<b>é</b>.csv"
    client = create_app(workspace).server.test_client()
    answer = client.post(uploading.ROUTE, data=b"a,b\n", headers={"X-File-Name": quote(name)})
    upload = workspace.uploads.get(answer.json["id"])
    assert (upload.name, workspace.uploads.path(upload).read_bytes()) == (name, b"a,b\n")
    assert workspace.uploads.path(upload).resolve().is_relative_to(tmp_path.resolve())

    assert client.post(uploading.ROUTE, data=b"a,b\n").status_code == 400
    monkeypatch.setattr("dashboard.frame.context.MAX_FILE_BYTES", 3)
    assert "over the limit" in client.post(uploading.ROUTE, data=b"a,b\n", headers={"X-File-Name": "a"}).text


def test_a_sheet_is_asked_for_and_a_web_page_is_refused(app_context):
    book = io.BytesIO()
    with pd.ExcelWriter(book) as sheets:
        pd.DataFrame({"Note": range(99), "By": "us"}).to_excel(sheets, sheet_name="Notes", index=False)
        whole_export().head(40).astype(str).to_excel(sheets, sheet_name="Events", index=False)
    draft = Draft(files={"log": app_context.workspace.uploads.add("log.xlsx", io.BytesIO(book.getvalue())).id})
    assert "Which sheet holds the events?" in step(app_context, "columns", draft)
    assert '"understood"' in step(app_context, "columns", draft.changed(reading=ReadOptions(sheet="Events")))

    login = app_context.workspace.uploads.add("log.xes", io.BytesIO(b"<html>Sign in</html>"))
    assert "This is a web page" in step(app_context, "columns", Draft(files={"log": login.id}))


def test_finished_cases_are_counted_for_a_replay_and_for_a_file_of_running_ones(app_context):
    def shows_running(draft, export):
        shown = step(app_context, "finished", draft).split("to learn from")[-1]
        return f'"children": "{len(running_in(export))}", "className": "value"' in shown

    whole = Draft(
        files={"log": uploaded(app_context.workspace, whole_export()).id}, clock="replay", as_of=DAYS[0].isoformat()
    )
    assert shows_running(whole, export_at(DAYS[0]))
    too_early = step(app_context, "finished", whole.changed(as_of="2001-01-01"))
    assert "“Day to replay”" in too_early
    assert "--as-of" not in too_early

    export = export_at(DAYS[1])
    runs = export["Case ID"].isin(running_in(export))
    files = {
        "log": uploaded(app_context.workspace, export[~runs]).id,
        "running": uploaded(app_context.workspace, export[runs]).id,
    }
    assert shows_running(Draft(files=files), export)


def test_skipped_rows_are_shown_without_the_columns_that_were_left_out(app_context):
    export = export_at(DAYS[0]).astype(str)
    export.insert(0, "Customer", "A private name")
    export.loc[export.index[5], ["Start", "End"]] = "9999-12-31 00:00:00+00:00"
    upload = uploaded(app_context.workspace, pd.concat([export, export.head(1)]))
    shown = step(app_context, "finished", Draft(files={"log": upload.id}, reading=ReadOptions(ignore=("Customer",))))
    assert "9999-12-31" in shown
    assert "repeat another" in shown
    assert "A private name" not in shown


def test_a_failed_training_says_why_and_leads_back_to_its_choices(app_context):
    context, upload = actions.create_project(app_context, "Loans"), uploaded(app_context.workspace, export_at(DAYS[0]))
    settings = QUICKLY.model_copy(update={"kpis": {"occurs:Submit application": KpiOptions()}})
    app_context.jobs.train(context.project, upload, settings)
    do_jobs(app_context.workspace)
    shown = as_text(data.layout(app_context, Selection(path=DATA, project="Loans")))
    assert "never varies" in shown
    choices = Draft.of(settings, {"log": upload.id})
    assert context.selection.link_to(NEW_PROJECT, tab="forecasts", draft=choices.text) in shown


def test_deleting_a_project_forgets_what_was_seen_of_its_log(app_context):
    upload = uploaded(app_context.workspace, export_at(DAYS[0]))
    draft = Draft(files={"log": upload.id})
    assert "Mortgage" in step(app_context, "leave-out", draft)
    step(app_context, "finished", draft)
    context = actions.create_project(app_context, "Loans")
    app_context.jobs.train(context.project, upload, QUICKLY)
    delete_project(app_context.workspace, context.project)
    assert app_context.workspace.job_store.find() == []
    assert not any(b"Mortgage" in file.read_bytes() for file in app_context.workspace.folder.glob("cache/*"))
    assert "no longer kept" in step(app_context, "columns", draft)
