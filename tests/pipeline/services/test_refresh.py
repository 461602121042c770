import shutil

import pandas as pd
import pytest
import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.formats.writing import to_table
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.options import ReadOptions
from pipeline.logs.simulator import OUTCOMES
from pipeline.services.refresh import add_events, publish_pending, read_export, score_snapshot
from pipeline.services.train import start_retraining, start_training, train, train_first, train_one
from pipeline.workspace import Workspace, log_store
from pipeline.workspace.storage import Storage
from tests.exports import (
    DAYS,
    QUICKLY,
    export_at,
    forecasts,
    latest,
    running_in,
    saved,
    stored_events,
    train_on,
    whole_export,
)

HOUR = pd.Timedelta(hours=1)


@pytest.fixture
def bring(tmp_path):
    def bring(workspace, export, *, snapshot=False, progress=lambda *_: None, **options):
        project = workspace.project("Loans")
        read = read_export(workspace, project, LogFiles(saved(export, tmp_path / "export.csv")))
        use_case, what = (score_snapshot, read) if snapshot else (add_events, [read])
        return use_case(workspace, project, what, IntakeOptions(**options), progress)

    return bring


def open_events(workspace, run, case_id):
    log = workspace.log_store.current(run.log)
    return (log.cases["id"].take(log.case_of) == case_id).sum()


def once_at(stage, action):
    """Return a progress callback that lets another writer in, at a chosen point of this one's work."""
    pending = [action]
    return lambda now, done: pending.pop()() if pending and stage in now else None


def test_a_column_that_was_left_out_is_no_news_when_another_is_left_out_later(tmp_path):
    workspace, export = Workspace(tmp_path / "workspace"), saved(export_at(DAYS[0]), tmp_path / "log.csv")
    train_on(workspace, export, reading=ReadOptions(ignore=("Region",)))
    later = read_export(workspace, workspace.project("Loans"), LogFiles(export), ReadOptions(ignore=("Channel",)))
    assert not later.warnings and later.log.attributes["Channel"].isna().all()


def test_daily_updates_end_where_one_whole_export_would(loans, first_training, bring, tmp_path, monkeypatch):
    monkeypatch.setattr(log_store, "MAX_FOLDERS", 2)
    models = {forecast_set.model_id for forecast_set in latest(loans).forecast_sets}
    bring(loans, export_at(DAYS[1], since=DAYS[0]))
    bring(loans, export_at(DAYS[2], since=DAYS[0] - pd.Timedelta(days=30)))
    run = bring(loans, export_at(DAYS[3], since=DAYS[2])).run

    whole = ingest(LogFiles(saved(export_at(DAYS[3]), tmp_path / "whole.csv")), IntakeOptions())
    stored = loans.log_store.whole(run.log)
    pd.testing.assert_frame_equal(to_table(stored), to_table(whole.log), check_categorical=False)
    pd.testing.assert_frame_equal(stored.cases, whole.log.cases)
    assert (run.log.finished_cases, run.clock, len(run.log.archive)) == (whole.finished_cases, whole.clock, 2)
    assert {forecast_set.model_id for forecast_set in run.forecast_sets} == models

    at_once = Workspace(shutil.copytree(first_training, tmp_path / "other"))
    bring(at_once, export_at(DAYS[3]), snapshot=True)
    assert set(forecasts(loans).index) == running_in(export_at(DAYS[3]))
    pd.testing.assert_frame_equal(forecasts(loans), forecasts(at_once))


@pytest.mark.parametrize("snapshot", [False, True])
def test_the_same_export_again_changes_nothing(loans, bring, snapshot):
    first, again = (bring(loans, export_at(DAYS[1]), snapshot=snapshot) for _ in range(2))
    assert again.run.id == first.run.id
    assert "Nothing is new" in again.warnings[-1]
    assert stored_events(loans) == len(export_at(DAYS[1]))


def test_adding_events_leaves_the_finished_cases_unread(loans, bring):
    (archive,) = latest(loans).log.archive
    (loans.storage.local(latest(loans).project_id, archive) / "events.parquet").write_text("unreadable")
    bring(loans, export_at(DAYS[1], since=DAYS[0]))
    assert set(forecasts(loans).index) == running_in(export_at(DAYS[1]))


def test_a_finished_case_reopens_with_its_history_and_unseen_values(loans, bring):
    before = latest(loans).log
    history = whole_export()[whole_export()["Case ID"] == "L00001"]
    run = bring(loans, history.tail(1).assign(Activity="Appeal", Resource="Lawyer 1", Start=DAYS[1], End=DAYS[1])).run
    assert forecasts(loans).loc["L00001", "last_activity"] == "Appeal"
    assert open_events(loans, run, "L00001") == len(history) + 1
    assert (run.log.running_cases, run.log.finished_cases) == (before.running_cases + 1, before.finished_cases - 1)


