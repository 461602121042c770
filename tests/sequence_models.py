"""Small trained LSTMs, shared by the tests of the model, its segments and their pages."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from pipeline.core.moments import Moments
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import KpiOptions, define_kpi
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CANCELLED, CUT_OFF, DECLINED, OUTCOMES, simulate, simulated_log
from pipeline.models.calibration import Calibration
from pipeline.models.fitting import LearningOptions
from pipeline.models.forecaster import Forecaster
from pipeline.services.train import TrainingSettings, train, train_one
from pipeline.targets.examples import known_examples
from pipeline.workspace import Workspace

CANCELS, COST, ENDING = f"occurs:{CANCELLED}", "total-cost:Cost", f"outcome:{CANCELLED},{DECLINED}"
KINDS = ("remaining-time", COST, CANCELS, "late", ENDING)
MARKUP = "<b>Verify</b> & sign"
LONG_CASE, SHORT_CASE = "long", "short"


@cache
def loans(seed=0):
    return simulated_log(600, seed, running_share=0.2)


def at_random_times(log, size, seed=0):
    """Return moments of finished cases: waiting, in the middle of an activity, and before their first completion."""
    rng = np.random.default_rng(seed)
    case = rng.choice(np.flatnonzero(log.finished), size)
    spans = (log.case_ends - log.case_starts)[case] * rng.random(size) * (np.arange(size) % 20 > 0)
    return Moments.at(log, case, log.case_starts[case] + spans.astype(np.int64))


def dataset(spec, attributes=None):
    log = loans()
    kpi = define_kpi(spec, log)
    plan = FeaturePlan.of(log, kpi, list(log.attributes) if attributes is None else attributes)
    return known_examples(kpi, at_random_times(log, 5000)), plan


@cache
def trained(spec):
    from pipeline.models.lstm import LstmPredictor

    return Forecaster("lstm", LstmPredictor.fit(*dataset(spec), "quick", 0), Calibration(slope=0.9, shift=0.1))


@pytest.fixture(scope="session")
def lstm_workspace(tmp_path_factory):
    """The project "Loans" with both models, markup in a name, and running cases of 1 and of 1,800 events."""
    log = simulate(700, running_share=0.2).astype({"Case ID": str, "Activity": str})
    log = log.replace({"Activity": {"Verify income": MARKUP}})
    times = pd.date_range(end=CUT_OFF - pd.Timedelta(hours=1), periods=1800, freq="5min")
    long = log[~log["Activity"].isin(OUTCOMES)].dropna().head(1800).assign(Start=times, End=times)
    long = long.assign(**{"Case ID": LONG_CASE}, **long.loc[:, "Loan type":].iloc[0])
    folder = tmp_path_factory.mktemp("lstm")
    pd.concat([log, long, long.head(1).assign(**{"Case ID": SHORT_CASE})]).to_parquet(folder / "log.parquet")
    intake = ingest(LogFiles(folder / "log.parquet"), IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES)))
    kpis = dict.fromkeys((CANCELS, ENDING), KpiOptions())
    workspace = Workspace(folder / "workspace")
    training = train(workspace, "Loans", intake, TrainingSettings(kpis=kpis, learning=LearningOptions(effort="quick")))
    for kpi in kpis:
        train_one(workspace, training, kpi, "lstm")
    return workspace


def part_of(workspace, kpi=CANCELS, model="lstm"):
    return workspace.forecast_set(workspace.latest_run(workspace.project("Loans")), kpi, model)
