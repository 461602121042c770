"""Over many seeds: whether intervals hold, whom advice goes to, and what DoubleML makes of the same cases."""

import numpy as np
import pandas as pd

from benchmarks.advice.simulations import Design, Simulation, estimate, simulate
from pipeline.levers.effects import LeverEffect
from pipeline.levers.scores import Estimate

TREATMENTS = ("Call", "Fast route", "Urgent")


def trial(design: Design, cases: int, seed: int, strength: float) -> dict[str, float]:
    simulation = simulate(design, cases, seed, strength)
    effect, judged = estimate(simulation)
    table, average = simulation.cases, average_of(effect)
    treats = np.isin(effect.lever.options, TREATMENTS).astype(float)
    compared = judged.dropna(subset="gain")
    sign = treats[compared["option"].astype(int)] - treats[compared["instead_of"].astype(int)]
    truth, is_advised = sign * compared["gain_true"], judged["verdict"] == "advised"
    outcomes = table.groupby("treated")["outcome"].mean()
    return {
        "True gain": table["gain"].mean(),
        "Plain difference": outcomes[False] - outcomes[True],
        "Estimate": average.gain,
        "Average held": average.low <= table["gain"].mean() <= average.high,
        "Cases held": truth.between(compared["low"], compared["high"]).mean(),
        "Helped, advised": (is_advised & (truth > 0))[judged["gain_true"] > 0].mean(),
        "Others, advised": is_advised[judged["gain_true"] == 0].mean(),
    }


def over_seeds(design: Design, cases: int, seeds: range, strength: float) -> dict[str, object]:
    means = pd.DataFrame([trial(design, cases, seed, strength) for seed in seeds]).mean()
    return {"Lever": design, **means}


def average_of(effect: LeverEffect) -> Estimate:
    """Return the average effect of the treatment, which is the lever's last option."""
    return effect.comparisons[-1].average


def double_ml(simulation: Simulation) -> Estimate:
    """Return DoubleML's average effect (its interactive regression model), given every case's whole future."""
    import doubleml
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    cases = simulation.cases
    table = pd.get_dummies(cases.drop(columns=["treated", "outcome", "gain"])).to_numpy(float)
    data = doubleml.DoubleMLData.from_arrays(table, -cases["outcome"].to_numpy(), cases["treated"].to_numpy(int))
    size = {"n_estimators": 60, "max_depth": 2, "learning_rate": 0.15, "min_samples_leaf": 30, "random_state": 0}
    model = doubleml.DoubleMLIRM(data, GradientBoostingRegressor(**size), GradientBoostingClassifier(**size))
    fold = np.arange(len(cases)) % 5
    model.set_sample_splitting([(np.flatnonzero(fold != one), np.flatnonzero(fold == one)) for one in range(5)])
    model.fit()
    return Estimate.of(model.coef[0], model.se[0])


def agreement(design: Design, cases: int, seed: int) -> dict[str, object]:
    simulation = simulate(design, cases, seed)
    found = {"Casecast": average_of(estimate(simulation)[0]), "DoubleML": double_ml(simulation)}
    written = {name: f"{one.gain:.2f} ({one.low:.2f} to {one.high:.2f})" for name, one in found.items()}
    return {"Lever": design, "Seed": seed, "True gain": simulation.cases["gain"].mean(), **written}
