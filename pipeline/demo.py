"""A project to look at before bringing a log: a simulated bank's loan applications."""

from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.intake import Intake, IntakeOptions, LogFiles, take_in
from pipeline.kpis import KpiOptions
from pipeline.learning import LearningOptions
from pipeline.logs.endings import EndingOptions
from pipeline.logs.simulator import CANCELLED, OUTCOMES, simulate
from pipeline.progress import Progress, silent
from pipeline.training import TrainingSettings

NAME = "Loan applications (demo)"
CASES = 3_000

SETTINGS = TrainingSettings(
    kpis={
        "total-cost:Cost": KpiOptions(currency="€"),
        "remaining-time": KpiOptions(),
        f"occurs:{CANCELLED}": KpiOptions(),
    },
    learning=LearningOptions(effort="quick"),
)


def demo_log(progress: Progress = silent) -> Intake:
    progress("Simulating a bank's loan process", 0)
    with TemporaryDirectory() as scratch:
        export = Path(scratch) / "loans.parquet"
        simulate(CASES).to_parquet(export)
        return take_in(LogFiles(export), IntakeOptions(endings=EndingOptions(end_activities=OUTCOMES)), progress)
