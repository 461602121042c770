import numpy as np
import pytest

from pipeline.causes.regression import LeastSquares


@pytest.mark.parametrize("spread_with", [0.2, 5])
def test_an_estimate_is_the_textbook_s_with_the_larger_of_its_two_errors(spread_with):
    random = np.random.default_rng(0)
    control = random.random(500) < 0.5
    x = random.random(500) < 0.1 + 0.2 * control
    y = 3 * x + 2 * control + random.normal(0, np.where(x, spread_with, 1))
    design = np.column_stack([x, control, np.ones(500)])
    coefficients, bread = np.linalg.lstsq(design, y)[0], np.linalg.inv(design.T @ design)
    squares = (y - design @ coefficients) ** 2 * 500 / 497
    classical, white = bread[0, 0] * squares.mean(), (bread @ (design.T * squares) @ design @ bread)[0, 0]
    (estimate,) = LeastSquares([x, control, y]).estimate([2], 0, [1])
    assert (estimate.effect, estimate.error**2) == pytest.approx((coefficients[0], max(classical, white)))
    assert (white > classical) == (spread_with > 1)
    assert estimate.tolerance == pytest.approx(1 - np.corrcoef(x, control)[0, 1] ** 2)


def test_selection_drops_a_proxy_once_what_it_stood_for_has_entered():
    random = np.random.default_rng(0)
    first, second, noise = random.random((3, 2000)) < 0.3
    y = first + 1.0 * second + random.normal(0, 0.5, 2000)
    model = LeastSquares([first | second, first, second, noise, y])
    assert model.correlations[-1, :-1].argmax() == 0
    assert model.select(-1, [0, 1, 2, 3], [], min_t=3.5) == {1: 1, 2: 1}
