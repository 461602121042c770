"""Projects, runs and jobs: the only code that knows where things are stored."""

from pipeline.workspace.records import LogVersion, PartRecord, Project, Run, Training
from pipeline.workspace.settings import Settings
from pipeline.workspace.workspace import Workspace

__all__ = ["LogVersion", "PartRecord", "Project", "Run", "Settings", "Training", "Workspace"]
