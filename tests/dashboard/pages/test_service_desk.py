"""A desk whose clock stops and pauses: its card, pages and morning list agree with each other and with its export."""

import math
import shutil
from datetime import time

import pandas as pd
import pytest

from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.frame.selection import OVERVIEW, PROJECTS, TODAY
from dashboard.pages.outlook.page import OUTLOOK
from pipeline.analysis.ranking import SHARE_OF_CASES
from pipeline.analysis.triage import SECTIONS
from pipeline.kpis import KpiOptions
from pipeline.services.alerts.morning import Morning, add_morning
from pipeline.services.alerts.sending import add_destination, send_morning_now
from pipeline.services.today import change_workload, day_list
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, forecasts, latest, train_on
from tests.raw_flows import DAY
from tests.service_desk import SLA, tickets, working_hour

pytestmark = pytest.mark.slow

CLOCK, CAPACITY = working_hour(40 * 4 + 8), 3
"""A Tuesday morning."""


def export():
    return tickets(1500, weeks=5)[0].rename(columns={"Category": "Queue"}).query("Timestamp <= @CLOCK")


def steps():
    return export().groupby("Case")["Activity"].last()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("desk"))
    sla = SLA.model_copy(update={"holidays": tuple(str((CLOCK + days * DAY).date()) for days in (9, 11, 21))})
    settings = QUICKLY.model_copy(update={"kpis": {"late": KpiOptions()}, "sla": sla})
    train_on(workspace, export(), settings, as_of=CLOCK.isoformat(), endings={"end_activities": ["Closed"]})
    change_workload(workspace, latest(workspace), capacity=CAPACITY)
    return workspace.folder


@pytest.fixture
def desk(trained, tmp_path):
    return Workspace(shutil.copytree(trained, tmp_path / "workspace"))


def page(desk, path):
    return text_at(AppContext(desk), path=path)


def sent(desk, webhook, **whose):
    project = desk.project("Loans")
    add_destination(desk, project, webhook.destination)
    add_morning(desk, latest(desk), desk.outbox.channels(project)[0].id, Morning(kpi="late", at=time(7), **whose))
    send_morning_now(desk, project, desk.morning_store.of(project)[0].id)
    return webhook.messages[-1][1]


def test_every_page_counts_the_same_open_and_late_cases(desk):
    running, resolved = (~steps().isin(["Resolved", "Closed"])).sum(), (steps() == "Resolved").sum()
    late, card = (forecasts(desk)["due"] < CLOCK).sum(), page(desk, PROJECTS)
    assert f"Running cases | {running} | Open, but clock stopped | {resolved} |" in card
    for text in (card, page(desk, OVERVIEW), page(desk, TODAY)):
        assert f"Another {late} are already late." in text
    assert f"of {running} running cases" in card and f"All open ({running})" in page(desk, TODAY)
    assert f"Of {running} open cases" in page(desk, OUTLOOK) and f"{late} open cases have missed" in page(desk, OUTLOOK)


def test_cases_that_do_not_fit_but_are_due_today_are_counted(desk, webhook):
    cases = forecasts(desk).drop(day_list(desk, latest(desk)).table()["case_id"])
    waiting = cases[(cases["due"] >= CLOCK) & cases["chance_over"].between(0.2, 0.99, "left")]
    is_running = steps()[waiting.index] != "Awaiting user"
    soon = (is_running & (waiting["due"] < CLOCK.normalize() + DAY)).sum()
    assert 0 < soon < len(waiting)
    assert f"{len(waiting)} other cases are next in line, {soon} of them due by midnight." in page(desk, TODAY)
    assert f"{len(waiting)} more at risk ({soon} due by midnight)" in sent(desk, webhook)


def test_an_empty_list_does_not_deny_the_risk_of_cases_that_were_put_aside(desk):
    desk.work_store.snooze(desk.project("Loans"), list(forecasts(desk).index), 1)
    assert "No open case is at risk and can still be saved, unless it is snoozed." in page(desk, TODAY)


def test_a_morning_list_gives_no_due_time_for_a_paused_case(desk, webhook):
    change_workload(desk, latest(desk), capacity=999)
    lines = [line[2:].split(": ", 1) for line in sent(desk, webhook).splitlines() if line.startswith("- ")]
    paused = {case for case, text in lines if not text.startswith("due ")}
    assert paused and paused == {case for case, _ in lines if steps()[case] == "Awaiting user"}


def test_a_morning_list_for_an_unknown_team_does_not_pass_for_a_quiet_day(desk, webhook):
    assert "No running case has this team." in sent(desk, webhook, by="team", name="Printers")


def test_late_cases_do_not_hide_the_reasons_of_the_others(desk):
    in_time = forecasts(desk)["due"] >= CLOCK
    fewest = math.ceil(SHARE_OF_CASES * in_time.sum())
    assert fewest < SHARE_OF_CASES * len(in_time)
    assert f"Hide under {fewest} cases" in page(desk, OVERVIEW)


def test_the_outlook_knows_the_team_as_today_does(desk, tmp_path, capsys):
    command = ["outlook", "Loans", "--workspace", str(desk.folder), "--groups", str(tmp_path / "teams.csv"), "--by"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "team"])
    running = export().groupby("Case").last().query("Activity not in ['Resolved', 'Closed']")
    teams = pd.read_csv(tmp_path / "teams.csv", index_col="group")
    assert teams["open"].to_dict() == running["Queue"].value_counts().to_dict()
    with pytest.raises(SystemExit, match="2"):
        main([*command, "owner"])
    assert "No column is known to hold the owner" in capsys.readouterr().err


def test_the_outlook_warns_of_a_working_day_that_is_a_holiday_soon(desk):
    thursday = CLOCK + 9 * DAY
    assert f"Holidays ahead: Thu {thursday.day} {thursday:%b}. " in page(desk, OUTLOOK)


def test_a_pause_puts_off_neither_a_missed_deadline_nor_a_due_date(tmp_path):
    rows, workspace = export(), Workspace(tmp_path)
    waiting = steps().index[steps() == "Awaiting user"]
    dates = pd.Series([CLOCK + DAY / 4, CLOCK - DAY], waiting[:2])
    settings = QUICKLY.model_copy(update={"kpis": {"late": KpiOptions()}, "sla": SLA.model_copy(update={"due": "Due"})})
    options = {"as_of": CLOCK.isoformat(), "endings": {"end_activities": ["Closed"]}}
    train_on(workspace, rows.assign(Due=rows["Case"].map(dates)), settings, **options)
    cases = day_list(workspace, latest(workspace)).rows(SECTIONS).set_index("case_id").loc[waiting]
    is_late = cases["due"] < CLOCK
    assert is_late[2:].any() and not is_late[2:].all()
    assert cases["is_paused"].to_dict() == (~is_late & ~cases.index.isin(dates.index)).to_dict()


def test_a_late_case_is_not_said_to_have_nothing_that_stands_out(desk):
    reasons = day_list(desk, latest(desk)).rows(("late",))["reason"]
    assert len(reasons) and reasons.str.startswith("Already late, at ").all()
