"""A log that is stored in partitions and learned from a sample, with both made tiny."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from pipeline.analysis import export
from pipeline.analysis.cases import Cases
from pipeline.core.errors import InputError
from pipeline.logs import limits, sampling
from pipeline.logs.formats.files import read_table
from pipeline.logs.formats.writing import to_table, write_table
from pipeline.logs.in_order import tables_in_order
from pipeline.logs.intake import IntakeOptions, LogFiles, ingest
from pipeline.logs.merging.memory import Renames
from pipeline.logs.merging.overlay import overlay
from pipeline.logs.options import ReadOptions
from pipeline.logs.simulator import CUT_OFF, OUTCOMES, simulate
from pipeline.results import slices
from pipeline.services.jobs.process import do_job
from pipeline.services.log_update import Updater
from pipeline.services.projects import clear_leftovers
from pipeline.services.refresh import add_events, memory_of, read_export
from pipeline.services.scoring import score
from pipeline.services.train import TrainingSettings, resume, start_training, train
from pipeline.workspace import Workspace
from pipeline.workspace.job_store import Job

SETTINGS = TrainingSettings(kpis={"remaining-time": {}}, models=("catboost",), learning={"effort": "quick"})
OPTIONS = IntakeOptions(endings={"end_activities": OUTCOMES})
DAY = pd.Timedelta(days=1)


@pytest.fixture(scope="module")
def rows():
    return simulate(1500, running_share=0.2).sample(frac=1, random_state=0)


@pytest.fixture(scope="module")
def trained(rows, tmp_path_factory):
    """A workspace with the projects One and Many, and their intakes and plans."""
    folder, found = tmp_path_factory.mktemp("large"), {}
    write_table(rows, folder / "log.parquet")
    workspace = Workspace(folder / "workspace")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "MAX_EVENTS", len(rows) // 2)
        patch.setattr(sampling, "MIN_FINISHED", 10)
        for name, size in (("One", limits.PARTITION_BYTES), ("Many", 700_000)):
            patch.setattr(limits, "PARTITION_BYTES", size)
            intake = ingest(LogFiles(folder / "log.parquet"), OPTIONS)
            found[name] = intake, train(workspace, name, intake, SETTINGS)
        yield workspace, found


def forecasts(workspace, name):
    return workspace.forecast_set(workspace.runs(workspace.project(name))[-1])


def test_many_partitions_give_the_forecasts_of_one(trained):
    workspace, found = trained
    assert [len(plan.training.log.archive) > 3 for _, plan in found.values()] == [False, True]
    one, many = (forecasts(workspace, name) for name in found)
    assert dict(many.info) == dict(one.info) | {"average_days": pytest.approx(one.info.average_days)}
    assert_frame_equal(one.running.forecasts(), many.running.forecasts())
    assert_frame_equal(one.running.influencers(), many.running.influencers())


def test_another_process_draws_the_same_sample(trained):
    workspace, found = trained
    plan = found["Many"][1]
    resumed = resume(workspace, plan.training)
    assert resumed.share == plan.share == pytest.approx(0.5, abs=0.001)
    assert_frame_equal(to_table(resumed.log), to_table(plan.log), check_categorical=False)


def test_the_counts_are_of_all_cases(trained, rows):
    made = forecasts(trained[0], "Many")
    cases = rows.groupby("Case ID").agg(start=("Start", "min"))
    cases["end"] = rows[rows["Activity"].isin(OUTCOMES)].set_index("Case ID")["End"]
    early = cases[cases["start"] <= (coverage := made.model.cohort.coverage).started_by]

    assert (made.info.finished_cases, made.info.running_cases) == (cases["end"].count(), cases["end"].isna().sum())
    assert made.info.average_days == pytest.approx((cases["end"] - cases["start"]).mean() / DAY)
    assert (coverage.eligible, coverage.still_open) == (early["end"].count(), early["end"].isna().sum())
    assert len(made.model.cohort.whole.cases) < 0.6 * coverage.eligible


def test_news_of_cases_in_every_partition(trained, rows, tmp_path):
    workspace, found = trained
    ended = rows[rows["Activity"].isin(OUTCOMES) & rows["End"].notna()].head(30)
    later = CUT_OFF + pd.Timedelta(hours=1)
    write_table(
        ended.assign(Activity=["Send reminder", OUTCOMES[0]] * 15, Start=later, End=later), tmp_path / "new.csv"
    )
    store, versions = workspace.log_store, []
    for project in map(workspace.project, found):
        scored = add_events(workspace, project, [read_export(workspace, project, LogFiles(tmp_path / "new.csv"))])
        assert scored.change.reopened_cases == 15
        versions.append(scored.run.log)

    one, many = versions
    assert many.finished_cases == one.finished_cases == found["One"][0].finished_cases - 15
    assert_frame_equal(to_table(store.whole(many)), to_table(store.whole(one)))
    assert sum(len(log.events) for log in store.partitions(many)) == len(rows) + 30
    assert len(store.cases(many, ended["Case ID"].tolist()).cases) == 30
    assert len(store.finished_since(many, later).log.cases) == 15


def test_of_a_whole_new_export_only_the_news_is_held(trained, rows, tmp_path, monkeypatch):
    workspace, _ = trained
    ended = rows[rows["Activity"].isin(OUTCOMES) & rows["End"].notna()].tail(10)
    later = CUT_OFF + pd.Timedelta(hours=2)
    news = ended.assign(Activity="Send reminder", Start=later, End=later)
    write_table(pd.concat([rows, news]).rename(columns={"Case ID": "Loan"}), tmp_path / "all.parquet")
    changes, held, logs = [], [], []
    for name, size in (("One", 2**30), ("Many", 700_000)):
        monkeypatch.setattr(limits, "PARTITION_BYTES", size)
        project, renames = workspace.project(name), Renames(columns={"Loan": "Case ID"})
        export = read_export(workspace, project, LogFiles(tmp_path / "all.parquet"), renames=renames)
        update = Updater(
            workspace.log_store,
            (run := workspace.latest_run(project)).log,
            memory_of(workspace, run),
            export.options,
            [export],
        ).with_events(IntakeOptions())
        changes.append(update.change)
        held.append(len(export.log.events))
        logs.append(to_table(overlay([update.archived, update.current])))

    assert changes[0] == changes[1]
    assert (changes[1].new_events, changes[1].known_events, changes[1].reopened_cases) == (10, len(rows), 10)
    assert held[1] < held[0] / 4
    assert_frame_equal(*logs, check_categorical=False)
    monkeypatch.setattr(limits, "MAX_ADDED_EVENTS", 1000)
    with pytest.raises(InputError, match="limit for adding"):
        read_export(workspace, project, LogFiles(tmp_path / "all.parquet"), renames=renames)


def test_cancelling_while_storing_leaves_no_folder(trained):
    workspace, found = trained
    project = workspace.create_project("Cancelled")

    def cancel(_, done):
        if done > 0.4:
            assert workspace.storage.folders(project.id)
            raise SystemExit

    with pytest.raises(SystemExit):
        start_training(workspace, project, found["Many"][0], SETTINGS, cancel)
    assert not workspace.storage.folders(project.id)


def test_converting_gives_the_same_file(trained, tmp_path):
    for name, (intake, _) in trained[1].items():
        write_table(tables_in_order(intake.partitions), tmp_path / f"{name}.csv", "Europe/Rome")
    assert (tmp_path / "One.csv").read_bytes() == (tmp_path / "Many.csv").read_bytes()


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_an_export_in_batches_is_the_whole_one(trained, tmp_path, monkeypatch, ending):
    cases = Cases(forecasts(trained[0], "Many"))
    for name, size in (("whole", 10_000), ("batches", 110)):
        monkeypatch.setattr(export, "CASES_AT_ONCE", size)
        write_table(export.export_batches(cases, "prediction"), tmp_path / f"{name}.{ending}")
    whole, batches = (read_table(tmp_path / f"{name}.{ending}", ReadOptions()) for name in ("whole", "batches"))
    assert list(batches.columns) == list(whole.columns)
    assert len(whole) > 220
    for name, column in whole.columns.items():
        assert batches[name].text().categorical().equals(column.text().categorical())


def _by_key(view):
    """Slices number the influencers in another order."""
    cases, players = view.cases.read(), view.players.read().set_index("player")
    effects = view.influencers().sort_values(["case_id", "key"], ignore_index=True)
    return (
        cases.assign(main_player=cases["main_player"].map(players["key"])),
        effects,
        view.history.read(),
        view.stretches.read(),
    )


@pytest.mark.parametrize("helped", [False, True])
def test_slices_give_the_same_forecasts_whoever_makes_them(trained, monkeypatch, helped):
    workspace, found = trained
    plan, whole, store = found["Many"][1], forecasts(workspace, "Many"), workspace.job_store
    owner, done, stages = plan.training.project_id, [], []
    folders = workspace.storage.folders(owner)
    monkeypatch.setattr(slices, "MAX_EVENTS", len(plan.current.events) * 4 // 5)
    own_job = store.claim(store.add(Job(project_id=owner, kind="score", title="Score")).id) if helped else None

    def help_twice(stage, _):
        stages.append(stage)
        if helped and not done:
            good, failing, _ = store.ready()
            do_job(workspace, store.claim(good.id))
            store.fail(store.claim(failing.id), "Out of memory")
            done.append(store.get(good.id).state)

    made = score(workspace, owner, whole.model, plan.current, plan.training.log.clock, help_twice)
    assert done == ["done"] * helped
    assert stages.count("Explaining running cases") == 4 - helped
    assert dict(made.info) == dict(whole.info) | {"implied_error": pytest.approx(whole.info.implied_error)}
    for ours, theirs in zip(_by_key(made.running), _by_key(whole.running), strict=True):
        assert_frame_equal(ours, theirs)
    assert_frame_equal(to_table(made.running.log(None)), to_table(whole.running.log(None)), check_categorical=False)
    workspace.trash.empty()
    assert (workspace.storage.folders(owner), store.find(Job.kind == "slice")) == (folders, [])
    if own_job:
        store.cancel(own_job)


def test_the_offers_of_a_killed_job_are_cleared(trained):
    workspace, found = trained
    owner = found["Many"][1].training.project_id
    folders = {name: workspace.storage.put_stream(owner, "file", [b"x"])[0] for name in ("model", "cases", "forecasts")}
    workspace.job_store.add(Job(kind="slice", title="Slice", arguments={"project": owner, **folders}))
    clear_leftovers(workspace)
    assert not workspace.job_store.find(Job.kind == "slice")
    assert workspace.storage.folders(owner).isdisjoint(folders.values())
