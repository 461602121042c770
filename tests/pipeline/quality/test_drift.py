import numpy as np
import pandas as pd
import pytest

from pipeline import api
from pipeline.kpis import define_kpi
from pipeline.models.fitting import LearningOptions
from pipeline.quality.drift import Errors
from pipeline.results.forecast_set import Feedback, forecast
from pipeline.results.trained_model import train_model
from tests.handmade import day, log_of, two_steps


def cases_from(first_day, seed, web_share=0.2, slower=1):
    rng = np.random.default_rng(seed)
    channel = np.where(rng.random(1500) < web_share, "Web", "Desk")
    return two_steps(first_day + rng.uniform(0, 150, 1500), slower * rng.gamma(8, 1, 1500), Channel=channel)


@pytest.fixture(scope="module")
def model():
    log = log_of(cases_from(0, seed=0))
    kpi = define_kpi("remaining-time", log.as_of(day(150)))
    return train_model(log, day(150), kpi, "catboost", LearningOptions(effort="quick"))


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (cases_from(150, seed=1), []),
        (cases_from(150, seed=1, web_share=0.8), ["Channel = "]),
        (cases_from(150, seed=1, slower=2), ["Errors on the", "Case age"]),
        (cases_from(150, seed=1).replace({"Open": "Reopen"}), ["new since training, such as Reopen"]),
    ],
    ids=["the same", "other cases", "slower", "a new activity"],
)
def test_drift_is_reported_only_when_there_is_some(model, later, expected):
    log = log_of(later).as_of(day(300))
    sentences = " ".join(forecast(model, log, day(300), feedback=Feedback(log, Errors())).info.drift)
    assert bool(sentences) == bool(expected)
    assert all(words in sentences for words in expected), sentences


def test_the_cases_that_were_open_at_training_are_no_change_an_hour_later():
    """A campaign has filled the open cases with one channel, and the model has learned from them."""
    rush = two_steps(np.linspace(148, 149.9, 200), np.full(200, 9.0), Channel="Web")
    log = log_of(pd.concat([cases_from(0, seed=0), rush.assign(Case="rush " + rush["Case"])], ignore_index=True))
    kpi = define_kpi("remaining-time", log.as_of(day(150)))
    trained = train_model(log, day(150), kpi, "catboost", LearningOptions(effort="quick"))
    assert forecast(trained, log, day(150 + 1 / 24)).info.drift == ()


def test_helpdesk_has_not_changed_an_hour_after_training(real_logs):
    log = api.read_log(real_logs / "helpdesk.csv.gz", as_of="2012-10-01")
    found = api.train(log, "remaining-time", effort="quick").forecast(log, as_of="2012-10-01T01:00")
    assert (len(found.cases), found.quality.drift) == (42, ())
