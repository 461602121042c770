import numpy as np
import pytest

from pipeline.analysis.what_if import RARE, WhatIf
from pipeline.core.errors import InputError
from pipeline.core.moments import Moments
from pipeline.explain.scenario import Scenario, apply_scenario
from pipeline.logs.endings import EndingRules, mark_endings
from pipeline.logs.simulator import CANCELLED, DECLINED, PAID_OUT, PLANTED_EFFECTS, TRAITS, simulate
from pipeline.services import demo
from tests.handmade import log_of_steps
from tests.workspaces import BANK, LONG_CASE, OUTCOME, SCORE, SHORT_CASE, part_of

COST, TIME, CANCELS = BANK.kpis


def some_cases(forecast_set, count, **equal):
    """Yield each case's stored row and its what-if, for cases spread over the run."""
    cases = forecast_set.view().forecasts()
    for column, value in equal.items():
        cases = cases[cases[column] == value]
    cases = cases.iloc[:: max(1, len(cases) // count)][:count]
    moments = forecast_set.view().moments(list(cases["case_id"]))
    for number, case in enumerate(cases.to_dict("records")):
        yield case, WhatIf.of(forecast_set, moments[number : number + 1].compact(), case.get("label", ""))


@pytest.mark.parametrize(
    "name, kpi",
    [
        *(("demo_workspace", kpi) for kpi in (COST, TIME, CANCELS)),
        *(("odd_workspace", kpi) for kpi in (TIME, OUTCOME, SCORE)),
    ],
)
def test_unchanged_it_is_the_stored_forecast(request, name, kpi):
    for case, what_if in some_cases(part_of(request.getfixturevalue(name), kpi), 10):
        outlook = what_if.forecast(Scenario())
        stored = [case["prediction"], case["low"], case["high"]]
        assert [outlook.value, outlook.low, outlook.high] == pytest.approx(stored, nan_ok=True)


@pytest.mark.parametrize("effect", [one for one in PLANTED_EFFECTS if one.attribute in TRAITS], ids=str)
def test_a_planted_attribute_moves_the_forecast_its_way(demo_workspace, effect):
    moves = []
    for case, what_if in some_cases(part_of(demo_workspace, effect.kpi), demo.CASES):
        if what_if.moment.value(effect.attribute)[0] != effect.value:
            moves.append(what_if.forecast(Scenario({effect.attribute: effect.value})).value - case["prediction"])
    assert len(moves) >= 100 and np.mean(np.sign(moves) == effect.sign) >= 0.9


@pytest.mark.parametrize("kpi", [COST, TIME, CANCELS])
def test_the_influencers_changes_add_up_to_the_move(demo_workspace, kpi):
    scenario = Scenario({"Channel": "Broker", "Resource": "Somebody new", "Amount": "5000"}, "Review pricing", 2.5)
    for case, what_if in some_cases(part_of(demo_workspace, kpi), 2):
        move = what_if.forecast(scenario).value - case["prediction"]
        assert move != 0 and what_if.moves(scenario)["change"].sum() == pytest.approx(move)


def test_a_step_gets_its_usual_role_and_cost_and_nothing_from_the_case_s_future(odd_workspace):
    forecast_set = part_of(odd_workspace, TIME)
    for _, what_if in some_cases(forecast_set, 4):
        then = apply_scenario(what_if.moment, Scenario(step="Appraise property"), what_if.past)
        started = (what_if.moment.log.starts <= what_if.moment.clock[0]).sum()
        assert len(then.log.events) == then.completed[0] == started + 1
        assert then.value("Role")[0] == "Appraiser" and then.value("Cost")[0] > 220
    for case in (LONG_CASE, SHORT_CASE):
        assert (
            WhatIf.of(forecast_set, forecast_set.view().moments([case])).forecast(Scenario(step="Assess risk")).value
            > 0
        )


def test_a_step_that_decides_the_kpi_leaves_nothing_to_forecast(demo_workspace, odd_workspace):
    def after(workspace, kpi, step, days=0):
        _, what_if = next(some_cases(part_of(workspace, kpi), 1))
        outlook = what_if.forecast(Scenario(step=step, wait_days=days))
        assert outlook.is_settled
        return outlook

    assert (after(demo_workspace, CANCELS, CANCELLED).value, after(demo_workspace, CANCELS, PAID_OUT).value) == (1, 0)
    assert after(demo_workspace, TIME, PAID_OUT, days=3).value == pytest.approx(3, abs=0.1)
    assert after(odd_workspace, OUTCOME, DECLINED).label == DECLINED


def test_a_step_ends_the_case_although_others_tidy_up_after_it():
    declined = {f"d{n}": [("ask", n), ("decline", n + 5), ("archive", n + 5.001)] for n in range(10)}
    paid = {f"p{n}": [("ask", n), ("check", n + 2), ("pay", n + 5)] for n in range(10)}
    log = log_of_steps(**declined, **paid, open=[("ask", 20)])
    log, _ = mark_endings(log, EndingRules(end_activities=("archive", "pay")))
    moment, past = Moments.running(log, log.latest_time), log.where(log.finished)

    closed, going_on = (apply_scenario(moment, Scenario(step=step), past).log for step in ("decline", "check"))
    assert closed.events["activity"].tolist() == ["ask", "decline", "archive"] and closed.finished.all()
    assert going_on.events["activity"].tolist() == ["ask", "check"] and not going_on.finished.any()


def test_next_steps_and_support_are_counted_from_the_log(demo_workspace):
    _, what_if = next(some_cases(part_of(demo_workspace, CANCELS), 1, last_activity="Discuss offer"))
    export = simulate(demo.CASES)
    export = export[export["Case ID"].isin(what_if.past.cases["id"])]
    following = export[export["Activity"].shift() == "Discuss offer"]
    steps = what_if.next_steps().set_index("step")
    assert steps["cases"].to_dict() == following["Activity"].astype(str).value_counts().to_dict()
    cancelled = following["Case ID"].isin(export["Case ID"][export["Activity"] == CANCELLED])
    assert steps["actual"].to_dict() == pytest.approx(
        cancelled.groupby(following["Activity"]).mean().dropna().to_dict()
    )
    risk = steps["forecast"]
    assert steps["share"].sum() == pytest.approx(1)
    assert risk["Receive competing offer"] > risk["Prepare contract"] + 0.2

    both = (following["Activity"] == "Prepare contract") & (following["Channel"] == "Broker")
    alike = [both & (following[name] == what_if.moment.value(name)[0]) for name in ("Loan type", "Campaign")]
    assert what_if.support(Scenario({"Channel": "Broker"}, "Prepare contract")) == min(map(sum, alike)) > RARE
    assert not {"Discuss offer", PAID_OUT, CANCELLED} & set(what_if.moves_on_offer)
    for rare in (
        Scenario(step=PAID_OUT),
        Scenario({"Role": "Treasurer"}),
        Scenario({"Amount": 1e9}),
        Scenario(wait_days=90),
    ):
        assert what_if.support(rare) == 0


@pytest.mark.parametrize(
    "scenario, message",
    [
        (Scenario({"Chanel": "Broker"}), "Did you mean 'Channel'"),
        (Scenario({"Amount": "much"}), "Amount must be a number"),
        (Scenario(step="Asses risk"), "Did you mean 'Assess risk'"),
        (Scenario(wait_days=-1), "from 0 to"),
        (Scenario(wait_days=float("nan")), "from 0 to"),
    ],
)
def test_a_scenario_that_makes_no_sense_is_refused(demo_workspace, scenario, message):
    with pytest.raises(InputError, match=message):
        next(some_cases(part_of(demo_workspace), 1))[1].forecast(scenario)


def test_an_amount_that_no_such_loan_ever_had_has_no_support(demo_workspace):
    export = simulate(demo.CASES)
    amounts = export.groupby("Loan type", observed=True)["Amount"]
    for _, what_if in some_cases(part_of(demo_workspace), 12):
        kind = what_if.moment.value("Loan type")[0]
        assert (what_if.support(Scenario({"Amount": amounts.quantile(0.8)["Mortgage"]})) > 0) == (kind == "Mortgage")
