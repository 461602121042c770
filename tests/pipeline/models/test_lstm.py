from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from pipeline.core import shapley
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.features.channels import UNKNOWN
from pipeline.features.sequences import SequenceEncoder
from pipeline.kpis import Quantity
from pipeline.logs.simulator import DECISIVE_STRETCH, NO_EFFECT
from pipeline.models.lstm import LstmPredictor, attribution
from pipeline.models.lstm.adamw import WEIGHT_DECAY, AdamW
from pipeline.models.lstm.network import Settings
from pipeline.models.lstm.predictor import BUDGETS, PATIENT, Budget
from pipeline.models.predictor import one_vs_rest_logit
from pipeline.targets.examples import Examples
from tests.sequence_models import CANCELS, COST, ENDING, KINDS, at_random_times, dataset, loans, trained


@pytest.fixture
def brief(monkeypatch):
    """Makes quick trainings a third as long."""
    monkeypatch.setitem(BUDGETS, "quick", BUDGETS["quick"]._replace(training=70_000))


@pytest.mark.parametrize("spec", KINDS)
def test_it_beats_a_constant_on_other_cases(spec):
    forecaster, moments = trained(spec), at_random_times(loans(1), 2000)
    kpi = forecaster.kpi
    moments = moments[~kpi.certain(moments)]
    forecasts, truth = forecaster.forecast(moments), kpi.truth(moments)
    if kpi.classes:
        errors = forecasts.classes != truth, np.bincount(truth.astype(int)).argmax() != truth
    else:
        errors = (
            np.abs(forecasts.values - truth),
            np.abs((np.median if isinstance(kpi, Quantity) else np.mean)(truth) - truth),
        )
    assert errors[0].mean() < 0.85 * errors[1].mean()


def test_it_learns_the_weighted_median_whatever_the_tail(brief):
    examples, plan = dataset("remaining-time", [])
    draws = np.random.default_rng(0).choice([1, 5, 1e9], len(examples), p=[0.65, 0.25, 0.1])
    lstm = LstmPredictor.fit(Examples(examples.moments, draws, np.where(draws == 5, 10.0, 1)), plan, "quick", 0)
    assert np.median(lstm.predict(examples.moments)) == pytest.approx(5, abs=0.5)


def test_it_learns_soft_targets(brief):
    examples, plan = dataset(CANCELS, [])
    chances = np.where(examples.moments.length > 4, 0.7, 0.2)
    scores = LstmPredictor.fit(replace(examples, targets=chances), plan, "quick", 0).predict(examples.moments)
    assert np.abs(1 / (1 + np.exp(-scores[:, 0])) - chances).mean() < 0.06


def test_a_seed_repeats_and_a_saved_model_is_the_same(tmp_path):
    moments, lstm = at_random_times(loans(1), 50), trained(CANCELS).predictor
    again = LstmPredictor.fit(*dataset(CANCELS), "quick", 0)
    again.save_weights(tmp_path / "weights")
    assert (
        LstmPredictor.restore(again.stored.model_dump_json(), tmp_path / "weights").predict(moments).tolist()
        == lstm.predict(moments).tolist()
    )


def test_a_moment_is_scored_alone_as_among_others_and_without_its_future():
    lstm, moments = trained(COST).predictor, at_random_times(loans(1), 400)
    scores = lstm.predict(moments)
    kinds = (moments.completed == 0, moments.busy & (moments.completed > 0), ~moments.busy)
    for moment in np.concatenate([np.flatnonzero(kind)[:6] for kind in kinds]):
        clock = moments.clock[moment : moment + 1]
        known = moments.log.select(moments.case[moment : moment + 1]).as_of(pd.Timestamp(clock[0], unit="us", tz="UTC"))
        alone = lstm.predict(Moments.at(known, np.zeros(1, dtype=int), clock))
        assert alone[0] == pytest.approx(scores[moment], rel=1e-4, abs=1e-2)


def test_only_the_plans_attributes_are_read(brief):
    lstm = LstmPredictor.fit(*dataset(CANCELS, ["Channel", "Role"]), "quick", 0)
    moments = at_random_times(loans(1), 50)
    narrow = replace(moments, log=replace(moments.log, attributes=moments.log.attributes[["Channel", "Role"]]))
    assert lstm.predict(narrow).tolist() == lstm.predict(moments).tolist()


def test_unseen_values_and_outliers_are_harmless():
    lstm, moments = trained("remaining-time").predictor, at_random_times(loans(1), 50)
    log = moments.log
    attributes = log.attributes.assign(Amount=1e300, Role=log.attributes["Role"].cat.rename_categories(str.upper))
    events = log.events.assign(activity=log.events["activity"].cat.rename_categories(str.upper))
    scores = lstm.predict(replace(moments, log=replace(log, events=events, attributes=attributes)))
    assert np.abs(scores).max() < 100


