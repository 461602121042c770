"""What the Outlook's page, command and operation say, against the export itself."""

import io
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

from dashboard.app import create_app
from dashboard.cli import main
from dashboard.frame.context import AppContext
from dashboard.pages.outlook.page import OUTLOOK
from dashboard.ui.figures.outlook import backlog_chart, flow_chart
from pipeline.analysis.cases import Cases
from pipeline.analysis.outlook import FLOWS, Outlook
from pipeline.kpis import KpiOptions, Sla
from pipeline.logs.simulator import CUT_OFF, DECLINED, OUTCOMES, PAID_OUT, simulate
from pipeline.workspace import Workspace
from tests.dashboard.pages.test_pages import text_at
from tests.exports import QUICKLY, saved, train_on
from tests.raw_flows import DAY, assert_past_is_true, day_counts, open_at
from tests.team import client_of, join
from tests.workspaces import ODD_COLUMN, ODD_VALUE, OUTCOME, SCORE, part_of

pytestmark = pytest.mark.slow

CLOCK, ALLOWED = CUT_OFF - 70 * DAY, 20 * DAY
COST, OCCURS = "total-cost:Cost", "occurs:Request documents"


@cache
def export():
    return simulate(2000, seed=2).astype({"Case ID": str})


@cache
def raw_cases():
    rows, last = export(), export()[export()["Activity"].isin(OUTCOMES)].set_index("Case ID")
    cases = rows.groupby("Case ID").agg(start=("Start", "min"), group=("Channel", "first"), cost=("Cost", "sum"))
    return cases.astype({"group": str}).assign(end=last["End"], outcome=last["Activity"])


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlook")
    kpis = dict.fromkeys(["late", COST, OCCURS, OUTCOME], KpiOptions())
    settings = QUICKLY.model_copy(update={"kpis": kpis, "sla": Sla(target=["20d"])})
    options = {"as_of": CLOCK.isoformat(), "endings": {"end_activities": OUTCOMES}}
    train_on(workspace := Workspace(folder / "workspace"), saved(export(), folder / "log.csv"), settings, **options)
    return workspace


def page(workspace, **selected):
    return text_at(AppContext(workspace), path=OUTLOOK, **selected)


def figures(pattern, text):
    return [float(found.replace(",", "")) for found in re.search(pattern.replace("#", r"([\d,.]*\d)"), text).groups()]


def written(workspace, folder, *options):
    main_options = ["--workspace", str(workspace.folder), "--out", str(folder / "outlook.csv")]
    with pytest.raises(SystemExit, match="0"):
        main(["outlook", "Loans", *main_options, *options])
    return pd.read_csv(folder / "outlook.csv")


@pytest.mark.parametrize("group", [(), ("Broker",)])
def test_the_sentences_are_true_to_the_export_and_agree_with_the_file(workspace, tmp_path, group):
    cases = raw_cases()[raw_cases()["group"].isin(group) | (not group)]
    running, text = open_at(cases, CLOCK), page(workspace, by="Channel", group=group, capacity_change=10)
    table = written(workspace, tmp_path, "--days", "28", "--capacity-change", "10", *["--by", "Channel"] * len(group))
    table = table[table["group"].isin(["all", *group])].set_index("day")
    week, real = table.loc[7], (running & (cases["end"] <= CLOCK + 7 * DAY)).sum()

    said = figures(r"Of # open cases[^,]*, about # should finish within a week \(# to #\)", text)
    assert said == pytest.approx([running.sum(), *week[["cleared", "cleared_low", "cleared_high"]]], abs=0.5)
    assert said[1] == pytest.approx(real, abs=3 * np.sqrt(real))
    said = figures(r"About # should arrive.*? at # \(# to #\)", text)
    assert said == pytest.approx(list(week[["arrivals", "backlog", "backlog_low", "backlog_high"]]), abs=0.5)
    late = (running & (cases["start"] + ALLOWED < CLOCK)).sum()
    assert figures("About # should miss.*?# open cases have", text) == pytest.approx([week["breaches"], late], abs=0.5)
    pace = cases["end"].between(CLOCK - 28 * DAY, CLOCK).sum() / 4
    said = figures("# open, clears # a week, # weeks of backlog", text)
    assert said[:2] == pytest.approx([running.sum(), pace], abs=0.5)
    assert said[2] == pytest.approx(running.sum() / pace, abs=0.05)
    said = figures("10% more capacity, the backlog would be # in 4 weeks, not #", text)
    assert said == pytest.approx(list(table.loc[28, ["backlog_if", "backlog"]]), abs=0.5)
    assert "capacity alone limits completions" in text


def test_the_tables_have_each_day_and_each_group(workspace, tmp_path):
    cases, text = raw_cases(), page(workspace, by="Channel")
    day = written(workspace, tmp_path).set_index("day").loc[3]
    until = CLOCK + 3 * DAY
    row = figures(rf" {until.day} {until:%b %H:%M} \| # \| # to # \| # \| # \| # \| # to #", text)
    names = ["cleared", "cleared_low", "cleared_high", "arrivals", "breaches", "backlog", "backlog_low", "backlog_high"]
    assert row == pytest.approx(list(day[names]), abs=0.5)
    weekly = sum(day_counts(cases, CLOCK, -ago, ALLOWED) for ago in range(28)) / 4
    for name, running in open_at(cases, CLOCK).groupby(cases["group"]).sum().items():
        row = figures(rf"{name} \| (?:growing \| |shrinking \| )?# \| # \| #", text)
        assert row == pytest.approx([running, *weekly.loc[name, ["arrivals", "completions"]]], abs=0.5)


