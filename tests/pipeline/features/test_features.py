from functools import cache

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.core.arrays import DAY, to_instant
from pipeline.core.moments import Moments
from pipeline.features.feature import read_table
from pipeline.features.plan import Encoding, FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import CUT_OFF, OUTCOMES, simulate
from tests.handmade import MONDAY, day, log_of, moment


@cache
def bank():
    """Return an export, its log, and every feature of it."""
    export = simulate(120, seed=2).astype({"Activity": str})
    export["Note"] = np.random.default_rng(0).choice(["fine", "odd", None], len(export))
    log = log_of(export, OUTCOMES)
    plan = FeaturePlan.of(log, define_kpi("total-cost:Cost", log), list(log.attributes))
    return export, log, plan.model_copy(update={"encoding": Encoding(lags=2)}).features()


def features_at(log, clock):
    *_, features = bank()
    moments = Moments.running(log, clock)
    table = pd.concat(read_table(features, moments), axis=1, ignore_index=True)
    return table.astype(object).set_axis(moments.case_ids)


@settings(max_examples=8)
@given(st.integers(0, 2**32))
def test_changing_the_future_changes_no_feature(seed):
    export, log, _ = bank()
    rng = np.random.default_rng(seed)
    rows = export[export["End"].between(CUT_OFF - pd.Timedelta(days=60), CUT_OFF)]
    inside = rows.iloc[rng.integers(len(rows))]
    clock = inside["Start"] + (inside["End"] - inside["Start"]) / 2
    unfinished, unstarted = ~(export["End"] <= clock), export["Start"] > clock
    delay = pd.to_timedelta(rng.integers(1, 500, len(export)), unit="h")
    changed = export.assign(
        End=export["End"].mask(unfinished, export["End"] + delay),
        Cost=export["Cost"].mask(unfinished, 9999.0),
        Note=export["Note"].mask(unfinished, "from the future"),
        Activity=export["Activity"].mask(unstarted & (rng.random(len(export)) < 0.5), "Something new"),
    )
    expected = features_at(log, clock)
    assert Moments.running(log, clock).busy.any()
    pd.testing.assert_frame_equal(features_at(log_of(changed, OUTCOMES), clock), expected)
    pd.testing.assert_frame_equal(features_at(log.as_of(clock), clock), expected)


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 4)), min_size=1, max_size=7), st.integers(0, 10))
def test_a_moment_sees_what_a_plain_scan_sees(spans, now):
    steps = [
        ("Close", 0, 0),
        ("Close", 11, 12),
        *((f"Step {n}", start, start + length) for n, (start, length) in enumerate(spans)),
    ]
    names, starts, ends = map(np.array, zip(*steps, strict=True))
    log = log_of(pd.DataFrame({"Case": "a", "Activity": names, "Start": day(starts), "End": day(ends)}))
    seen = moment(log, "a", now)
    ongoing = [(start, name) for name, start, end in steps if start <= now < end]
    assert seen.completed == [(ends <= now).sum()]
    assert log.events["activity"][seen.current[seen.busy]].tolist() == [name for _, name in sorted(ongoing)[-1:]]
    assert seen.last_seen == [to_instant(MONDAY) + DAY * max(time for time in (*starts, *ends) if time <= now)]


def test_values_are_carried_forward_but_never_back():
    frame = {"Case": "a", "Activity": ["Open", "Check", "Wait", "Close"], "Timestamp": day(np.arange(4))}
    log = log_of(pd.DataFrame(frame | {"Code": [None, "x", None, "y"]}))
    assert Moments.prefixes(log).value("Code").astype(object).fillna("unknown").tolist() == ["unknown", "x", "x", "y"]
