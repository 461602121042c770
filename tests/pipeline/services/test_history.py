"""The case history, against the simulated bank's raw export."""

import shutil

import numpy as np
import pandas as pd
import pytest

from pipeline.kpis import KpiOptions
from pipeline.logs.intake import IntakeOptions, LogFiles
from pipeline.logs.simulator import CANCELLED, OUTCOMES
from pipeline.services import history
from pipeline.services.refresh import add_events, read_export, score_snapshot
from pipeline.services.results import results_of
from pipeline.services.train import start_retraining, train_first
from pipeline.services.undo import undo
from pipeline.workspace import Workspace
from pipeline.workspace.backup import back_up, restore
from tests.exports import DAYS, QUICKLY, export_at, latest, running_in, saved, train_on, whole_export

CLOCKS = [DAYS[0] + pd.Timedelta(days=6 * step) for step in range(7)]
TIME, CANCELS, COST, OUTCOME = (
    "remaining-time",
    f"occurs:{CANCELLED}",
    "total-cost:Cost",
    "outcome:" + ",".join(OUTCOMES),
)
KPIS = {
    TIME: KpiOptions(target=["15d"]),
    CANCELS: KpiOptions(),
    COST: KpiOptions(target=["900"]),
    OUTCOME: KpiOptions(),
}


def add(workspace, rows, **options):
    project = workspace.project("Loans")
    return add_events(
        workspace, project, [read_export(workspace, project, LogFiles(rows))], IntakeOptions(**options)
    ).run


def stored(workspace, kpi=TIME):
    return workspace.history_store.cases(latest(workspace), kpi).set_index("case_id").sort_index()


@pytest.fixture(scope="module")
def replayed(tmp_path_factory):
    """A replay, whose stored log holds the future, that keeps two runs; and every forecast that its runs made."""
    folder = tmp_path_factory.mktemp("replayed")
    workspace = Workspace(Workspace(folder / "workspace").settings.model_copy(update={"keep_runs": 2}))
    settings = QUICKLY.model_copy(update={"kpis": KPIS})
    train_on(workspace, saved(whole_export(), folder / "log.csv"), settings, as_of=CLOCKS[0].isoformat())
    made = []
    for clock in CLOCKS:
        if clock > CLOCKS[0]:
            add_events(workspace, workspace.project("Loans"), [], IntakeOptions(as_of=clock.isoformat()))
        made += [workspace.forecast_set(latest(workspace), kpi).running.cases.read().assign(kpi=kpi) for kpi in KPIS]
    return workspace, pd.concat(made)


def raw_cases():
    rows = export_at(CLOCKS[-1])
    endings = rows[rows["Activity"].isin(OUTCOMES) & rows["End"].notna()].set_index("Case ID")
    cases = rows.groupby("Case ID").agg(start=("Start", "min"), cost=("Cost", "sum"))
    cases = cases.assign(end=endings["End"], ending=endings["Activity"].astype(str))
    return cases.assign(due=cases["start"] + pd.Timedelta(days=15))


def test_each_case_keeps_its_first_and_last_forecast_and_how_it_turned_out(replayed):
    workspace, made = replayed
    assert len(workspace.runs(workspace.project("Loans"))) < len(CLOCKS)
    for kpi, forecasts in made.groupby("kpi"):
        cases, by_case = stored(workspace, kpi), forecasts.groupby("case_id")
        raw = raw_cases().loc[cases.index]
        assert cases["first_prediction"].to_dict() == by_case["prediction"].first().to_dict()
        assert cases["last_prediction"].to_dict() == by_case["prediction"].last().to_dict()
        assert cases["ended_at"].equals(raw["end"].rename("ended_at")) and 0 < raw["end"].count() < len(raw)
        if kpi == OUTCOME:
            assert cases["actual_label"].dropna().to_dict() == raw["ending"].dropna().to_dict()
            continue
        wrong = {
            TIME: raw["end"].fillna(CLOCKS[-1]) > raw["due"],
            CANCELS: raw["ending"] == CANCELLED,
            COST: raw["cost"] > 900,
        }[kpi]
        assert 0 < wrong.sum() < len(wrong)
        np.testing.assert_array_equal(cases["went_wrong"], wrong.astype(float).where(wrong | raw["end"].notna()))
    cases = stored(workspace)
    took = (raw_cases()["end"][cases.index] - cases["first_clock"]) / pd.Timedelta(days=1)
    np.testing.assert_allclose(cases["actual"], took)


