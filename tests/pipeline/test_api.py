import re
from pathlib import Path

import pandas as pd
import pytest

from pipeline import api
from pipeline.logs.simulator import CANCELLED
from pipeline.services.today import day_list
from tests.exports import DAYS, export_at, forecasts, latest, running_in, whole_export


def test_the_documented_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(example, names)
    assert set(names["later"].cases["case_id"]) == running_in(names["export"])
    assert names["forecast"].what_if(names["costliest"]) == pytest.approx(names["cases"]["prediction"].max())
    assert set(names["cases"].index) == set(names["log"].cases.query("end.isna()")["case_id"])
    with pytest.raises(api.InputError, match="already exists"):
        names["model"].save("cost-model")


def test_a_dataframe_gives_the_forecasts_of_a_project_trained_on_its_file(loans):
    log = api.read_log(export_at(DAYS[0]))
    found = api.train(log, "remaining-time", effort="quick").forecast(log)
    pd.testing.assert_frame_equal(found.cases.set_index("case_id"), forecasts(loans))
    listed = day_list(loans, latest(loans), capacity=1, by="Channel").table()
    pd.testing.assert_frame_equal(found.today(1, by="Channel"), listed)
    assert len(listed) and listed["team"].is_unique


def test_a_model_meets_other_columns_and_plain_numbers():
    export = whole_export().assign(**{"Case ID": whole_export()["Case ID"].str[1:].astype(int)})
    model = api.train(api.read_log(export), "total-cost:Cost", effort="quick", target=900)
    with pytest.raises(api.InputError, match="number column 'Amount'"):
        model.forecast(api.read_log(export.assign(Amount="high")))
    forecast = model.forecast(export.drop(columns="Amount"))
    assert "Amount" in forecast.warnings[0]
    case = forecast.cases.iloc[0]
    assert (forecast.what_if(int(case["case_id"])), 900) == pytest.approx((case["prediction"], case["target"]))


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: api.read_log(whole_export(), activty="Activity"), "Did you mean 'activity'"),
        (lambda: api.read_log(whole_export(), end_activities="Pay out lone"), "Did you mean 'Pay out loan'"),
        (lambda: api.train(api.read_log(whole_export()), "remaining-time", effort="some"), "'effort'.*'quick'"),
        (lambda: api.train(whole_export(), "remaining-time"), "read_log"),
        (lambda: api.Model.load("nowhere"), "holds no model"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(api.InputError, match=message):
        call()


def test_an_activity_and_a_column_of_one_name_are_kept_apart():
    step = "Refuse better terms"
    log = api.read_log(api.simulate(1500).rename(columns={"Credit score": step}))
    forecast = api.train(log, f"occurs:{CANCELLED}", effort="quick").forecast(log)
    effects = forecast.influencers()
    counted = effects[effects["key"].str.startswith(f"count:{step}")]
    done = log.events.dropna(subset="timestamp").query("activity == @step")["case_id"]
    took_it = counted["case_id"].isin(done)
    assert took_it.sum() > 3
    assert counted["influencer"].str.endswith("not yet done").tolist() == (~took_it).tolist()
    assert set(effects.loc[effects["key"].str.startswith(f"number:{step}"), "attribute"]) == {step}


@pytest.mark.parametrize("kpi", ["remaining-time", f"occurs:{CANCELLED}"])
def test_shaps_own_plots_draw_a_forecast(kpi):
    import matplotlib.pyplot as plt
    import shap

    plt.switch_backend("agg")
    log = api.read_log(api.simulate(300))
    forecast = api.train(log, kpi, effort="quick").forecast(log)
    explanation = forecast.to_shap()
    assert explanation.base_values + explanation.values.sum(axis=1) == pytest.approx(forecast.cases["prediction"])
    loan_types = log.events.groupby("case_id", observed=True)["Loan type"].first()[forecast.cases["case_id"]]
    assert explanation[:, "Loan type"].display_data.tolist() == loan_types.tolist()
    for plot, data in ((shap.plots.waterfall, explanation[0]), (shap.plots.beeswarm, explanation)):
        plot(data, max_display=100, show=False)
        assert any("Loan type" in label.get_text() for label in plt.gcf().axes[0].get_yticklabels())
        plt.close("all")


def test_a_model_refuses_the_exports_that_a_project_would():
    export = api.simulate(150)
    model = api.train(api.read_log(export), "remaining-time", effort="quick")
    shouted = export.assign(Activity=export["Activity"].str.upper())
    last = export.index == export["End"].idxmax()
    suspects = {
        "future": export.assign(End=export["End"].mask(last, pd.Timestamp("2090-01-01", tz="UTC"))),
        "without any event": export.assign(End=export["End"].mask(last, export["End"] + pd.DateOffset(years=1))),
        "another process": export.assign(Activity=export["Activity"].str[::-1], **{"Case ID": "X"}).head(9),
        "activities differently": shouted,
        "lacks 'Channel'": export.rename(columns={"Channel": "Source"}),
    }
    for reason, suspect in suspects.items():
        with pytest.raises(api.InputError, match=reason):
            model.forecast(suspect)
    names = {name.upper(): name for name in export["Activity"].unique()}
    mapped = model.forecast(shouted.rename(columns={"End": "Done"}), map_column={"Done": "End"}, map_activity=names)
    pd.testing.assert_frame_equal(mapped.cases, model.forecast(export).cases)
    assert len(model.forecast(shouted, force=True).cases) and model.forecast(export[:0]).cases.empty
