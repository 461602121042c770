"""Projects, runs and jobs: the only code that knows where things are stored."""

from pipeline.workspace.records import ForecastSetRecord, LogVersion, Project, Run, Training
from pipeline.workspace.settings import Settings
from pipeline.workspace.workspace import Workspace

__all__ = ["ForecastSetRecord", "LogVersion", "Project", "Run", "Settings", "Training", "Workspace"]