def test_a_snapshot_scores_only_its_own_cases_and_loses_no_history(loans, bring):
    finished = latest(loans).log.finished_cases
    kept, absent = sorted(running_in(export_at(DAYS[0])))[:2]
    today = export_at(DAYS[0])
    cut_short = today[today["Case ID"] == "L00001"].head(2)
    few = pd.concat([today[today["Case ID"] == kept], cut_short])
    scored = bring(loans, few, snapshot=True, endings=EndingOptions(end_activities=OUTCOMES))
    assert set(forecasts(loans).index) == {kept, "L00001"}
    assert "have left the run" in " ".join(scored.warnings)

    bring(loans, today[today["Case ID"] == kept], snapshot=True)
    run = bring(loans, today[today["Case ID"] == absent].tail(1)).run
    assert loans.log_store.whole(run.log).finished.sum() == run.log.finished_cases == finished
    assert open_events(loans, run, absent) == (today["Case ID"] == absent).sum()


def test_a_snapshot_of_only_the_latest_events_keeps_the_beginnings_of_its_cases(loans, bring):
    news = export_at(DAYS[1], since=DAYS[0])
    stored = loans.log_store.whole(bring(loans, news, snapshot=True).run.log)
    lengths = to_table(stored)["case_id"].value_counts().to_dict()
    for case in news["Case ID"].unique():
        assert lengths[case] == (export_at(DAYS[1])["Case ID"] == case).sum()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.assign(Start=rows["Start"].dt.floor("min"), End=rows["End"].dt.floor("min")), "other times"),
        (lambda rows: rows.assign(Start=rows["Start"] - HOUR, End=rows["End"] - HOUR), "other times"),
        (
            lambda rows: rows.assign(End=rows["End"].mask(rows.index == 0, pd.Timestamp.now("UTC") + 99 * HOUR)),
            "future",
        ),
    ],
)
def test_times_that_would_spoil_the_stored_log_are_refused(loans, bring, spoil, message):
    with pytest.raises(InputError, match=message):
        bring(loans, spoil(export_at(DAYS[1])))
    assert stored_events(loans) == len(export_at(DAYS[0]))


@pytest.mark.parametrize("snapshot", [False, True])
@pytest.mark.parametrize("respell", [int, float])
def test_ids_that_were_taken_for_numbers_are_refused(bring, tmp_path, respell, snapshot):
    first, later = (export_at(day).replace({"Case ID": {"L": ""}}, regex=True) for day in DAYS[:2])
    train_on(workspace := Workspace(tmp_path / "digits"), saved(first, tmp_path / "first.csv"))
    with pytest.raises(InputError, match="writes the ids in 'Case ID' differently"):
        bring(workspace, later.assign(**{"Case ID": later["Case ID"].map(respell)}), snapshot=snapshot)


def test_late_events_find_their_place(bring, tmp_path):
    today, workspace = export_at(DAYS[0]), Workspace(tmp_path / "late")
    late = today.sample(frac=0.3, random_state=0)
    train_on(workspace, saved(today.drop(late.index), tmp_path / "first.csv"))
    stored = workspace.log_store.whole(bring(workspace, late).run.log)
    assert to_table(stored)["activity"].tolist() == today["Activity"].tolist()


def test_a_replay_moves_on_without_seeing_the_future(loans, bring, tmp_path):
    replay = Workspace(tmp_path / "replay")
    train_on(replay, saved(whole_export(), tmp_path / "all.csv"), as_of=latest(loans).clock.isoformat())
    assert latest(replay).log.is_replay
    for workspace in (replay, loans):
        bring(workspace, export_at(DAYS[1], since=DAYS[0]))
    assert latest(replay).clock == latest(loans).clock
    assert stored_events(replay) == len(whole_export())
    assert forecasts(replay)["actual"].notna().any()
    pd.testing.assert_series_equal(forecasts(replay)["prediction"], forecasts(loans)["prediction"])

    project = replay.project("Loans")
    add_events(replay, project, [], IntakeOptions(as_of=DAYS[3].isoformat()))
    assert set(forecasts(replay).index) == running_in(export_at(DAYS[3]))
    with pytest.raises(InputError, match="cannot turn it back"):
        add_events(replay, project, [], IntakeOptions(as_of=DAYS[0].isoformat()))


def test_cases_declared_running_stay_so_until_they_have_news(bring, tmp_path):
    workspace, today = Workspace(tmp_path / "declared"), export_at(DAYS[0])
    declared = running_in(today) | {"L00001"}
    is_running = today["Case ID"].isin(declared)
    files = LogFiles(
        saved(today[~is_running], tmp_path / "a.csv"), running=saved(today[is_running], tmp_path / "b.csv")
    )
    train(workspace, "Loans", ingest(files, IntakeOptions()), QUICKLY)
    assert set(forecasts(workspace).index) == declared
    bring(workspace, export_at(DAYS[1]))
    assert set(forecasts(workspace).index) == running_in(export_at(DAYS[1])) | {"L00001"}


