from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.segments.references import pelt_cuts
from pipeline.core.moments import Moments
from pipeline.explain.segmentation import UNSEEN_COST, Segmenter, cheapest_segments, single_events
from pipeline.logs.reading import read_log
from tests.sequence_models import at_random_times, loans

# The repeated values make ties common.
step_costs = st.one_of(st.sampled_from([0, 1, 2.5, UNSEEN_COST]), st.floats(0, 5))
penalties = st.sampled_from([0, 0.3, 1, 3])


def cases(shortest, longest):
    return st.lists(st.lists(step_costs, min_size=shortest, max_size=longest), min_size=1, max_size=4)


def cuts_of(costs, penalty, most):
    segments = cheapest_segments(np.concatenate(costs), np.array([len(case) for case in costs]), penalty, most)
    return [segments.first[segments.moment == case][1:].tolist() for case in range(len(costs))]


def total_cost(costs, cuts, penalty):
    return sum(sum(costs[start + 1 : stop]) for start, stop in pairwise([0, *cuts, len(costs)])) + penalty * len(cuts)


def log_of(*traces):
    rows = [
        {"case": f"c{case}", "activity": name, "timestamp": pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)}
        for case, trace in enumerate(traces)
        for day, name in enumerate(trace)
    ]
    return read_log(pd.DataFrame(rows)).log


@given(cases(1, 12), penalties, st.sampled_from([1, 2, 3, 12]))
def test_the_cost_equals_brute_force(costs, penalty, most):
    for case, cuts in zip(costs, cuts_of(costs, penalty, most), strict=True):
        allowed = [
            some
            for count in range(most)
            for some in combinations(range(2, len(case) - 1), count)
            if all(np.diff(some) >= 2)
        ]
        assert tuple(cuts) in allowed
        assert total_cost(case, cuts, penalty) == pytest.approx(min(total_cost(case, one, penalty) for one in allowed))


@given(cases(2, 60), penalties)
def test_the_cost_is_never_above_pelt(costs, penalty):
    for case, cuts in zip(costs, cuts_of(costs, penalty, 60), strict=True):
        assert total_cost(case, cuts, penalty) <= total_cost(case, pelt_cuts(np.array(case), penalty), penalty) + 1e-9


def test_the_limit_gives_what_a_raised_penalty_would():
    costs = [np.random.default_rng(0).exponential(2, 200)]
    raised = (cuts_of(costs, penalty, 100)[0] for penalty in np.arange(1, 10, 0.01))
    assert cuts_of(costs, 1, 12)[0] == next(cuts for cuts in raised if len(cuts) < 12)


@settings(max_examples=15)
@given(st.integers(0, 1000), penalties, st.integers(1, 12))
def test_segments_tile_each_moment(seed, penalty, most):
    moments = at_random_times(loans(), 30, seed)
    segmenter = Segmenter.learn(loans(), penalty).model_copy(update={"most_segments": most})
    for segments in (segmenter.segment(moments), single_events(moments, most)):
        assert segments.counts.max() <= most
        for moment, length in enumerate(moments.length):
            own = segments.table()[segments.moment == moment]
            events = [event for row in own.itertuples() for event in range(row.first_event, row.last_event + 1)]
            assert events == list(range(1, length + 1))
            assert own["segment"].tolist() == list(range(1, len(own) + 1))


def test_steps_cost_their_surprise_and_unseen_ones_a_fixed_amount():
    segmenter, other = Segmenter.learn(log_of("abc", "abc", "abc", "abd")), log_of("abdaxb")
    costs = segmenter.step_costs(Moments.after(other, np.array([5])))
    assert costs == pytest.approx([0, 0, np.log(4), UNSEEN_COST, UNSEEN_COST, UNSEEN_COST])
