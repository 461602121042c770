"""A project to look at before bringing a log: a simulated bank's loan applications."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.core.progress import Progress, silent
from pipeline.kpis import KpiOptions, Sla
from pipeline.logs.endings import EndingOptions
from pipeline.logs.intake import Intake, IntakeOptions, LogFiles, ingest
from pipeline.logs.simulator import CALL, CANCELLED, OUTCOMES, simulate
from pipeline.models.fitting import LearningOptions
from pipeline.services.train import TrainingSettings

NAME = "Loan applications (demo)"
CASES = 3_000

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


def demo_log(progress: Progress = silent) -> Intake:
    progress("Simulating a bank's loan process", 0)
    with TemporaryDirectory() as scratch:
        export = Path(scratch) / "loans.parquet"
        simulate(CASES, calls=True).to_parquet(export)
        return ingest(LogFiles(export), IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES)), progress)
