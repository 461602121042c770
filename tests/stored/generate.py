"""Writes the workspace that later versions must open: python -m tests.stored.generate

Once a release is out, its workspace must keep opening as it is. Migrate the old format instead of running this again.
"""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.services.train import train_one
from pipeline.workspace import Workspace
from pipeline.workspace.workspace import DATABASE_FILE, FILES
from tests.exports import DAYS, QUICKLY, export_at, forecasts, latest, saved, train_on
from tests.team import FORECASTS, NOTE, PASSWORD, WORKSPACE

KPI = "remaining-time"

if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        workspace, settings = Workspace(Path(scratch)), QUICKLY.model_copy(update={"models": ("catboost", "lstm")})
        training = train_on(workspace, saved(export_at(DAYS[0]), Path(scratch, "log.csv")), settings)
        train_one(workspace, training, KPI, "lstm")
        project, run = workspace.project("Loans"), latest(workspace)
        workspace.members.set_role(project, workspace.accounts.add("owner", PASSWORD), "owner")
        workspace.work_store.mark_handled(project, [forecasts(workspace).index[0]], NOTE)
        workspace.work_store.save_view(project, NOTE, {"status": ["heading"]})
        add_rule(workspace, run, Condition(kpi=KPI, test="target"))
        with tarfile.open(WORKSPACE, "w:xz") as archive:
            for name in (DATABASE_FILE, FILES):
                archive.add(workspace.folder / name, name)
        models = {model: workspace.forecast_set(run, KPI, model).view().forecasts() for model in run.models(KPI)}
        table = models["catboost"][["case_id"]].assign(**{model: rows["prediction"] for model, rows in models.items()})
        table.to_csv(FORECASTS, index=False)
