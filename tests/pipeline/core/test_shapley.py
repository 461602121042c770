from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.core import shapley


def play(table, coalitions):
    return table[coalitions @ 2 ** np.arange(coalitions.shape[1])][None]


@given(st.integers(1, 6), st.integers(0, 1000))
def test_exact_values_are_the_mean_gain_over_all_orders(players, seed):
    table = np.random.default_rng(seed).normal(size=2**players)
    gains = np.zeros(players)
    orders = np.array(list(permutations(range(players))))
    for order in orders:
        gains[order] += np.diff(table[np.append(0, np.cumsum(2**order))])
    estimator = shapley.exact(players)
    values, errors = estimator.share(play(table, estimator.coalitions))
    assert values[0] == pytest.approx(gains / len(orders))
    assert not errors.any()


@given(st.integers(1, 12), st.integers(1, 9), st.integers(0, 1000))
def test_sampled_values_add_up(players, pairs, seed):
    table, estimator = np.random.default_rng(seed).normal(size=2**players), shapley.sampled(players, pairs, seed)
    assert not estimator.coalitions[0].any() and estimator.coalitions[-1].all()
    assert estimator.share(play(table, estimator.coalitions))[0].sum() == pytest.approx(table[-1] - table[0])


def test_the_stated_error_is_the_real_one():
    table, exact = np.random.default_rng(0).normal(size=2**9), shapley.exact(9)
    truth, _ = exact.share(play(table, exact.coalitions))
    estimators = [shapley.sampled(9, 32, seed) for seed in range(60)]
    values, errors = np.stack([one.share(play(table, one.coalitions)) for one in estimators], axis=1)
    assert 0.85 < np.std((values - truth) / errors) < 1.2
