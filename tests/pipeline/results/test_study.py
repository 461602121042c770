"""Sharing work must change no result."""

import gc
import weakref

import pandas as pd
import pytest

from pipeline.core.progress import silent
from pipeline.core.threads import share_out
from pipeline.kpis import KpiOptions, define_kpis
from pipeline.models.fitting import LearningOptions
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import Study, train_model
from tests.sequence_models import CANCELS, loans

QUICK = LearningOptions(effort="quick")


def study_of(choices):
    log = loans().sample(400)
    kpis = define_kpis(choices, log)
    return Study(log, log.latest_time, QUICK, tuple(kpis.values())), kpis


@pytest.fixture(scope="module")
def together():
    study, kpis = study_of(dict.fromkeys(["late", CANCELS, "remaining-time"], KpiOptions()))
    models = share_out(lambda kpi, progress: study.train(kpi, "catboost", progress), kpis.values(), silent)
    return study, dict(zip(kpis, models, strict=True))


@pytest.mark.parametrize("spec", ["late", CANCELS])
def test_a_kpi_trained_with_others_is_the_one_trained_alone(together, spec):
    study, models = together
    shared, alone = models[spec], train_model(study.log.twin(), study.clock, models[spec].info.kpi, "catboost", QUICK)
    assert (shared.quality, shared.causes) == (alone.quality, alone.causes)
    pd.testing.assert_frame_equal(shared.evidence.read(), alone.evidence.read())
    one, other = forecast(shared, study.log, study.clock), forecast(alone, study.log.twin(), study.clock)
    for table in ("cases", "effects", "history"):
        pd.testing.assert_frame_equal(getattr(one.running, table).read(), getattr(other.running, table).read())


def test_lateness_takes_the_model_of_the_remaining_time(together):
    late, timer = (together[1][spec].explainer.forecaster for spec in ("late", "remaining-time"))
    assert late.predictor is timer.predictor


def test_another_deadline_gets_a_model_of_its_own_and_a_study_is_freed_without_the_collector():
    study, kpis = study_of({"late": KpiOptions(target=("12d",)), "remaining-time": KpiOptions()})
    gc.disable()
    try:
        model = study.train(kpis["late"], "catboost")
        forecast(model, study.log, study.clock)
        assert model.explainer.forecaster.predictor.plan.kpi.deadline == kpis["late"].deadline
        logs = [weakref.ref(study.history), weakref.ref(study.log)]
        del study
        assert [log() for log in logs] == [None, None]
    finally:
        gc.enable()
