import numpy as np
import pandas as pd
import pytest

from pipeline.analysis.evidence import Evidence
from pipeline.core.arrays import to_times
from pipeline.explain.reference import caught
from pipeline.kpis import KpiOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import NO_EFFECT, OUTCOMES, PAID_OUT, simulate
from pipeline.services import demo
from pipeline.services.train import train
from pipeline.workspace import Workspace
from tests.exports import QUICKLY
from tests.workspaces import ODD_COLUMN, ODD_VALUE, OUTCOME, REPLAYED_AT, part_of


def assert_equal(evidence, values, having):
    assert (evidence.own["cases"], evidence.own["others"]) == (having.sum(), (~having).sum())
    expected = [values[having].mean(), values[~having].mean()]
    assert evidence.own[["actual", "others_actual"]].tolist() == pytest.approx(expected)


def test_inheritance_in_the_bank_sample_equals_plain_pandas(real_logs, tmp_path):
    path, clock = real_logs / "bac_sample.csv.gz", "2018-12-01"
    workspace = Workspace(tmp_path)
    kpis = dict.fromkeys(("remaining-time", "total-cost:case_cost"), KpiOptions())
    intake = ingest(LogFiles(path), IntakeOptions(endings=EndingOptions(all_finished=True), as_of=clock))
    train(workspace, "Bank", intake, QUICKLY.model_copy(update={"kpis": kpis}))

    rows = pd.read_csv(path, parse_dates=["START_DATE", "END_DATE"], date_format="ISO8601")
    cases = rows.groupby("REQUEST_ID").agg(
        start=("START_DATE", "min"), end=("END_DATE", "max"), cost=("case_cost", "max"), kind=("CLOSURE_TYPE", "first")
    )
    cases = cases[cases["end"] <= clock]
    assert 1000 < len(cases) < rows["REQUEST_ID"].nunique()
    for kpi, values in zip(kpis, ((cases["end"] - cases["start"]) / pd.Timedelta(days=1), cases["cost"]), strict=True):
        evidence = Evidence.of(part_of(workspace, kpi).model, "text:CLOSURE_TYPE=Inheritance")
        assert_equal(evidence, values, cases["kind"] == "Inheritance")


def finished(export, clock):
    ends = export[export["Activity"].isin(OUTCOMES) & (export["End"] <= clock)]
    return ends.set_index("Case ID")


def test_planted_effects_are_borne_out_and_an_idle_attribute_is_not(demo_workspace):
    forecast_set, export = part_of(demo_workspace, "total-cost:Cost"), simulate(demo.CASES)
    cases = finished(export, forecast_set.info.clock)
    costs = export.groupby("Case ID")["Cost"].sum()[cases.index]
    mortgage = Evidence.of(forecast_set.model, "text:Loan type=Mortgage")
    assert_equal(mortgage, costs, cases["Loan type"] == "Mortgage")
    assert [mortgage.verdict(sign) for sign in (1, -1)] == ["agrees", "disagrees"]
    by_type = costs.groupby(cases["Loan type"]).mean().add_prefix("Loan type = ")
    assert mortgage.values.set_index("influencer")["actual"].to_dict() == pytest.approx(by_type.to_dict())
    assert Evidence.of(forecast_set.model, f"text:{NO_EFFECT}=Radio").verdict(1) == "unclear"
    assert Evidence.of(forecast_set.model, "text:Loan type=Boat").verdict(1) == "too few"


def test_a_passing_fact_is_judged_against_cases_at_the_same_steps(demo_workspace):
    model = part_of(demo_workspace, "remaining-time").model
    moments, weights = caught(model.past)
    export = simulate(demo.CASES).merge(
        pd.DataFrame({"Case ID": moments.case_ids, "clock": to_times(moments.clock), "weight": weights})
    )
    cases = export[export["Start"] <= export["clock"]].groupby("Case ID").last()
    cases["left"] = (export.groupby("Case ID")["End"].max() - cases["clock"]) / pd.Timedelta(days=1)
    cases["has"] = cases.index.isin(export.query("Activity == 'Appraise property' and End <= clock")["Case ID"])
    cells = cases.groupby(["Activity", "has"], observed=True)
    means = cells.apply(lambda cell: np.average(cell["left"], weights=cell["weight"])).unstack().dropna()
    expected = np.average(means.iloc[:, ::-1], axis=0, weights=cells["weight"].sum().unstack()[True][means.index])
    evidence = Evidence.of(model, "count:Appraise property[1,)")
    assert not evidence.own["whole_case"]
    assert evidence.own[["actual", "others_actual"]].tolist() == pytest.approx(expected.tolist(), rel=0.02)
    assert Evidence.of(model, "last-activity=Sign contract").verdict(-1) == "agrees"


def test_with_several_classes_it_is_one_class_s_share_up_to_the_clock(odd_workspace):
    cases = finished(simulate(400), REPLAYED_AT)
    evidence = Evidence.of(part_of(odd_workspace, OUTCOME).model, f"text:{ODD_COLUMN}={ODD_VALUE}", PAID_OUT)
    assert_equal(evidence, cases["Activity"] == PAID_OUT, cases["Loan type"] == "Mortgage")
