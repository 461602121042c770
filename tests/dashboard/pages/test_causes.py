"""Every figure of the Causes page against the raw log, and every link to the cases behind it."""

import io
import re
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from dash import dcc, html

from dashboard.app import create_app
from dashboard.frame.context import AppContext
from dashboard.frame.selection import CAUSES, FINISHED, OVERVIEW, PROCESS, REPORT, Selection
from dashboard.frame.shell import draw
from dashboard.pages import PAGES
from dashboard.ui.averages import days_change, mean_days
from dashboard.ui.wording import write_share
from pipeline.analysis.causes import Causes
from pipeline.causes.comparison import trend
from pipeline.logs.simulator import DECLINED, simulate
from pipeline.workspace import Workspace
from tests.exports import train_on
from tests.raw_logs import DAY
from tests.workspaces import ODD_ACTIVITY, ODD_COLUMN, ODD_VALUE, OUTCOME

TABS = ("steps", "rework", "variants", "trend", "compare")


def page_at(workspace, address=None, **selected):
    address = address or Selection(path=CAUSES).link(**selected)
    return html.Div(draw(AppContext(workspace), PAGES, address)[2])


def parts(node, kind):
    return [part for part in node._traverse() if isinstance(part, kind)]


def text(node):
    if isinstance(node, list | tuple):
        return "".join(map(text, node))
    return node if isinstance(node, str) else text(getattr(node, "children", None) or "")


def rows(node):
    return [[text(cell) for cell in parts(row, html.Td)] for row in parts(node, html.Tr) if parts(row, html.Td)]


def tab(raw, name, **selected):
    return page_at(raw.workspace, kpi="remaining-time", tab=name, **selected)["breakdown"]


def exported(workspace, link):
    """Return the cases that a link leads to, by way of that page's download."""
    answer = create_app(workspace).server.test_client().get(f"/export/finished.csv?{urlsplit(link.href).query}")
    return pd.read_csv(io.BytesIO(answer.data), dtype={"case_id": str}, encoding="utf-8-sig")


def spent(raw):
    """Walk through each case in the order of its starts."""
    found = []
    for _, events in raw.events.sort_values(["case", "start"], kind="stable").groupby("case"):
        clock, seen = events["start"].iloc[0], set()
        for case, activity, start, end in events[["case", "activity", "start", "end"]].to_numpy():
            waiting, working = max(0, (start - clock) / DAY), max(0, (end - max(start, clock)) / DAY)
            found.append((case, activity, waiting, working, waiting + working, activity in seen))
            clock = max(clock, end)
            seen.add(activity)
    return pd.DataFrame(found, columns=["case", "activity", "waiting", "working", "days", "again"])


def cases_with(raw, cause):
    """Tell from a cause's words alone which cases have it."""
    if step := re.fullmatch("(.+) (happens|is repeated)", cause):
        return raw.cases["route"].map(lambda route: route.count(step[1]) > (step[2] != "happens"))
    column, sign, value = re.fullmatch("(.+) ([=<≥]) (.+)", cause).groups()
    first = raw.events.groupby("case")[column].first()
    return first == value if sign == "=" else (first < float(value.replace(",", ""))) == (sign == "<")


def test_the_causes_count_and_average_their_cases(raw):
    page, cases = page_at(raw.workspace, kpi="remaining-time", more=True), raw.cases
    assert f"takes {mean_days(cases['days'].mean())}." in text(page["opening"])
    assert f"the {len(cases):,} finished cases" in text(page["opening"])
    lines, table = parts(page["causes"], html.Li), Causes.of(raw.forecast_set.model).table().set_index("cause")
    assert len(lines) == len(table) >= 2 and table["saving"].is_monotonic_decreasing
    for line in lines:
        name = text(parts(line, html.B)[0])
        has_it = cases_with(raw, name)
        means, cause = cases["days"].groupby(has_it).mean(), table.loc[name]
        assert list(cause[["cases", "with", "without"]]) == pytest.approx([has_it.sum(), means[True], means[False]])
        assert cause["saving"] == pytest.approx(cause["effect"] * has_it.mean())
        assert f"{has_it.sum():,} cases ({write_share(has_it.mean())})" in text(line)
        assert f"{mean_days(means[True])} against {mean_days(means[False])}" in text(line)
        assert f"{days_change(cause['low'])} to {days_change(cause['high'])}" in text(line)
    assert set(exported(raw.workspace, parts(line, html.A)[0])["case_id"]) == set(cases.index[has_it])


