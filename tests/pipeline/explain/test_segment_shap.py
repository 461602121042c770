from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.segments.references import kernel_shap
from benchmarks.segments.simulated import decisive_stretch
from pipeline.core.moments import Moments
from pipeline.explain import segment_shap
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter, Segments, single_events
from pipeline.logs.simulator import simulated_log
from pipeline.models.lstm.network import Settings
from pipeline.models.lstm.training import new_network
from tests.sequence_models import CANCELS, COST, ENDING, KINDS, at_random_times, loans, trained


def explainer_of(spec):
    return SegmentExplainer(trained(spec), Segmenter.learn(loans()))


def assert_equals_kernel_shap(explainer, moments, segments):
    classes = explainer.forecaster.forecast(moments).classes
    effects = explainer.explain(moments, classes, segments).effects["effect"].to_numpy()
    sequences = explainer.forecaster.predictor.stored.encoder.encode(moments)
    for moment, label in enumerate(classes):
        own = segments.moment == moment
        one = sequences[moment : moment + 1]
        reference = kernel_shap(explainer.forecaster, one, segments.sizes[own], label, coalitions=2 ** int(own.sum()))
        # The network works in single precision, which sets a floor for effects near zero.
        assert effects[own] == pytest.approx(reference, rel=1e-4, abs=1e-5 * max(np.abs(reference).max(), 0.1))


@pytest.mark.parametrize("spec", ["remaining-time", CANCELS, ENDING])
@settings(max_examples=8)
@given(seed=st.integers(0, 1000), share=st.floats(0, 0.6))
def test_exact_values_equal_kernel_shap_over_all_coalitions(spec, seed, share):
    moments = at_random_times(loans(), 5, seed)
    opens = np.random.default_rng(seed).random(moments.length.sum()) < share
    assert_equals_kernel_shap(explainer_of(spec), moments, Segments.opening_at(opens, moments.length))


def test_a_deep_network_and_a_wide_tree_equal_kernel_shap():
    explainer = explainer_of(CANCELS)
    lstm = explainer.forecaster.predictor
    deep = replace(lstm, network=new_network(lstm.stored.encoder, Settings(layers=3, hidden=8), 0))
    for weights in deep.network.lstm.parameters():
        weights.data *= 3
    moments = at_random_times(loans(), 3000)
    moments = moments[moments.busy & (moments.length >= 11)][:2]
    explainer = replace(explainer, forecaster=replace(explainer.forecaster, predictor=deep))
    assert_equals_kernel_shap(explainer, moments, single_events(moments, 11))


@pytest.mark.parametrize("spec", KINDS)
def test_effects_add_up_to_the_forecast(spec):
    explainer, moments = explainer_of(spec), at_random_times(loans(1), 100)
    forecasts = explainer.forecaster.forecast(moments)
    for segments in (None, single_events(moments, 6)):
        explanation = explainer.explain(moments, forecasts.classes, segments)
        assert explanation.base + explanation.totals == pytest.approx(forecasts.values)


def test_no_segment_changes_what_is_certain():
    explainer, moments = explainer_of("late"), at_random_times(loans(1), 100)
    certain = explainer.forecaster.kpi.certain(moments)
    effects = explainer.explain(moments, np.zeros(100, dtype=int)).effects
    assert certain.any()
    assert (effects["effect"] == 0).tolist() == certain[effects["moment"]].tolist()


def test_a_segment_is_charged_with_what_it_cost():
    log = loans(1)
    moments = Moments.after(log, log.rows_of("Assess risk")[:60])
    effects = explainer_of(COST).explain(moments, np.zeros(60, dtype=int), single_events(moments)).effects["effect"]
    by_activity = effects.groupby(log.events["activity"].to_numpy()[moments.rows()]).mean()
    assert by_activity["Correct application"] > 150 > by_activity["Request documents"]


def test_sampled_values_repeat_and_lie_within_their_error(monkeypatch):
    explainer, moments = explainer_of("remaining-time"), at_random_times(loans(1), 200)
    moments = moments[moments.length >= 9][:3]

    def explain(seed):
        lstm = explainer.forecaster.predictor
        lstm = replace(lstm, stored=lstm.stored.model_copy(update={"seed": seed}))
        seeded = replace(explainer, forecaster=replace(explainer.forecaster, predictor=lstm))
        return seeded.explain(moments, np.zeros(3, dtype=int), single_events(moments, 9)).table()

    exact = explain(0)
    monkeypatch.setattr(segment_shap, "EXACT_STEPS", 0)
    sampled = [explain(seed) for seed in range(20)]
    assert not exact["error"].any()
    assert sampled[0].equals(explain(0))
    assert sampled[0]["effect"].sum() == pytest.approx(exact["effect"].sum(), rel=1e-4)
    assert 0.8 < np.std([(one["effect"] - exact["effect"]) / one["error"] for one in sampled]) < 1.25


def test_the_planted_stretch_is_the_top_segment():
    found = decisive_stretch(simulated_log(3000), simulated_log(200, 1), "quick", 0)
    assert (found["By chance"] < 0.5).all()
    assert (found["On top, and raising the risk"] >= 0.9).all()
