"""Stretches and routes, against each case's timeline and its events."""

from itertools import groupby

import pandas as pd
import pytest

from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.analysis.patterns import Patterns, having
from pipeline.logs.simulator import CANCELLED
from pipeline.results.stretches import JOINT
from tests import sequence_models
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
