import io
import json
import re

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
from tests.minute_clock import MinuteClock
from tests.service_desk import HOURS_ALLOWED, SLA, tickets

LATE = {"late": KpiOptions()}
NOW = pd.Timestamp("2024-01-25 12:00", tz="UTC")


@pytest.fixture
def app(tmp_path):
    return AppContext(Workspace(tmp_path))


def saved_again(app, settings):
    draft = Draft.parse(Draft.of(settings, {}).text)
    return TrainingSettings.model_validate_json(draft.settings(app).model_dump_json())


def test_setup_suggests_the_stop_and_counts_who_would_have_missed(app):
    rows, facts = tickets(140, weeks=4)
    rows = rows.assign(Timestamp=rows["Timestamp"].dt.floor("min"))
    draft = Draft(
        files={"log": uploaded(app.workspace, rows).id}, clock="replay", as_of=f"{NOW:%Y-%m-%d}", time_of_day="12:00"
    )
    shown = step(app, "forecasts", draft)
    assert "“Closed” follows “Resolved” after a fixed wait: about 5 d in 100% of the finished cases" in shown
    assert json.dumps(json.dumps(["/sla/stops_at", ["Resolved"]])) in shown and "Pause during Awaiting user" in shown

    shown = step(app, "forecasts", draft.changed(sla=SlaChoice.of(TrainingSettings(kpis=LATE, sla=SLA))))
    ticking, now = MinuteClock(shifts=[(day, 540, 480) for day in range(5)]), int(NOW.timestamp()) // 60
    steps = {"New": "Work", "Active": "Work", "Awaiting user": "Wait", "Resolved": "Resolve", "Closed": "Close"}
    rows = rows[rows["Timestamp"] <= NOW]
    cases = facts.loc[rows["Case"].unique()]
    for case, events in rows.groupby("Case"):
        allowed = 60 * HOURS_ALLOWED[cases.at[case, "Priority"]]
        told = [(int(one.Timestamp.timestamp()) // 60, steps[one.Activity], allowed) for one in events.itertuples()]
        stopped = told[-1][1] in ("Resolve", "Close")
        cases.loc[case, ["missed", "stopped"]] = (
            ticking.read(told, told[-1 - (told[-1][1] == "Close")][0] if stopped else now)[1],
            stopped,
        )
    known = cases[cases["missed"] | cases["stopped"]]
    assert f"{known['missed'].mean():.0%} of past cases would have missed this SLA" in shown
    assert f"{known['missed'].sum()} of {len(known)} cases" in shown
    assert f"counting {(known['stopped'] == 0).sum()} still running" in shown
    assert all(f"{some['missed'].mean():.0%}" in shown for _, some in known.groupby("Priority"))
    needed = map(float, re.search(r"need up to (\d+) working hours, and nine in ten up to (\d+)", shown).groups())
    assert list(needed) == pytest.approx(cases["hours"].quantile([0.5, 0.9]).tolist(), rel=0.1)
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