def test_the_trend_of_a_cause(raw):
    cause, cases = Causes.of(raw.forecast_set.model).table().iloc[0], raw.cases
    shown = page_at(raw.workspace, kpi="remaining-time", cause=cause["key"])["causes"]
    shares, with_it, without_it = parts(shown, dcc.Graph)[0].figure.data
    causes, has_it = Causes.of(raw.forecast_set.model), cases_with(raw, cause["cause"])
    period = cases["start"].dt.tz_localize(None).dt.to_period(trend(causes.cohort, causes.values).index.freq)
    drawn = set()
    for line, among in ((with_it, has_it), (without_it, ~has_it)):
        means = cases["days"][among].groupby(period).agg(["size", "mean"]).query("size >= 5")["mean"]
        assert len(means) >= 3 and list(line.y) == pytest.approx(list(means))
        drawn |= set(means.index)
    assert list(shares.y) == pytest.approx(list(has_it.groupby(period).mean()[sorted(drawn)]))


def test_where_the_time_goes_and_the_rework(raw):
    events, cases = spent(raw), raw.cases
    assert events["days"].sum() == pytest.approx(cases["days"].sum())
    steps = events.groupby("activity")[["waiting", "working", "days"]].sum() / len(cases)
    counts, mean = events.groupby("activity")["case"].nunique(), cases["days"].mean()
    expected = [
        [name, f"{counts[name]:,}", mean_days(waiting), mean_days(working), write_share(days / mean), ""]
        for name, waiting, working, days in steps.nlargest(10, "days").itertuples()
    ]
    assert rows(tab(raw, "steps")) == expected
    worst = f"{write_share(steps['waiting'].max() / cases['days'].mean())} of all time is spent waiting before"
    assert f"{worst} {steps['waiting'].idxmax()}" in text(page_at(raw.workspace, kpi="remaining-time")["opening"])

    shown, repeats = tab(raw, "rework", all_rows=True), events[events["again"]]
    assert {row[0] for row in rows(shown)} == set(repeats["activity"])
    assert text(shown.children[1]).startswith(write_share(repeats["case"].nunique() / len(cases)))
    for name, *figures in rows(shown):
        times, own = (
            cases["route"].map(lambda route, name=name: route.count(name)),
            repeats[repeats["activity"] == name],
        )
        days = (own["days"].sum() / len(cases), cases["days"][times > 1].mean(), cases["days"][times == 1].mean())
        assert figures[:5] == [f"{(times > 1).sum():,}", f"{len(own):,}", *map(mean_days, days)]


def test_where_the_money_goes(raw_demo):
    costs = raw_demo.events.groupby("activity")["Cost"].sum().nlargest(10) / len(raw_demo.cases)
    shown = rows(page_at(raw_demo.workspace, kpi="total-cost:Cost")["breakdown"])
    assert [row[0] for row in shown] == list(costs.index)
    assert [float(row[2].lstrip("€")) for row in shown] == pytest.approx(list(costs), rel=0.005)


def test_the_variants_and_the_trend(raw):
    cases, shown = raw.cases, tab(raw, "variants")
    by_route = cases.groupby("route")["days"].agg(["size", "mean"]).nlargest(3, "size")
    expected = [
        [f"{size:,}", write_share(size / len(cases)), mean_days(mean)] for _, size, mean in by_route.itertuples()
    ]
    assert [row[1:4] for row in rows(shown)[:3]] == expected and rows(shown)[0][0] == " → ".join(by_route.index[0])
    assert f"take {cases['route'].nunique():,} routes" in text(shown)
    second = exported(raw.workspace, parts(parts(shown, html.Tbody)[0], html.A)[1])
    assert set(cases["route"][second["case_id"]]) == {by_route.index[1]} and second["value"].is_monotonic_decreasing

    causes = Causes.of(raw.forecast_set.model)
    found = trend(causes.cohort, causes.values)
    by_period = cases["days"].groupby(cases["start"].dt.tz_localize(None).dt.to_period(found.index.freq))
    assert len(found) >= 6 and found["cases"].to_dict() == by_period.size().to_dict()
    assert list(found["margin"]) == pytest.approx(list(1.96 * by_period.std() / np.sqrt(by_period.size())), nan_ok=True)
    (chart,) = [part for part in tab(raw, "trend")._traverse() if hasattr(part, "figure")]
    assert list(chart.figure.data[0].y) == pytest.approx(list(by_period.mean()[by_period.size() >= 5]))


