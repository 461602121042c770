from dataclasses import replace

import pandas as pd
import pytest

from dashboard.cli import main
from pipeline.core.errors import InputError
from pipeline.kpis import define_kpi
from pipeline.logs.simulator import simulated_log
from pipeline.models.fitting import LearningOptions
from pipeline.results import segments
from pipeline.results.forecast_set import forecast
from pipeline.results.trained_model import train_model
from pipeline.results.view import STAGES
from tests.sequence_models import CANCELS, ENDING, LONG_CASE, SHORT_CASE, part_of


def assert_explains_the_view(table, view):
    cases, by_case = view.cases.read(), table.groupby("case_id", sort=False)
    assert by_case["last_event"].max().to_dict() == dict(zip(cases["case_id"], cases["events"], strict=True))
    assert (by_case["effect"].sum() + by_case["base"].first()).tolist() == pytest.approx(cases["prediction"], abs=1e-6)
    assert by_case["prediction"].first().tolist() == cases["prediction"].tolist()


@pytest.mark.parametrize("kpi", [CANCELS, ENDING])
@pytest.mark.parametrize("name", ["running", *STAGES])
def test_every_case_adds_up_to_its_stored_forecast(lstm_workspace, kpi, name):
    view = part_of(lstm_workspace, kpi).view(name)
    assert_explains_the_view(part_of(lstm_workspace, kpi).segments(name=name), view)


def test_predict_writes_all_segments(lstm_workspace, tmp_path):
    files = ["--out", str(tmp_path / "out.csv"), "--segments", str(tmp_path / "segments.parquet")]
    with pytest.raises(SystemExit, match="0"):
        main(["predict", "Loans", *files, "--workspace", str(lstm_workspace.folder)])
    table = pd.read_parquet(tmp_path / "segments.parquet")
    assert list(table)[:7] == ["case_id", "segment", "first_event", "last_event", "effect", "base", "prediction"]
    assert_explains_the_view(table, part_of(lstm_workspace).view())
    assert table["case_id"].value_counts()[[SHORT_CASE, LONG_CASE]].tolist() == [1, 12]


def test_a_high_penalty_leaves_cases_whole(tmp_path):
    log, options = simulated_log(100), LearningOptions(effort="quick", segment_penalty=11)
    model = train_model(log, log.latest_time, define_kpi("remaining-time", log), "lstm", options)
    table = model.held_out["completed-end"].segments.read()
    assert table["segment"].max() == 1 and table["last_event"].max() > 10


@pytest.mark.parametrize("penalty", ["-1", "nan"])
def test_a_bad_penalty_is_refused(penalty, tmp_path, capsys):
    (tmp_path / "log.csv").touch()
    command = ["train", str(tmp_path / "log.csv"), "--project", "p", "--kpi", "late", "--workspace", str(tmp_path)]
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--segment-penalty", penalty])
    assert "--segment-penalty" in capsys.readouterr().err


def test_when_time_runs_out_the_riskiest_are_stored_and_the_rest_come_on_demand(lstm_workspace, tmp_path, monkeypatch):
    whole = part_of(lstm_workspace)
    monkeypatch.setattr(segments, "STEPS_AT_ONCE", 1500)
    view = segments.with_segments(whole.running, whole.segment_explainer(whole.running), seconds=0)
    stored = view.segments.read().dropna()["case_id"].unique()
    cases = view.cases.read()
    assert 5 < len(stored) < len(cases) / 2
    assert set(cases[cases["status"] != "over"].nlargest(len(stored) // 2, "over_by")["case_id"]) <= set(stored)
    pd.testing.assert_frame_equal(replace(whole, running=view).segments(), whole.segments(), atol=1e-5)


def test_another_class_can_be_explained(lstm_workspace):
    forecast_set = part_of(lstm_workspace, ENDING)
    view = forecast_set.view()
    tables = [
        segments.explain_case(view, lambda: forecast_set.segment_explainer(view), view.moments([SHORT_CASE]), label)
        for label in forecast_set.info.kpi.classes
    ]
    chances = [table["prediction"].iloc[0] for table in tables]
    assert len(set(chances)) == 3
    assert max(chances) == view.forecasts().set_index("case_id")["prediction"][SHORT_CASE]


def test_trees_have_no_segments(lstm_workspace):
    with pytest.raises(InputError, match="`model`"):
        part_of(lstm_workspace, model="catboost").segments()


def test_a_run_may_have_no_cases(lstm_workspace, tmp_path):
    log, model = simulated_log(20, running_share=0), part_of(lstm_workspace).model
    forecasts = forecast(model, log, log.latest_time)
    assert forecasts.segments().empty
    assert forecasts.timelines().empty