def test_groups_that_hand_most_cases_on_are_given_no_pace(workspace):
    assert "Backlog lasts" in page(workspace, by="Channel")
    text = page(workspace, by="Role")
    assert "Backlog lasts" not in text and "Backlog in 4 weeks" not in text and "no Role has a pace" in text


def test_the_charts_draw_the_raw_counts_and_go_on_from_them(workspace):
    found = Outlook.of(Cases(part_of(workspace)))
    times, cases = found.instants(np.arange(-55, 57)), raw_cases().assign(group="all")
    real = pd.concat(day_counts(cases, CLOCK, day, ALLOWED) for day in range(-55, 1))
    bars, (past, _, ahead) = (
        flow_chart(found.whole, 0, times, FLOWS).data,
        backlog_chart(found.whole, 0, times, None).data,
    )
    assert [list(bar.y) for bar in bars[::2]] == [list(real[flow]) for flow in FLOWS]
    assert list(past.y) == list(real["backlog"])
    assert past.x[-1] == bars[0].x[-1] == ahead.x[0] == f"{CLOCK:%Y-%m-%d %H:%M}"
    assert np.diff(ahead.y) == pytest.approx(np.subtract(bars[1].y, bars[3].y), abs=1)


def test_expected_totals_are_near_what_the_open_cases_came_to(workspace):
    cases, rows = raw_cases()[open_at(raw_cases(), CLOCK)], export()
    rows = rows[rows["Case ID"].isin(cases.index)]
    total, so_far = figures(r"add up to about \D?# by their end, of which \D?# so far", page(workspace, kpi=COST))
    assert so_far == pytest.approx(rows.loc[rows["End"] <= CLOCK, "Cost"].sum(), rel=0.005)
    medians = part_of(workspace, COST).view().forecasts()["prediction"].sum()
    assert medians < total == pytest.approx(cases["cost"].sum(), rel=0.1)

    (yeses,) = figures("in about # of the open cases", page(workspace, kpi=OCCURS))
    assert yeses == pytest.approx(part_of(workspace, OCCURS).view().forecasts()["prediction"].sum(), abs=0.5)
    text = page(workspace, kpi=OUTCOME)
    for outcome in (PAID_OUT, DECLINED):
        real = (cases["outcome"] == outcome).sum()
        assert figures(f"# “{outcome}”", text) == pytest.approx([real], abs=3 * np.sqrt(real))
    assert "deadline" not in text


def test_all_doors_give_the_same_table(workspace, tmp_path):
    table = written(workspace, tmp_path, "--by", "Channel", "--days", "56", "--past", str(tmp_path / "past.csv"))
    assert_past_is_true(pd.read_csv(tmp_path / "past.csv"), raw_cases(), CLOCK, ALLOWED)
    download = create_app(workspace).server.test_client().get("/export/outlook.csv?project=Loans&by=Channel")
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(download.data)), table)
    join(workspace, "robot", "viewer")
    client = client_of(create_app(workspace), workspace, "robot")
    answer = client.get("/api/v1/projects/Loans/outlook?by=Channel&days=56").json
    same = pd.DataFrame(answer["items"])[list(table)]
    pd.testing.assert_frame_equal(same.drop(columns="until"), table.drop(columns="until"), check_dtype=False)
    assert_past_is_true(pd.DataFrame(answer["past"]), raw_cases(), CLOCK, ALLOWED)
    assert client.get("/api/v1/projects/Loans/outlook?by=Nothing").status_code == 400


@pytest.mark.parametrize("kpi", ["remaining-time", OUTCOME, SCORE])
def test_awkward_names_and_numbers_make_groups(odd_workspace, kpi):
    assert f"in {ODD_VALUE}," in page(odd_workspace, kpi=kpi, by=ODD_COLUMN, group=(ODD_VALUE,))
    assert "(others)" in page(odd_workspace, kpi=kpi, by="Amount", more=True)
    assert "not among the groups" in page(odd_workspace, kpi=kpi, by=ODD_COLUMN, group=("Gone",))


@pytest.mark.parametrize("days_later", [0, 400])
def test_a_log_without_running_or_recent_cases_says_so(tmp_path, days_later):
    workspace, options = Workspace(tmp_path / "workspace"), {"as_of": (CUT_OFF + days_later * DAY).isoformat()}
    train_on(workspace, saved(export().head(1500), tmp_path / "log.csv"), endings={"all_finished": True}, **options)
    text = page(workspace, by="Channel")
    assert "No case is open." in text
    assert "pace of only" not in text
    assert "of backlog" not in text and "Holding it at 0" not in text and "About 0 should miss" not in text
    assert "nan" not in text.lower().split()
    assert written(workspace, tmp_path, "--by", "Channel")[["cleared", "backlog"]].notna().all(axis=None)
