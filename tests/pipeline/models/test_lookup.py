import numpy as np
import pytest
from scipy import stats

from benchmarks.accuracy.table import table_forecasts
from pipeline.core.arrays import to_instant
from pipeline.core.moments import Moments
from pipeline.core.survival import censoring_weights, kaplan_meier
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import CANCELLED, simulated_log
from pipeline.models.lookup import LookUpTable
from pipeline.targets.window import Window
from tests.handmade import day, log_of, two_steps


def test_the_curve_is_scipys_kaplan_meier():
    rng = np.random.default_rng(0)
    spans, ended = np.sort(rng.exponential(size=200)), rng.random(200) < 0.7
    expected = stats.ecdf(stats.CensoredData.right_censored(spans, ~ended)).cdf.evaluate(spans)
    assert kaplan_meier(spans, ended, np.zeros(200)) == pytest.approx(expected)


def test_late_entries_undo_left_truncation():
    rng = np.random.default_rng(0)
    spans, entries = np.sort(rng.exponential(size=20_000)), rng.uniform(-0.5, 3, 20_000)
    spans, entries = spans[spans > entries], entries[spans > entries]
    assert kaplan_meier(spans, spans > 0, entries) == pytest.approx(1 - np.exp(-spans), abs=0.03)


def test_weighted_finished_cases_have_the_durations_of_all_cases():
    rng = np.random.default_rng(0)
    days = rng.uniform(0, 60, 5000)
    log = log_of(two_steps(rng.uniform(0, 100, 5000), days)).as_of(day(100))
    assert days[log.finished].mean() < 27
    assert np.average(days, weights=censoring_weights(log, to_instant(day(100)))) == pytest.approx(30, abs=0.7)


@pytest.mark.parametrize("spec", ["remaining-time", "total-cost:Cost", f"occurs:{CANCELLED}"])
def test_the_table_agrees_with_the_one_worked_out_case_by_case(spec):
    log = simulated_log(1500, seed=1)
    kpi, running, now = define_kpi(spec, log), Moments.running(log, log.latest_time), log.known_until
    running = running[running.completed > 0]
    table = LookUpTable.of(log, kpi, log.case_ends, Window.of(log.case_starts, log.case_ends, now))
    expected = table_forecasts(log, now, kpi, running)[:, 1]
    assert np.median(np.abs(table.forecast(kpi, running) - expected)) < 0.05 * expected.std()