def test_the_months_count_what_the_raw_log_shows(replayed):
    workspace, made = replayed
    forecasts = made[made["kpi"] == TIME]
    first = forecasts.drop_duplicates("case_id").query("status != 'over'").set_index("case_id")
    cases = first.join(raw_cases()[["end", "due"]].add_prefix("raw_"))
    cases = cases.assign(
        late=cases["raw_end"].fillna(CLOCKS[-1]) > cases["raw_due"],
        flagged=cases.index.isin(forecasts.query("status == 'heading'")["case_id"]),
    )
    expected = [
        (month, len(one), (one["raw_end"].isna() & ~one["late"]).sum(), one["late"].sum(), one["flagged"].sum())
        for month, one in cases.groupby(cases["clock"].dt.strftime("%Y-%m"))
    ]
    months = results_of(workspace, latest(workspace)).months()
    assert list(months[["month", "cases", "still_open", "happened", "flagged"]].itertuples(False, None)) == expected
    assert months["expected"].sum() == pytest.approx(first["chance_over"].sum())
    assert months["mature"].tolist() == [True, False] and pd.isna(months["error"].iloc[-1])


def test_a_backup_holds_the_history(replayed, tmp_path):
    back_up(replayed[0], tmp_path / "backup.zip")
    restore(restored := Workspace(tmp_path / "restored"), tmp_path / "backup.zip")
    pd.testing.assert_frame_equal(stored(restored), stored(replayed[0]))


def test_neither_a_crash_nor_an_undone_update_nor_a_rival_writer_leaves_a_trace(loans, tmp_path, monkeypatch):
    plain, project = Workspace(shutil.copytree(loans.folder, tmp_path / "plain")), loans.project("Loans")
    for day in DAYS[1:3]:
        add(plain, export_at(day))

    add(loans, export_at(DAYS[3]))
    undo(loans, project)
    extend, upsets = history.extended_history, [lambda: add(loans, export_at(DAYS[1])), lambda: 1 / 0]

    def upset(*arguments):
        folders = extend(*arguments)
        if upsets:
            upsets.pop()()
        return folders

    monkeypatch.setattr(history, "extended_history", upset)
    with pytest.raises(ZeroDivisionError):
        add(loans, export_at(DAYS[2]))
    assert add(loans, export_at(DAYS[2])).number == 3
    pd.testing.assert_frame_equal(stored(loans), stored(plain))


def test_a_case_that_drops_out_of_the_exports_is_lost_until_its_ending_comes(loans):
    project, first = loans.project("Loans"), stored(loans)
    case = min(running_in(export_at(DAYS[0])) - running_in(export_at(DAYS[2])))
    without = export_at(DAYS[1]).query("`Case ID` != @case")
    score_snapshot(loans, project, read_export(loans, project, LogFiles(without)), force=True)
    assert stored(loans)["state"][case] == "lost"
    add(loans, export_at(DAYS[2]))
    assert stored(loans).loc[case, ["state", "first_prediction"]].tolist() == [
        "finished",
        first["first_prediction"][case],
    ]


def test_a_case_is_judged_by_the_target_of_its_first_forecast(loans):
    def retrain(target):
        settings = QUICKLY.model_copy(update={"kpis": {TIME: KpiOptions(target=[target])}})
        train_first(loans, start_retraining(loans, loans.project("Loans"), settings))

    retrain("15d")  # At the clock of the first run, so it takes that one's place.
    early = stored(loans).index
    add(loans, export_at(DAYS[1]))
    retrain("400d")
    clock = add(loans, export_at(DAYS[3])).clock
    cases, raw = stored(loans), raw_cases()
    late = raw["end"].fillna(clock).clip(upper=clock) > raw["due"]
    assert set(cases.index[cases["went_wrong"] == 1]) == set(early[late[early]]) != set()
