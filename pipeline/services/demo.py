"""A project to look at before bringing a log: a simulated bank's loan applications."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pipeline.core.progress import Progress, shares, silent
from pipeline.kpis import KpiOptions, Sla
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import Intake, IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CALL, CANCELLED, CUT_OFF, OUTCOMES, simulate
from pipeline.models.fitting import LearningOptions
from pipeline.services.refresh import add_events, require_run
from pipeline.services.train import TrainingSettings, start_training, train_first
from pipeline.workspace import Project, Workspace

NAME = "Loan applications (demo)"
CASES = 3_000
PAST = pd.date_range(end=CUT_OFF - pd.Timedelta(days=1), periods=16, freq="7D")

SETTINGS = TrainingSettings(
    kpis={
        "late": KpiOptions(),
        "remaining-time": KpiOptions(),
        "total-cost:Cost": KpiOptions(currency="€"),
        f"occurs:{CANCELLED}": KpiOptions(),
    },
    sla=Sla.model_validate({"target": ["20bd"], "working_hours": "Mon-Fri 08:00-17:00"}),
    levers=(CALL,),
    lever_costs=(f"{CALL}:2%",),
    learning=LearningOptions(effort="quick"),
)


def demo_log(progress: Progress = silent, as_of: pd.Timestamp | None = None) -> Intake:
    progress("Simulating a bank's loan process", 0)
    options = IntakeOptions(
        endings=EndingOptions(end_activities=OUTCOMES), as_of=None if as_of is None else as_of.isoformat()
    )
    with TemporaryDirectory() as scratch:
        export = Path(scratch) / "loans.parquet"
        simulate(CASES, calls=True).to_parquet(export)
        return ingest(LogFiles(export), options, progress)


def is_trained(workspace: Workspace, project: Project) -> bool:
    """The runs of `replay_past` do not count."""
    return (run := workspace.latest_run(project)) is not None and not (run.log.is_replay and run.clock in PAST)


def replay_past(workspace: Workspace, project: Project, progress: Progress = silent) -> None:
    """Give Results something true to show: train the first KPI at an earlier clock, move that on week by week, and
    record the calls that the bank made to running cases. If this is cut short, it goes on from where it was."""
    if not workspace.latest_run(project):
        first = {"kpis": dict([next(iter(SETTINGS.kpis.items()))]), "models": ("catboost",)}
        settings = SETTINGS.model_copy(update=first | {"levers": (), "lever_costs": ()})
        train_first(workspace, start_training(workspace, project, demo_log(as_of=PAST[0]), settings))
    calls = simulate(CASES, calls=True).query("Activity == @CALL")
    for clock, share in shares(PAST[require_run(workspace, project).clock < PAST], progress):
        share("Replaying the bank's last weeks", 0)
        run = require_run(workspace, project)
        running = workspace.forecast_set(run).running.cases.read(["case_id"])["case_id"]
        made = calls[calls["End"].between(run.clock, clock, "right") & calls["Case ID"].isin(running)]
        for case_id, who, time in made[["Case ID", "Resource", "End"]].itertuples(index=False):
            workspace.work_store.mark_handled(project, [case_id], name=CALL, who=who, taken_at=time)
        add_events(workspace, project, [], IntakeOptions(as_of=clock.isoformat()))
