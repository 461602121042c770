"""Groups, similar cases and what changed, each against plain pandas."""

import numpy as np
import pandas as pd
import pytest

from pipeline.analysis.cases import Cases
from pipeline.analysis.changes import LISTS, SHOWN, Changes
from pipeline.analysis.filters import Filters
from pipeline.analysis.groups import groups
from pipeline.analysis.similar import similar_cases
from pipeline.logs.intake import LogFiles
from pipeline.logs.simulator import simulate
from pipeline.results.past import latest_finished
from pipeline.services import demo
from pipeline.services.refresh import add_events, read_export
from tests.exports import DAYS, export_at, forecasts, latest
from tests.workspaces import REPLAYED_AT, part_of

MORTGAGES = Filters(attribute=("Loan type",), value=("Mortgage",))


def finished_export(forecast_set):
    export = simulate(demo.CASES).astype({"Activity": str, "Case ID": str})
    return export[export["Case ID"].isin(forecast_set.model.past.cases["id"])]


def test_the_stored_past_is_bounded_and_ends_at_the_clock(odd_workspace):
    past = part_of(odd_workspace).model.past
    assert past.finished.all() and past.latest_time <= REPLAYED_AT
    few = past.select(latest_finished(past, 500))
    assert 470 < len(few.events) <= 500 and (past.case_ends >= few.case_ends.min()).sum() == len(few.cases)


def test_groups_leave_out_marked_cases(demo_workspace):
    forecast_set = part_of(demo_workspace)
    cases = Cases(forecast_set).query("FROM cases")
    marked, rest = tuple(cases["case_id"][:50]), cases[50:]
    by_role = rest.assign(at_risk=rest["status"] != "ok").groupby(f"a{forecast_set.info.attributes.index('Role')}")
    found = groups(Cases(forecast_set, apart_from=marked), "Role").set_index("value")
    assert found["at_risk"].to_dict() == by_role["at_risk"].sum().to_dict() and found["at_risk"].is_monotonic_decreasing
    assert found["prediction"].to_dict() == pytest.approx(by_role["prediction"].mean().to_dict())
    assert [groups(Cases(forecast_set, among=ids), None)["cases"].sum() for ids in (marked, ())] == [50, 0]


def test_similar_cases_stood_at_the_same_step_and_share_what_matters(demo_workspace):
    forecast_set = part_of(demo_workspace, "total-cost:Cost")
    export = finished_export(forecast_set)
    by_case, same_type = export.groupby("Case ID"), []
    running = Cases(forecast_set, filters=MORTGAGES).query("FROM chosen WHERE events < 8 ORDER BY row LIMIT 4")
    for case in running.itertuples():
        similar = similar_cases(Cases(forecast_set), case.case_id).set_index("case_id")
        assert len(similar) == 10 and similar.index.is_unique and similar["likeness"].is_monotonic_decreasing
        assert list(similar["actual"]) == pytest.approx(list(by_case["Cost"].sum()[similar.index]))
        for other, steps in similar["steps"].items():
            assert list(by_case.get_group(other)["Activity"])[-len(steps) - 1 :] == [case.last_activity, *steps]
        same_type += list(by_case["Loan type"].first()[similar.index] == "Mortgage")
    assert np.mean(same_type) > 0.9


def test_changes_are_those_between_the_two_runs_files(loans):
    project, earlier, before = loans.project("Loans"), loans.forecast_set(latest(loans)), forecasts(loans)
    add_events(loans, project, [read_export(loans, project, LogFiles(export_at(DAYS[1])))])
    after = forecasts(loans)
    both = after.join(before.add_suffix("_before"), how="inner")
    shift = (both["expected_end"] - both["expected_end_before"]) / pd.Timedelta(days=1)
    was_fine, is_fine = both["status_before"] == "ok", both["status"] == "ok"
    lists = {name: Changes.of(Cases(loans.forecast_set(latest(loans))), earlier, name) for name in LISTS}

    assert set(lists["turned"].rows["case_id"]) == set(both.index[was_fine & ~is_fine])
    assert set(lists["recovered"].rows["case_id"]) == set(both.index[is_fine & ~was_fine])
    assert lists["new"].counts["new"] == len(after) - len(both)
    movers = lists["movers"]
    assert list(movers.rows["case_id"]) == list(shift.abs().nlargest(SHOWN).index) != []
    for case, moves in movers.moves.items():
        assert moves["change"].sum() == pytest.approx(shift[case], abs=1e-4)


def test_a_stalled_case_is_likened_only_to_cases_that_waited_as_long(demo_workspace):
    forecasts = part_of(demo_workspace, "remaining-time")
    export = finished_export(forecasts)
    waits = (export.groupby("Case ID")["Start"].shift(-1) - export["End"]) / pd.Timedelta(days=1)
    for case in (
        Cases(forecasts).query("FROM cases WHERE NOT in_progress ORDER BY waiting_days DESC LIMIT 4").itertuples()
    ):
        lasted = set(export["Case ID"][(export["Activity"] == case.last_activity) & (waits > case.waiting_days)])
        similar = similar_cases(Cases(forecasts), case.case_id)
        assert len(similar) == min(10, len(lasted)) and set(similar.get("case_id", ())) <= lasted
