import io
import json

import pandas as pd
import pytest

from dashboard.frame.context import AppContext
from dashboard.pages.setup.draft import Draft
from dashboard.pages.setup.sla_choice import SlaChoice
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Sla
from pipeline.kpis.sla.working_hours import read_week
from pipeline.services.train import TrainingSettings
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_setup import step
from tests.exports import DAYS, export_at, uploaded
from tests.service_desk import CLOSES_AFTER, SLA, tickets

LATE = {"late": KpiOptions()}
NOW = pd.Timestamp("2024-06-12 12:00", tz="UTC")


@pytest.fixture
def app(tmp_path):
    return AppContext(Workspace(tmp_path))


def saved_again(app, settings):
    draft = Draft.parse(Draft.of(settings, {}).text)
    return TrainingSettings.model_validate_json(draft.settings(app).model_dump_json())


def test_setup_suggests_the_stop_and_counts_who_would_have_missed(app):
    rows, facts = tickets(400)
    draft = Draft(
        files={"log": uploaded(app.workspace, rows).id}, clock="replay", as_of=f"{NOW:%Y-%m-%d}", time_of_day="12:00"
    )
    shown = step(app, "forecasts", draft)
    assert "“Closed” follows “Resolved” after a fixed wait: about 5 d in 100% of the finished cases" in shown
    assert json.dumps(json.dumps(["/sla/stops_at", ["Resolved"]])) in shown and "Pause during Awaiting user" in shown

    shown = step(app, "forecasts", draft.changed(sla=SlaChoice.of(TrainingSettings(kpis=LATE, sla=SLA))))
    latest = rows[rows["Timestamp"] <= NOW].groupby("Case")["Activity"].last()
    stopped = facts.loc[latest.index[latest.isin(["Resolved", "Closed"])]]
    assert (stopped["resolved"] <= NOW).all() and (stopped["resolved"] + CLOSES_AFTER > NOW).any()
    assert f"{stopped['missed'].mean():.0%} of past cases would have missed this SLA" in shown
    assert f"{stopped['missed'].sum()} of the {len(stopped)} cases whose clock has stopped" in shown
    assert f"Of the {len(latest) - len(stopped)} that are running" in shown
    assert f"half of the past cases took up to {stopped['hours'].quantile(0.5, 'higher'):.0f} working hours" in shown
    for _, cases in stopped.groupby("Priority"):
        assert (
            f"{cases['missed'].mean():.0%}" in shown
            and f"{cases['hours'].quantile(0.9, 'higher'):.0f} working" in shown
        )
    assert "fixed wait" not in shown


def test_no_stop_is_suggested_where_people_end_the_cases(app):
    shown = step(app, "forecasts", Draft(files={"log": uploaded(app.workspace, export_at(DAYS[0])).id}))
    assert "of past cases would have missed this SLA" in shown and "fixed wait" not in shown


@pytest.mark.parametrize("target", ["2d", "48h", "1d 4h", "2w", "1mo", "1w 1d", "90min", "3bd", "1.5d"])
@pytest.mark.parametrize("hours", ["24/7", "Mon-Fri 09:00-17:00"])
def test_the_sla_survives_saving(app, target, hours):
    clock = {"stops_at": "Resolved", "reopens_at": "Active", "pauses_during": ["A", "B"], "working_hours": hours}
    sla = Sla(**clock, holidays=["DE-BY", "2024-12-24"], due="Due", target=[target])
    again = saved_again(app, TrainingSettings(kpis=LATE, sla=sla)).sla
    assert (again.clock, again.due) == (sla.clock, "Due")
    assert again.target[0].working_days(read_week(hours)) == pytest.approx(sla.target[0].working_days(read_week(hours)))


def test_a_deadline_that_all_time_kpis_have_becomes_the_slas(app):
    ten, two = KpiOptions(target=("10d",)), KpiOptions(target=("2d",))
    shared = saved_again(app, TrainingSettings(kpis={"late": ten, "remaining-time": ten}))
    assert (shared.sla.target, shared.kpis["late"].target) == (ten.target, ())
    apart = saved_again(app, TrainingSettings(kpis={"late": ten, "time-until:A": two, "remaining-time": KpiOptions()}))
    assert [options.target for options in apart.choices.values()] == [ten.target, two.target, ()]


def test_the_dates_of_a_dropped_file_are_stored(app):
    upload = app.workspace.uploads.add("days.csv", io.BytesIO(b"Day;Name\n24.12.2024;Eve\n31.12.2024;Sylvester\n"))
    assert SlaChoice(holidays=("de",), holidays_file=upload.id).sla(app).holidays == ("DE", "2024-12-24", "2024-12-31")
    with pytest.raises(InputError, match="no holidays for 'XX'"):
        SlaChoice(holidays=("XX",)).sla(app)
