import pandas as pd
import pytest
import sqlalchemy as sa

from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions
from pipeline.logs.intake import LogFiles
from pipeline.logs.merging.memory import Renames
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.sending import add_destination, deliver
from pipeline.services.jobs import Jobs
from pipeline.services.refresh import add_events, read_export
from pipeline.services.train import start_retraining, train_first
from pipeline.services.undo import undo
from pipeline.workspace.database import Record
from tests.exports import DAYS, QUICKLY, export_at, forecasts, latest, renaming, saved, train_on, uploaded

SLOW = Condition(kpi="remaining-time", test="above", threshold=12)


def add(workspace, rows, **how):
    project = workspace.project("Loans")
    return add_events(workspace, project, [read_export(workspace, project, LogFiles(rows), **how)], force=True).run


def everything(workspace):
    """Return each row of the database, and each stored file."""
    workspace.cache.clear()  # Its first use stores a key.
    with workspace.database.read() as session:
        rows = {
            name: sorted(map(repr, session.execute(sa.select(table)))) for name, table in Record.metadata.tables.items()
        }
    files = workspace.folder / "files" / workspace.project("Loans").id
    return rows, {path: path.read_bytes() for path in files.rglob("*") if path.is_file()}


def alerts(workspace, *, closed=False):
    return {alert.case_id for alert in workspace.alert_store.alerts(workspace.project("Loans"), closed=closed)}


def test_undo_restores_every_row_and_file_one_update_at_a_time(loans):
    project = loans.project("Loans")
    add_rule(loans, latest(loans), SLOW)
    loans.work_store.mark_handled(project, sorted(alerts(loans))[:3], "Called")
    first = everything(loans)
    add(loans, export_at(DAYS[1]))
    second, closed, still_open = everything(loans), alerts(loans, closed=True), alerts(loans)
    wrong = renaming(export_at(DAYS[3]), "Check documents", "Verify").assign(Channel="Post")
    add(loans, wrong, renames=Renames(activities={"Verify": "Submit application"}))
    assert alerts(loans, closed=True) > closed > set() and alerts(loans) - still_open

    for earlier in (second, first):
        undo(loans, project)
        assert everything(loans) == earlier
    with pytest.raises(InputError, match="nothing to undo"):
        undo(loans, project)
    add(loans, export_at(DAYS[1]))
    assert (alerts(loans), alerts(loans, closed=True)) == (still_open, closed)


def test_a_retraining_goes_with_the_update_that_it_learnt_from(loans):
    project, before = loans.project("Loans"), everything(loans)
    add(loans, export_at(DAYS[1]))
    train_first(loans, start_retraining(loans, project, QUICKLY.model_copy(update={"kpis": {"late": KpiOptions()}})))
    with pytest.raises(InputError, match=r"KPIs .* have been changed"):
        undo(loans, project)
    assert [run.number for run in undo(loans, project, force=True).runs] == [3, 2]
    assert everything(loans) == before


def test_what_users_did_meanwhile_stays_and_unsent_digests_go(loans, webhook):
    project, before = loans.project("Loans"), forecasts(loans)
    add_destination(loans, project, webhook.destination)
    add(loans, export_at(DAYS[1]))
    add_rule(loans, latest(loans), SLOW)
    loans.work_store.mark_handled(project, [quick := before["prediction"].idxmin()])
    undo(loans, project)
    pd.testing.assert_frame_equal(forecasts(loans), before)
    assert alerts(loans) == set(before.index[before["prediction"] > 12])
    assert list(loans.work_store.states(project)) == [quick]
    deliver(loans, project)
    assert [body[:16] for _, body in webhook.messages] == [f"As of {latest(loans).clock:%Y-%m-%d}"]


def test_undo_is_refused_when_it_would_take_back_something_else(loans, tmp_path):
    project, seen = loans.project("Loans"), add(loans, export_at(DAYS[1]))
    add(loans, export_at(DAYS[2]))
    with pytest.raises(InputError, match="changed since you last looked"):
        undo(loans, project, latest_run=seen.id)
    job = Jobs(loans).add_events(project, uploaded(loans, export_at(DAYS[3])))
    with pytest.raises(InputError, match="has not finished"):
        undo(loans, project)
    Jobs(loans).cancel(job.id)
    train_on(loans, saved(export_at(DAYS[3]), tmp_path / "another.csv"))
    with pytest.raises(InputError, match="nothing to undo"):
        undo(loans, project)