def test_two_writers_of_events_keep_both(loans, bring):
    news = export_at(DAYS[1], since=DAYS[0])
    odd = news["Case ID"].str[-1].astype(int) % 2 == 1
    bring(loans, news[odd], progress=once_at("Explaining", lambda: bring(Workspace(loans.folder), news[~odd])))
    assert (latest(loans).number, stored_events(loans)) == (3, len(export_at(DAYS[1])))
    assert set(forecasts(loans).index) == running_in(export_at(DAYS[1]))


def test_retraining_keeps_the_events_that_came_meanwhile(loans, bring):
    meanwhile = once_at("Checking", lambda: bring(loans, export_at(DAYS[1])))
    training = train_first(loans, start_retraining(loans, loans.project("Loans")), meanwhile).training
    assert (latest(loans).training_id, latest(loans).number) == (training.id, 3)
    assert set(forecasts(loans).index) == running_in(export_at(DAYS[1]))


def test_retraining_cannot_bring_back_a_replaced_log(loans, tmp_path):
    stale = start_retraining(loans, loans.project("Loans"))
    fresh = train_on(loans, saved(export_at(DAYS[2]), tmp_path / "new.csv")).training
    with pytest.raises(InputError, match="another log"):
        train_one(loans, stale, "remaining-time", "catboost")
    assert latest(loans).training_id == fresh.id


def test_a_run_waits_for_every_kpi(loans, tmp_path):
    settings = QUICKLY.model_copy(update={"kpis": dict.fromkeys(["late", "remaining-time"], KpiOptions())})
    intake = ingest(LogFiles(saved(export_at(DAYS[1]), tmp_path / "new.csv")), IntakeOptions())
    training = start_training(loans, loans.project("Loans"), intake, settings)
    train_one(loans, training, "remaining-time", "catboost")
    assert latest(loans).number == 1
    for _ in range(2):
        train_one(loans, training, "late", "catboost")
    assert (latest(loans).number, len(latest(loans).forecast_sets), latest(loans).find().kpi) == (2, 2, "late")


@pytest.mark.parametrize("work", ["train", "add"])
def test_a_kill_at_any_write_leaves_the_previous_run_whole(loans, bring, tmp_path, monkeypatch, work):
    """A copy of the folder, taken between two writes, is what a kill at that instant would leave."""
    before, left_behind = forecasts(loans), []

    def kill_here(*_):
        left_behind.append(shutil.copytree(loans.folder, tmp_path / f"killed {len(left_behind)}"))

    def after_a_statement(connection, cursor, statement, *_):
        if not statement.startswith(("SELECT", "BEGIN")):
            kill_here()

    make_folder = Storage._make_folder  # Called before each file is written.
    monkeypatch.setattr(Storage, "_make_folder", lambda *arguments: (make_folder(*arguments), kill_here()))
    sa.event.listen(loans.database.engine, "after_cursor_execute", after_a_statement)
    if work == "train":
        train_on(loans, saved(export_at(DAYS[1]), tmp_path / "new.csv"))
    else:
        bring(loans, export_at(DAYS[1]))
    monkeypatch.undo()

    assert len(left_behind) > 20
    assert any((folder / "casecast.db-journal").exists() for folder in left_behind)
    for folder in left_behind:
        survivor = Workspace(folder)
        pd.testing.assert_frame_equal(forecasts(survivor), before)
        assert stored_events(survivor) == len(export_at(DAYS[0]))
    bring(survivor, export_at(DAYS[1]))
    assert set(forecasts(survivor).index) == running_in(export_at(DAYS[1]))


def test_a_slower_model_joins_the_runs_that_came_meanwhile_and_those_after(bring, tmp_path):
    workspace, both = Workspace(tmp_path / "both"), QUICKLY.model_copy(update={"models": ("catboost", "lstm")})
    training = train_on(workspace, saved(export_at(DAYS[0]), tmp_path / "log.csv"), both)
    assert latest(workspace).models("remaining-time") == ["catboost"]
    train_one(
        workspace, training, "remaining-time", "lstm", once_at("Checking", lambda: bring(workspace, export_at(DAYS[1])))
    )
    bring(workspace, export_at(DAYS[2]))
    publish_pending(workspace, training.training)
    runs = workspace.runs(workspace.project("Loans"))
    for run, day in zip(reversed(runs), DAYS[:3], strict=True):
        assert set(workspace.forecast_set(run, model="lstm").segments()["case_id"]) == running_in(export_at(day))
