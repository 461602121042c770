"""What version 0.1.0 stored opens whole, and gives the results that it gave then. See stored/generate_bank.py."""

import json
import lzma
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from dashboard.frame.context import AppContext
from dashboard.frame.selection import CASE, QUALITY, RESULTS, Selection
from pipeline import api
from pipeline.analysis.cases import Cases
from pipeline.analysis.causes import Causes
from pipeline.analysis.filters import Filters
from pipeline.kpis.base import at_start
from pipeline.kpis.times import Timed
from pipeline.logs.intake import LogFiles
from pipeline.services.alerts.checking import check_rules
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.destinations import Destination
from pipeline.services.refresh import add_events, read_export
from pipeline.services.train import TrainingSettings, resume, start_retraining
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import text_at

STORED = Path(__file__).with_name("stored")


@pytest.fixture(scope="module")
def released():
    return json.loads(lzma.decompress((STORED / "bank.json.xz").read_bytes()))


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(STORED / "bank.tar.xz", tmp_path)
    return tmp_path


@pytest.fixture
def bank(folder):
    return Workspace(folder / "workspace")


def assert_tables(forecasts, influencers, expected):
    for found, name, keys in ((forecasts, "forecasts", []), (influencers, "influencers", ["influencer"])):
        wanted = pd.DataFrame(expected[name])
        found, wanted = (rows[wanted.columns].set_index(["case_id", *keys]).sort_index() for rows in (found, wanted))
        numbers = dict.fromkeys(found.select_dtypes("number"), float)
        pd.testing.assert_frame_equal(found, wanted.astype(numbers), check_dtype=False, rtol=1e-4, atol=1e-6)


def assert_results(bank, run, expected):
    project = bank.project("Bank")
    assert list(run.kpis) == list(expected["kpis"])
    for kpi, tables in expected["kpis"].items():
        view = bank.forecast_set(run, kpi).view()
        assert_tables(view.forecasts(), view.influencers(), tables)
    conditions = {rule.id: Condition(**rule.condition) for rule in bank.alert_store.rules(project)}
    matches = {rule: sorted(one.matches(bank.forecast_set(run, one.kpi))) for rule, one in conditions.items()}
    assert matches == expected["matches"]
    views = {view.name: cases_in(bank, run, view.choices) for view in bank.work_store.views(project)}
    assert views == expected["views"]


def cases_in(bank, run, choices):
    cases = Cases(bank.forecast_set(run, choices["kpi"]), filters=Filters(**choices))
    return sorted(cases.query("SELECT case_id FROM chosen")["case_id"])


def open_alerts(bank):
    alerts = bank.alert_store.alerts(bank.project("Bank"), closed=False)
    return sorted([alert.rule_id, alert.case_id] for alert in alerts)


def test_both_runs_have_their_forecasts_influencers_views_and_matches(bank, released):
    runs = reversed(bank.runs(bank.project("Bank")))
    for run, expected in zip(runs, released["runs"][:2], strict=True):
        assert_results(bank, run, expected)
    assert open_alerts(bank) == released["runs"][1]["alerts"]


def test_marks_rules_destinations_and_waiting_digests_are_kept(bank, released):
    project = bank.project("Bank")
    marks = bank.work_store.marks(project, list(released["marks"]))
    assert {case: [mark.state, mark.note] for case, mark in marks.items()} == released["marks"]
    assert {rule.id: rule.title for rule in bank.alert_store.rules(project)} == released["rules"]
    mail, webhook = (Destination(**bank.outbox.with_secrets(channel)) for channel in bank.outbox.channels(project))
    assert (mail.user, mail.password, webhook.address.split("/")[-1]) == ("bank", "mail-secret", "hook-secret")
    # For each destination, one digest from each rule as it was added, and one from the second run.
    assert len(bank.outbox.deliveries(project)) == 2 * (len(released["rules"]) + 1)


def test_new_events_give_the_results_that_they_gave_then(bank, folder, released):
    project = bank.project("Bank")
    for channel in bank.outbox.channels(project):  # Their servers are long gone.
        bank.outbox.delete_channel(project, channel.id)
    assert "begins with the next run" in text_at(AppContext(bank), path=RESULTS, project="Bank")
    add_events(bank, project, [read_export(bank, project, LogFiles(folder / "export-3.csv"))])
    assert "can still go either way" in text_at(AppContext(bank), path=RESULTS, project="Bank")
    for case, (_, note) in released["marks"].items():
        assert note in text_at(AppContext(bank), path=CASE, project="Bank", case=case, tab="history")
    assert check_rules(bank, project) == []
    assert_results(bank, bank.latest_run(project), released["runs"][2])
    assert open_alerts(bank) == released["runs"][2]["alerts"]


def test_a_saved_model_forecasts_and_explains_the_same(folder, released):
    forecast = api.Model.load(folder / "model").forecast(folder / "export-3.csv")
    assert_tables(forecast.cases, forecast.influencers(), released["model"])


@pytest.mark.parametrize("settings", [None, TrainingSettings(kpis={"late": {}, "total-cost:Cost": {}})])
def test_it_keeps_its_targets_and_warning_levels_when_it_is_retrained(bank, settings):
    plan = start_retraining(bank, bank.project("Bank"), settings)
    cases = plan.log.as_of(plan.training.log.clock).cases
    for kpi in (*plan.kpis.values(), *resume(bank, plan.training).kpis.values()):
        assert getattr(kpi, "warning_level", None) is None and getattr(kpi, "nine_in_ten", None) is None
        if isinstance(kpi, Timed) and not kpi.deadline.targets:
            allowed = kpi.deadline.days_left(at_start(plan.log))
            assert allowed == pytest.approx((cases["end"] - cases["start"]).mean() / pd.Timedelta(days=1))


def test_causes_come_from_the_finished_cases_that_were_kept(bank, folder):
    model = bank.forecast_set(bank.latest_run(bank.projects()[0])).model
    assert set(model.cohort.whole.cases["id"]) <= set(model.past.cases["id"])
    assert "Loan type = Mortgage" in list(Causes.of(model).table()["cause"])
    assert "Loan type = Mortgage" in list(api.Model.load(folder / "model").causes()["cause"])


def test_its_quality_page_promises_nothing_that_was_not_measured(bank):
    app = AppContext(bank)
    for kpi in app.open(Selection()).run.kpis:
        page = text_at(app, path=QUALITY, kpi=kpi)
        assert "checked it only on past cases" in page
        assert not re.search(r"Error to expect|look-up table|\b(None|nan)\b", page)
        assert not (kpi.startswith("occurs") and " ahead." in page)
