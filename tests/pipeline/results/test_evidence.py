import pandas as pd
import pytest

from pipeline.analysis.evidence import Evidence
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
    assert (evidence.having.cases, evidence.lacking.cases) == (having.sum(), (~having).sum())
    assert (evidence.having.mean, evidence.lacking.mean) == pytest.approx(
        (values[having].mean(), values[~having].mean())
    )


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
        evidence = Evidence.of(part_of(workspace, kpi).model, "text:CLOSURE_TYPE", "text:CLOSURE_TYPE=Inheritance")
        assert_equal(evidence, values, cases["kind"] == "Inheritance")


def finished(export, clock):
    ends = export[export["Activity"].isin(OUTCOMES) & (export["End"] <= clock)]
    return ends.set_index("Case ID")


def test_planted_effects_are_borne_out_and_an_idle_attribute_is_not(demo_workspace):
    forecast_set, export = part_of(demo_workspace, "total-cost:Cost"), simulate(demo.CASES)
    cases = finished(export, forecast_set.info.clock)
    costs = export.groupby("Case ID")["Cost"].sum()[cases.index]
    mortgage = Evidence.of(forecast_set.model, "text:Loan type", "text:Loan type=Mortgage")
    assert_equal(mortgage, costs, cases["Loan type"] == "Mortgage")
    assert [mortgage.verdict(sign) for sign in (1, -1)] == ["agrees", "disagrees"]
    by_type = costs.groupby(cases["Loan type"]).mean().add_prefix("Loan type = ")
    assert mortgage.values.set_index("influencer")["actual"].to_dict() == pytest.approx(by_type.to_dict())
    assert Evidence.of(forecast_set.model, f"text:{NO_EFFECT}", f"text:{NO_EFFECT}=Radio").verdict(1) == "unclear"
    assert Evidence.of(forecast_set.model, "text:Loan type", "text:Loan type=Boat").verdict(1) == "too few"


def test_a_passing_fact_counts_each_case_once_and_from_that_moment(demo_workspace):
    forecast_set = part_of(demo_workspace, "remaining-time")
    late = Evidence.of(forecast_set.model, "last-activity", "last-activity=Sign contract")
    assert not late.whole_case
    assert late.values["cases"].sum() == late.having.cases + late.lacking.cases == forecast_set.info.finished_cases
    assert late.having.mean < forecast_set.info.average_days / 4 and late.verdict(-1) == "agrees"


def test_with_several_classes_it_is_one_class_s_share_up_to_the_clock(odd_workspace):
    cases = finished(simulate(400), REPLAYED_AT)
    evidence = Evidence.of(
        part_of(odd_workspace, OUTCOME).model, f"text:{ODD_COLUMN}", f"text:{ODD_COLUMN}={ODD_VALUE}", PAID_OUT
    )
    assert_equal(evidence, cases["Activity"] == PAID_OUT, cases["Loan type"] == "Mortgage")
