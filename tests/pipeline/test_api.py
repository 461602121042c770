import re
from pathlib import Path

import pandas as pd
import pytest

from pipeline import api
from tests.exports import DAYS, export_at, forecasts, running_in, whole_export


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
    found = api.train(log, "remaining-time", effort="quick").forecast(log).cases.set_index("case_id")
    pd.testing.assert_frame_equal(found, forecasts(loans))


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