def test_a_warm_start_keeps_what_it_knew_and_makes_room_for_new_values(monkeypatch):
    examples, plan = dataset("remaining-time")
    mortgages = (examples.moments.value("Loan type") == "Mortgage").to_numpy()
    earlier = LstmPredictor.fit(examples[~mortgages], plan, "quick", 0)
    monkeypatch.setitem(BUDGETS, "quick", BUDGETS["quick"]._replace(training=0))
    later = LstmPredictor.fit(examples, plan, "quick", 0, previous=earlier)
    known = examples.moments[~mortgages]
    assert later.predict(known) == pytest.approx(earlier.predict(known), abs=1e-3)
    assert later.stored.encoder.steps.rows > earlier.stored.encoder.steps.rows


def test_the_sweep_keeps_the_candidate_that_learns(monkeypatch):
    candidates = [Settings(layers=2, hidden=8, learning_rate=1e-6), Settings(hidden=8, learning_rate=2e-2)]
    monkeypatch.setitem(BUDGETS, "thorough", Budget([*candidates, candidates[0]], 10_000, 20_000, PATIENT, 100))
    assert LstmPredictor.fit(*dataset("remaining-time", []), "thorough", 0).stored.settings == candidates[1]


def test_a_running_total_is_not_a_step_input():
    _, plan = dataset(COST)
    running = plan.model_copy(update={"kpi": plan.kpi.model_copy(update={"running_total": True})})
    assert "Cost" in SequenceEncoder(plan=plan).event_attributes
    assert "Cost" not in SequenceEncoder(plan=running).event_attributes


@pytest.mark.parametrize("spec", [COST, "late", ENDING])
def test_influencers_add_up_to_the_forecast(spec):
    forecaster, moments = trained(spec), at_random_times(loans(1), 100)
    forecasts = forecaster.forecast(moments)
    explanation = Explainer.fit(forecaster, loans().where(loans().finished)).explain(moments, forecasts.classes)
    assert explanation.base + explanation.totals == pytest.approx(forecasts.values)


def test_influencers_find_the_planted_effects():
    def means(spec):
        moments = at_random_times(loans(1), 600)
        explanation = Explainer.fit(trained(spec), loans().where(loans().finished)).explain(
            moments, np.zeros(600, dtype=int)
        )
        return explanation.table().groupby("influencer")["effect"].mean()

    days, chances = means("remaining-time"), means(CANCELS)
    noise = days.filter(like=NO_EFFECT).abs().max()
    assert min(days["Channel = Broker"], -days["Channel = Online"], days["Loan type = Mortgage"]) > noise
    assert chances.nlargest(3).index.str.contains("|".join(DECISIVE_STRETCH)).all()


@pytest.mark.parametrize("window", [64, 2])
def test_the_players_share_all_that_hiding_their_inputs_changes(window, monkeypatch):
    monkeypatch.setattr(attribution, "WINDOWS", (window,))
    lstm, moments = trained(ENDING).predictor, at_random_times(loans(1), 40)
    classes = np.arange(40) % 3
    shared = lstm.attribute(moments, classes).effects[:, :-1].sum(axis=1)
    for moment, label in enumerate(classes[:, None]):
        one = lstm.stored.encoder.encode(moments[moment : moment + 1])
        events = one.events.copy()
        events[-window:] = UNKNOWN
        hidden = replace(one, events=events, current=one.current * 0, context=one.context * 0)
        assert shared[moment] == pytest.approx(
            (one_vs_rest_logit(lstm.read(one), label) - one_vs_rest_logit(lstm.read(hidden), label))[0], abs=1e-4
        )


def test_few_attributes_get_exact_shapley_values(brief, monkeypatch):
    monkeypatch.setitem(BUDGETS, "quick", BUDGETS["quick"]._replace(explaining=3000))
    lstm = LstmPredictor.fit(*dataset("remaining-time", ["Channel", "Role"]), "quick", 0)
    moment = Moments.after(loans(), np.array([0]))
    one = lstm.stored.encoder.encode(moment)
    in_context = one.context.shape[1]
    estimator = shapley.exact(in_context + one.events.shape[1])
    kept = estimator.coalitions
    copies = one[np.zeros(len(kept), dtype=int)]
    copies = replace(
        copies,
        events=one.events * kept[:, in_context:],
        first=np.arange(len(kept)),
        context=one.context * kept[:, :in_context],
    )
    effects = lstm.attribute(moment, np.zeros(1, dtype=int)).effects
    assert effects[:, : kept.shape[1]] == pytest.approx(estimator.share(lstm.read(copies).T)[0], abs=1e-4)


def test_our_optimiser_steps_like_torchs():
    target = torch.linspace(-2, 2, 50)
    ours, theirs = torch.ones(50), torch.ones(50, requires_grad=True)
    optimisers = AdamW(ours, 0.05), torch.optim.AdamW([theirs], 0.05, weight_decay=WEIGHT_DECAY)
    for _ in range(30):
        optimisers[0].step((ours - target) ** 3)
        theirs.grad = (theirs.detach() - target) ** 3
        optimisers[1].step()
    assert ours.tolist() == pytest.approx(theirs.tolist(), abs=1e-5)