@pytest.mark.parametrize("by", ["", "Resource"])
def test_two_periods_or_groups_differ_by_the_sum_of_their_steps(raw, by):
    shown, cases = tab(raw, "compare", by=by), raw.cases
    links = [link for link in parts(shown, html.A) if FINISHED in link.href]
    first, second = (cases.loc[exported(raw.workspace, link)["case_id"]] for link in links)
    assert sorted([*first.index, *second.index]) == sorted(cases.index)
    if by:
        person = re.search(r"Handled by (.+?) \(", text(shown))[1]
        assert set(first.index) == set(raw.events["case"][raw.events[by] == person])
    else:
        assert first["start"].min() > second["start"].max() and 0.35 < len(first) / len(cases) < 0.65
    means = first["days"].mean(), second["days"].mean()
    margin = 1.96 * np.sqrt(first["days"].var() / len(first) + second["days"].var() / len(second))
    assert [text(part) for part in parts(shown, html.Strong)] == [
        *map(mean_days, means),
        days_change(means[0] - means[1]),
    ]
    assert f"{days_change(means[0] - means[1] - margin)} to {days_change(means[0] - means[1] + margin)}" in text(shown)
    by_step = spent(raw).pivot_table("days", "case", "activity", "sum", fill_value=0)
    differences = by_step.loc[first.index].mean() - by_step.loc[second.index].mean()
    largest = differences.abs().idxmax()
    assert rows(shown)[0][::3] == [largest, days_change(differences[largest])]

    effects = Causes.of(raw.forecast_set.model).table().set_index("cause")["effect"]
    mix = rows(parts(shown, html.Table)[1])
    assert mix
    for name, *figures in mix:
        one, other = (cases_with(raw, name)[side.index].mean() for side in (first, second))
        assert figures == [write_share(one), write_share(other), days_change(effects[name] * (one - other))]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["demo_workspace", "odd_workspace"])
def test_every_kpi_reads_well_in_every_tab_and_on_the_map(request, name):
    workspace = request.getfixturevalue(name)
    for kpi in AppContext(workspace).open(Selection()).run.kpis:
        key = Causes.of(AppContext(workspace).open(Selection(kpi=kpi)).forecast_set.model).table()["key"].max()
        pages = [page_at(workspace, kpi=kpi, tab=one, cause=key) for one in TABS]
        pages += [page_at(workspace, kpi=kpi, path=PROCESS, measure=one) for one in ("frequency", "time", "risk")]
        listing = page_at(workspace, kpi=kpi, path=FINISHED)
        pages.append(page_at(workspace, parts(parts(listing, html.Tbody)[0], html.A)[0].href))
        for page in pages:
            assert not re.findall(r"\b(nan|NaT|None(?! of)|inf)\b|\d\.\d{7}|Nothing to show", text(page))
        assert "Waiting before it" in text(pages[-1])


def test_names_stay_as_typed_and_each_class_can_be_chosen(odd_workspace):
    page = page_at(odd_workspace, all_rows=True)
    assert f"{ODD_COLUMN} = {ODD_VALUE}" in text(page["causes"])
    (link,) = [link for link in parts(page["breakdown"], html.A) if text(link) == ODD_ACTIVITY]
    assert f"{ODD_ACTIVITY} happens" in text(page_at(odd_workspace, link.href))
    assert "Credit score <" in text(parts(page_at(odd_workspace, kpi=OUTCOME, outcome=DECLINED)["causes"], html.Li)[0])


@pytest.mark.parametrize(
    "stale",
    [
        {"listing": "cause", "named": "gone"},
        {"listing": "variant", "named": "gone"},
        {"listing": "period", "named": "1999"},
        {"listing": "first", "by": "gone"},
        {"listing": "first", "by": "Channel", "first": "gone"},
    ],
)
def test_a_stale_link_says_so(demo_workspace, stale):
    assert "before the latest training" in text(page_at(demo_workspace, path=FINISHED, **stale))
    assert "The largest cause" in text(page_at(demo_workspace, tab="compare", **stale))


def test_the_report_opens_with_three_findings(raw):
    report = create_app(raw.workspace).server.test_client().get(f"{REPORT}?kpi=remaining-time").text
    findings = re.findall("<li>(.*?)</li>", re.search('</header><section[^>]*id="findings".*?</ol>', report)[0])
    first = Causes.of(raw.forecast_set.model).table().iloc[0]
    assert len(findings) == 3 and findings[0].startswith(f"{first['cause']} in {first['cases']:,} cases")
    assert "of all time is spent waiting before" in findings[2]


@pytest.mark.slow
def test_a_project_without_running_cases_opens_on_causes(demo_workspace, tmp_path):
    def opens_at(workspace):
        return urlsplit(parts(parts(page_at(workspace, "/"), html.H2)[0], html.A)[0].href).path

    finished = Workspace(tmp_path)
    train_on(finished, simulate(200, running_share=0))
    assert (opens_at(demo_workspace), opens_at(finished)) == (OVERVIEW, CAUSES)
