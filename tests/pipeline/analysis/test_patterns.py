"""Stretches and routes, against each case's timeline and its events."""

from itertools import groupby

import pandas as pd
import pytest

from pipeline.analysis.case_detail import CaseDetail
from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.analysis.patterns import Patterns, having
from pipeline.analysis.similar import similar_cases
from pipeline.logs.simulator import CANCELLED
from pipeline.results.stretches import JOINT
from tests import sequence_models
from tests.raw_logs import DAY
from tests.workspaces import OUTCOME, part_of


def stretches_by_hand(forecasts, segments):
    log, usual = (
        forecasts.running.log(None).as_of(pd.Timestamp(forecasts.info.clock)),
        forecasts.model.timeline.usual_activities,
    )
    traces = log.events.groupby(log.cases["id"][log.case_of].to_numpy())["activity"].agg(list)

    def name(segment):
        steps = list(dict.fromkeys(traces[segment.case_id][segment.first_event - 1 : segment.last_event]))
        return JOINT.join([step for step in steps if step not in usual][:3] or steps[:2])

    return segments.assign(activities=[name(segment) for segment in segments.itertuples()])


def assert_counted_by_hand(forecasts, segments, effects):
    segments, patterns = stretches_by_hand(forecasts, segments), Patterns.of(Cases(forecasts), effects)
    by_case = segments.groupby(["activities", "case_id"])["effect"].sum()
    assert len(patterns.stretches) > 3
    for one in patterns.stretches.itertuples():
        assert (one.cases, one.effect) == pytest.approx((len(by_case[one.activities]), by_case[one.activities].mean()))
        listed = having(Cases(forecasts), effects, "stretch", one.stretch, "", "")
        assert set(listed.among) == set(by_case[one.activities].index)
    routes = segments.groupby("case_id")["activities"].agg(lambda names: tuple(name for name, _ in groupby(names)))
    status = forecasts.running.forecasts().set_index("case_id")["status"]
    for (verdict, key), steps in patterns.routes.groupby(["verdict", "route"]):
        alike = routes[status == {"flagged": "heading", "clear": "ok", "over": "over"}[verdict]]
        taking = [case for case, route in alike.items() if route == tuple(steps["activities"])]
        assert {*zip(steps["cases"], steps["all_cases"], steps["routes"], strict=True)} == {
            (len(taking), len(alike), alike.nunique())
        }
        assert set(steps["alone"]) == {(alike.value_counts() == 1).sum()}
        assert set(having(Cases(forecasts), effects, "route", key, verdict, "").among) == set(taking)
    return patterns


@pytest.mark.parametrize(
    ("kpi", "planted"),
    [
        ("remaining-time", "Request documents"),
        ("total-cost:Cost", "Request documents"),
        (f"occurs:{CANCELLED}", "Refuse better terms"),
    ],
)
def test_the_planted_stretch_comes_first_and_every_count_is_that_of_its_cases(demo_workspace, kpi, planted):
    forecasts = part_of(demo_workspace, kpi)
    patterns = assert_counted_by_hand(forecasts, forecasts.timelines().query("piece == 'segment'"), "unfolded")
    assert planted in patterns.stretches["activities"].iloc[0]
    assert patterns.stretches["helps"].is_monotonic_increasing


def test_the_lstms_patterns_are_those_of_its_segment_shap(lstm_workspace):
    forecasts = sequence_models.part_of(lstm_workspace)
    patterns = assert_counted_by_hand(forecasts, forecasts.segments(), "ordinary")
    assert "Refuse better terms" in patterns.stretches["activities"].iloc[0]


def test_held_out_cases_are_grouped_by_whether_the_forecast_was_right(demo_workspace):
    cases = Cases(
        part_of(demo_workspace, f"occurs:{CANCELLED}"),
        "completed-end",
        Filters(attribute=("Amount",), value=("20000..",)),
    )
    rows = cases.forecast_set.view(cases.view).cases.read()
    rows = rows[rows[f"a{cases.forecast_set.info.attributes.index('Amount')}"] >= 20_000]
    counts = pd.crosstab(rows["status"] == "heading", rows["actual"] == 1).stack()
    names = {(True, True): "flagged", (False, False): "clear", (True, False): "false alarm", (False, True): "miss"}
    found = Patterns.of(cases, "unfolded").routes.groupby("verdict")["all_cases"].first()
    assert found.to_dict() == {names[pair]: count for pair, count in counts.items() if count}


def test_a_number_is_offered_in_ranges_that_find_their_cases(demo_workspace):
    forecasts = part_of(demo_workspace)
    amounts = forecasts.running.moments().value("Amount")
    assert Cases(forecasts).ranges("Amount", 20_000)["cases"].tolist() == [
        (amounts < 20_000).sum(),
        (amounts >= 20_000).sum(),
    ]
    ranges = Cases(forecasts).ranges("Amount")
    assert (len(ranges), ranges["cases"].sum()) == (4, len(amounts))
    for value, count in ranges.itertuples(index=False):
        assert (
            Cases(forecasts, filters=Filters(attribute=("Amount",), value=(value,))).summary()["cases"].sum() == count
        )


def test_averaging_over_stages_leaves_what_happened_alone(odd_workspace, demo_workspace):
    cancels = part_of(demo_workspace, f"occurs:{CANCELLED}").view("completed")
    log = cancels.log(None)
    rows = cancels.cases.read()
    assert set(rows["actual"]) == {0, 1}
    assert set(rows["case_id"][rows["actual"] == 1]) == set(log.cases["id"][log.case_of[log.rows_of(CANCELLED)]]) & set(
        rows["case_id"]
    )
    rows = part_of(odd_workspace, OUTCOME).view("completed").cases.read()
    assert rows["actual"].tolist() == (rows["label"] == rows["actual_label"]).tolist()


def test_a_held_out_cases_figures_agree_with_the_raw_log(raw):
    forecasts, stage = raw.forecast_set, "completed-halfway"
    cases, events = Cases(forecasts, stage), raw.whole.groupby("case")
    rows = cases.query("FROM cases ORDER BY row")
    for case in rows.head(5).itertuples():
        own = events.get_group(case.case_id)
        now, first, last = own["end"].iloc[case.events - 1], own["start"].min(), own["end"].max()
        pieces = CaseDetail.of(forecasts, stage, case.case_id).timeline(forecasts)
        assert pieces["base"].iloc[0] + pieces["effect"].sum() == pytest.approx((now - first) / DAY + case.prediction)
        assert (pieces["last_event"].max(), case.actual) == pytest.approx((case.events, (last - now) / DAY))
        similar = similar_cases(cases, case.case_id).set_index("case_id")
        took = (events["end"].max() - events["start"].min())[similar.index] / DAY
        assert (similar["age_days"] + similar["actual"]).tolist() == pytest.approx(took.tolist())

    seen = raw.whole[events.cumcount() < raw.whole["case"].map(rows.set_index("case_id")["events"])]
    done = seen.groupby("case")["activity"].agg(set)
    for stretch in Patterns.of(cases, "unfolded").stretches.itertuples():
        listed = having(cases, "unfolded", "stretch", stretch.stretch, "", "").among
        assert len(listed) == stretch.cases
        assert all(set(stretch.activities.split(JOINT)) <= done[case] for case in listed)
