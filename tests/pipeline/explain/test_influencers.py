from functools import cache

import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.tree import DecisionTreeRegressor

from pipeline.core.moments import Moments
from pipeline.explain.buckets import influencers_in, learn_borders
from pipeline.explain.explanation import Explanation
from pipeline.explain.influencers import Explainer
from pipeline.features import catalogue
from pipeline.features.keys import Style
from pipeline.features.plan import Encoding
from pipeline.logs.simulator import CANCELLED, DECLINED, NO_EFFECT, PLANTED_EFFECTS, simulated_log
from pipeline.models.fitting import fit
from pipeline.models.trees.target_encoding import encode
from pipeline.quality.evaluation import Question

OUTCOME = f"outcome:{CANCELLED},{DECLINED}"
KPIS = ["remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}", "late", "time-until:Create offer", OUTCOME]


@cache
def bank():
    return simulated_log(1500, seed=1)


@cache
def running():
    return Moments.running(bank(), bank().latest_time)


@cache
def explainer_of(spec, lags=0):
    plan = Question(spec).plan(bank())[0].model_copy(update={"encoding": Encoding(lags=lags)})
    fitted = fit(bank(), bank().latest_time, plan, "catboost", "quick", seed=0)
    return Explainer.fit(fitted.forecaster, bank().where(bank().finished))


def explain(explainer, classes=None) -> Explanation:
    return explainer.explain(running(), explainer.forecaster.forecast(running(), classes).classes)


@pytest.mark.parametrize("spec", KPIS)
def test_effects_add_up_to_the_forecast(spec):
    explanation = explain(explainer_of(spec))
    forecasts = explainer_of(spec).forecaster.forecast(running())
    assert explanation.base + explanation.totals == pytest.approx(forecasts.values, abs=1e-6)
    assert np.ptp(forecasts.values) > 0.3


def test_any_class_can_be_explained():
    explainer = explainer_of(OUTCOME)
    for classes in np.arange(3)[:, None].repeat(len(running()), axis=1):
        explanation = explain(explainer, classes)
        chances = explainer.forecaster.forecast(running(), classes).values
        assert explanation.base + explanation.totals == pytest.approx(chances, abs=1e-6)


def test_chances_keep_the_proportions_and_signs_of_shaps_log_odds():
    explainer = explainer_of(f"occurs:{CANCELLED}")
    predictor = explainer.forecaster.predictor
    names = [str(feature.key) for feature in predictor.features]
    table = encode(predictor.features, predictor.stored.codes, running())
    expected = shap.TreeExplainer(predictor.trees).shap_values(table)
    for twin, leader in explainer.buckets.reasons.twins.items():
        if twin in names:
            expected[:, names.index(leader)] += expected[:, names.index(twin)]
            expected[:, names.index(twin)] = 0
    found = explain(explainer).table().pivot(index="moment", columns="feature", values="effect")
    found = found.reindex(columns=names).fillna(0).to_numpy()
    assert found / np.abs(found).sum(axis=1)[:, None] == pytest.approx(expected / np.abs(expected).sum(axis=1)[:, None])


def test_equal_labels_are_summed_across_lags():
    explainer = explainer_of("remaining-time", lags=2)
    explanation = explain(explainer)
    assert not explanation.table().duplicated(["moment", "influencer"]).any()
    assert explanation.base + explanation.totals == pytest.approx(explainer.forecaster.forecast(running()).values)


@pytest.mark.parametrize("planted", PLANTED_EFFECTS, ids=str)
def test_planted_effects_are_top_influencers_with_the_right_sign(planted):
    effects = explain(explainer_of(planted.kpi)).table()
    means = effects.groupby("influencer")["effect"].mean()
    if planted.attribute == "Activity":
        about = effects["influencer"].str.contains(planted.value) & ~effects["influencer"].str.contains("not yet")
    else:
        about = effects["influencer"] == f"{planted.attribute} = {planted.value}"
    assert np.sign(effects[about].groupby("moment")["effect"].sum().mean()) == planted.sign
    assert set(effects["influencer"][about]) & set((planted.sign * means).nlargest(5).index)
    assert 10 * effects["effect"][effects["attribute"] == NO_EFFECT].abs().mean() < effects["effect"][about].abs().max()


@pytest.mark.parametrize("seed", range(8))
def test_splits_are_those_of_scikit_learns_tree(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.integers(0, 5 + seed, 400).astype(float), rng.random(400)
    outcomes = values[:, None] // 2 % 3 + values[:, None] / 2 + rng.normal(size=(400, 1 + seed % 3)) / 10
    limits = {
        "max_leaf_nodes": 4,
        "min_weight_fraction_leaf": 0.05,
        "min_impurity_decrease": 0.01 * outcomes.var(axis=0).mean(),
    }
    tree = DecisionTreeRegressor(**limits).fit(values[:, None], outcomes, weights).tree_
    assert list(learn_borders(Style.NUMBER, values, outcomes, weights)) == sorted(
        np.ceil(tree.threshold[tree.feature >= 0])
    )


def test_buckets_find_the_steps_and_round_them():
    amounts = np.random.default_rng(0).uniform(0, 50_000, 4000).round(2)
    feature = catalogue.attribute("Amount", Style.NUMBER)
    borders = learn_borders(feature.style, amounts, (amounts > 10_040) + 2.0 * (amounts > 19_870), np.ones(4000))
    positions, labels = influencers_in(feature, pd.Series([9_999, 10_000, 20_000, None]), borders)
    assert [labels[at].label() for at in positions] == [
        "Amount < 10,000",
        "Amount: 10,000 to under 20,000",
        "Amount ≥ 20,000",
        "Amount: missing",
    ]


def test_an_activity_that_is_still_to_come_is_one_influencer():
    players = explain(explainer_of("remaining-time")).players
    to_come = players[players["influencer"].str.endswith(": not yet done")]
    assert len(to_come) > 5 and set(to_come["feature"].str.removeprefix("count:")) <= set(bank().events["activity"])


def test_counts_always_tell_done_from_not_done():
    counts = np.random.default_rng(0).integers(0, 5, 1000).astype(float)
    feature = catalogue.count(bank().schema, "Rework")
    positions, labels = influencers_in(
        feature, pd.Series([0, 1, 4]), learn_borders(feature.style, counts, counts >= 2, np.ones(1000))
    )
    assert [labels[at].label() for at in positions] == [
        "Rework: not yet done",
        "Rework: done once",
        "Rework: done 2 or more times",
    ]
