"""Backups, and the stored workspace that every later version must open."""

import pandas as pd
import pytest

from dashboard.cli import main
from pipeline.core.errors import InputError
from pipeline.logs.intake import LogFiles
from pipeline.results.forecast_set import forecast
from pipeline.services.jobs import Jobs
from pipeline.services.refresh import add_events, publish_pending, read_export
from pipeline.workspace import Settings, Workspace
from pipeline.workspace.backup import back_up, restore
from pipeline.workspace.run_store import folders_in_use
from tests.exports import DAYS, do_jobs, export_at, forecasts, latest, running_in, saved, uploaded
from tests.team import FORECASTS, PASSWORD


def assert_forecasts_as_stored(workspace, folder):
    """Both those that were stored, and those that the stored models make now."""
    expected, run = pd.read_csv(FORECASTS, dtype={"case_id": str}).set_index("case_id"), latest(workspace)
    for model in expected:
        forecast_set = workspace.forecast_set(run, model=model)
        for one in (forecast_set, forecast(forecast_set.model, workspace.log_store.current(run.log), run.clock)):
            found = one.view().forecasts().set_index("case_id")["prediction"]
            assert found.to_dict() == pytest.approx(expected[model].to_dict(), rel=1e-4)


def test_the_stored_workspace_opens_forecasts_the_same_and_takes_new_events(stored, tmp_path):
    assert_forecasts_as_stored(stored, tmp_path)
    project, export = stored.project("Loans"), export_at(DAYS[1])
    assert stored.members.roles(stored.accounts.check_password("owner", PASSWORD, "here")) == {project.id: "owner"}
    scored = add_events(stored, project, [read_export(stored, project, LogFiles(saved(export, tmp_path / "new.csv")))])
    publish_pending(stored, scored.run.training)
    assert set(stored.forecast_set(latest(stored), model="lstm").segments()["case_id"]) == running_in(export)


def test_a_backup_moves_to_a_teams_servers_and_back(stored, machine, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["backup", str(tmp_path / "first.zip"), "--workspace", str(stored.folder)])
    restore(Workspace(machine()), tmp_path / "first.zip")
    team, file = Workspace(machine()), tmp_path / "team.zip"
    upload, key = uploaded(team, export_at(DAYS[1])), team.accounts.cookie_key()
    back_up(team, file)
    with pytest.raises(SystemExit, match="0"):
        main(["restore", str(file), "--workspace", str(tmp_path / "laptop")])

    laptop = Workspace(tmp_path / "laptop")
    assert_forecasts_as_stored(laptop, tmp_path)
    pd.testing.assert_frame_equal(forecasts(laptop), forecasts(team))
    assert laptop.uploads.path(laptop.uploads.get(upload.id)).read_bytes() == team.uploads.path(upload).read_bytes()
    assert len(laptop.work_store.states(laptop.project("Loans"))) == 1
    assert laptop.accounts.cookie_key() != key
    for workspace in (team, laptop):
        assert workspace.accounts.check_password("owner", PASSWORD, "here").name == "owner"


def test_nothing_is_overwritten_and_no_backup_is_half_written(stored, tmp_path):
    back_up(stored, tmp_path / "whole.zip")
    with pytest.raises(InputError, match="already has projects"):
        restore(stored, tmp_path / "whole.zip")
    with pytest.raises(InputError, match="damaged"):
        restore(Workspace(tmp_path / "empty"), FORECASTS)
    run = latest(stored)
    stored.storage.remove(run.project_id, run.find().id)
    with pytest.raises(InputError, match="missing"):
        back_up(stored, tmp_path / "backup.zip")
    assert not (tmp_path / "backup.zip").exists()


@pytest.mark.slow
@pytest.mark.parametrize("servers", ["SQLite", "PostgreSQL and S3"])
def test_a_backup_under_a_live_feed_restores_the_instant_at_which_it_began(request, loans, tmp_path, servers):
    settings = Settings(folder=loans.folder, keep_runs=2)
    if servers != "SQLite":
        back_up(loans, tmp_path / "first.zip")
        restore(Workspace(settings := request.getfixturevalue("machine")(keep_runs=2)), tmp_path / "first.zip")
    live, published = Workspace(settings), {1: forecasts(loans)}
    days = iter(pd.date_range(DAYS[0], DAYS[3], periods=5)[1:])

    def feed():
        Jobs(live).add_events(live.project("Loans"), uploaded(live, export_at(next(days))))
        do_jobs(live)
        published[latest(live).number] = forecasts(live)

    feed()
    # The backup is as slow as can be: before it reads its first file, the feed prunes every run that it names.
    reader = Workspace(settings)
    read_folder = reader.storage.original

    def read_late(owner, folder):
        while len(published) < 4:
            feed()
        return read_folder(owner, folder)

    reader.storage.original = read_late
    back_up(reader, tmp_path / "backup.zip")
    project = live.project("Loans")
    assert [run.number for run in live.runs(project)] == [4, 3]
    with live.database.read() as session:
        assert live.storage.folders(project.id) == folders_in_use(session, project.id)

    restore(restored := Workspace(tmp_path / "restored"), tmp_path / "backup.zip")
    assert [run.number for run in restored.runs(project)] == [2, 1]
    for run in restored.runs(project):
        pd.testing.assert_frame_equal(forecasts(restored, run), published[run.number])
    Jobs(restored).add_events(project, uploaded(restored, export_at(DAYS[3])))
    do_jobs(restored)
    assert set(forecasts(restored).index) == running_in(export_at(DAYS[3]))
