from dataclasses import replace

import pandas as pd
import pytest

from pipeline.kpis import define_kpi
from pipeline.models.fitting import LearningOptions
from pipeline.results.files import open_forecasts, save_forecasts, save_model
from pipeline.results.forecast_set import forecast
from pipeline.results.table import Table
from pipeline.results.trained_model import train_model
from tests.sequence_models import ENDING, loans

CLOCK = loans().latest_time - pd.Timedelta(days=10)
LATER = CLOCK + pd.Timedelta(days=2)


@pytest.fixture(scope="module", params=["remaining-time", ENDING])
def first(request, tmp_path_factory):
    log, folder = loans().as_of(CLOCK), tmp_path_factory.mktemp("first")
    model = train_model(log, CLOCK, define_kpi(request.param, log), "catboost", LearningOptions(effort="quick"))
    save_model(model, folder / "model")
    save_forecasts(forecast(model, log, CLOCK), folder / "set")
    return open_forecasts(folder / "set", folder / "model")


def corrected(log):
    return replace(log, attributes=log.attributes.assign(Amount=log.attributes["Amount"] * (1 + 9 * (log.case_of % 2))))


@pytest.mark.parametrize("log", [loans().as_of(LATER), corrected(loans().as_of(LATER)), loans().as_of(CLOCK)])
def test_carrying_earlier_forecasts_over_changes_no_result(first, log):
    afresh, carried = (forecast(first.model, log, LATER, earlier=view).running for view in (None, first.running))
    for table in ("history", "stretches", "cases"):
        pd.testing.assert_frame_equal(getattr(carried, table).read(), getattr(afresh, table).read())


def test_a_replay_moves_on_without_new_events(first):
    before = forecast(first.model, loans(), CLOCK).running
    afresh, carried = (forecast(first.model, loans(), LATER, earlier=view).running for view in (None, before))
    pd.testing.assert_frame_equal(carried.history.read(), afresh.history.read())


def test_exactly_the_unchanged_cases_are_carried_over(first):
    marked = replace(first.running, history=Table.of(first.running.history.read().assign(prediction=-1.0)))
    view = forecast(first.model, loans().as_of(LATER), LATER, earlier=marked).running
    history = view.history.read()
    cases = view.cases.read().merge(first.running.cases.read(), on="case_id", suffixes=("", "_before"))
    unchanged = (cases["waiting_days"] > 2) & (cases["label"].fillna("") == cases["label_before"].fillna(""))
    assert 0 < unchanged.sum() < len(cases)
    assert set(history["case_id"][history["prediction"] == -1]) == set(cases["case_id"][unchanged])
