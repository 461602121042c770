import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from dashboard.cli import main
from pipeline.core.errors import InputError
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import simulate, simulated_log
from pipeline.models.fitting import LearningOptions
from pipeline.quality.evaluation import Question, evaluate, split_cases
from pipeline.results.trained_model import train_model
from tests.handmade import day, log_of, two_steps

QUICK = LearningOptions(effort="quick")


@cache
def bank():
    return simulated_log(500, seed=5)


@pytest.mark.parametrize("protocol", ["live", "random", "chronological"])
def test_the_command_beats_the_naive_baseline(protocol, tmp_path, capsys):
    simulate(500, seed=5).to_csv(tmp_path / "log.csv", index=False)
    command = ["evaluate", str(tmp_path / "log.csv"), "--kpi", "remaining-time", "--protocol", protocol]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--effort", "quick", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert len(result["scores"]) == (2 if protocol == "live" else 1)
    assert 0 < result["error"] < 0.8 * result["naive_error"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [("remaining-time", "live protocol learns from.*another `protocol`"), ("occurs:Clos", "Did you mean 'Close'")],
)
def test_a_protocol_that_leaves_too_little_is_told_from_a_mistaken_kpi(spec, message):
    all_at_once = log_of(two_steps(np.zeros(50), np.arange(1, 51)))
    with pytest.raises(InputError, match=message):
        evaluate(all_at_once, Question(spec), "live")


def test_splits_share_no_case_and_keep_the_order_of_time():
    known, tested = split_cases(bank(), "chronological")
    assert len(known.cases) / bank().finished.sum() == pytest.approx(0.8, abs=0.01)
    assert not set(known.cases["id"]) & set(tested.case_ids)
    assert known.case_starts.max() <= tested.log.case_starts.min()


def test_a_model_knows_nothing_from_after_its_clock(tmp_path):
    clock = bank().cases["start"].quantile(0.7)
    kpi = define_kpi("remaining-time", bank().as_of(clock))
    whole = train_model(bank(), clock, kpi, "catboost", QUICK).quality
    assert whole == train_model(bank().as_of(clock), clock, kpi, "catboost", QUICK).quality
    assert whole.beats_naive
    assert whole.flagging.right > whole.flagging.oldest_first_right


def test_a_kpi_that_nothing_predicts_is_called_no_better_than_a_guess(tmp_path):
    rng = np.random.default_rng(0)
    rows = two_steps(rng.uniform(0, 300, 1500), rng.gamma(8, 1, 1500))
    log = log_of(rows.assign(Luck=np.where(rows["Activity"] == "Close", rng.normal(size=3000), np.nan)))
    kpi = define_kpi("final:Luck", log)
    assert "no better than a simple guess" in train_model(log, day(300), kpi, "catboost", QUICK).quality.weakness


def test_thorough_effort_finds_the_history_that_matters():
    rng = np.random.default_rng(0)
    kind, starts = rng.choice(["Quick", "Slow"], 300), rng.uniform(0, 300, 300)
    rows = two_steps(starts, np.where(kind == "Slow", 30, 10) + rng.random(300))
    opening = rows[:300]
    steps = [opening.assign(Activity=name, Timestamp=day(starts + n)) for n, name in ((0, kind), (1, "Wait"))]
    log = log_of(pd.concat([*steps, rows[300:]]))
    thorough = Question("remaining-time", learning=LearningOptions(effort="thorough"))
    assert evaluate(log, thorough, "random").scores[0].error < 1
