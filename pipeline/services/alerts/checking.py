"""Checking a project's rules against its latest run."""

from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.core.errors import InputError
from pipeline.core.names import Names
from pipeline.results.files import ForecastSet
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.digests import digest_of
from pipeline.services.alerts.sending import deliver
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import Checked


def raise_alerts(workspace: Workspace, project: Project) -> list[str]:
    """Check the rules and send the digests. Return a warning for each that failed."""
    return check_rules(workspace, project) + deliver(workspace, project)


def add_rule(workspace: Workspace, run: Run, condition: Condition) -> None:
    """Add a rule, whose present matches alert at once."""
    project, kpi = workspace.project_by_id(run.project_id), workspace.forecast_set(run, condition.kpi).info.kpi
    condition.require_fit(kpi)
    if any(Condition(**rule.condition) == condition for rule in workspace.alert_store.rules(project)):
        raise InputError("There already is such a rule.")
    title = condition.title(kpi, workspace.name_store.names(project))
    workspace.alert_store.add_rule(project, title, condition.model_dump(mode="json"))
    check_rules(workspace, project)


def check_rules(workspace: Workspace, project: Project) -> list[str]:
    """Raise the new alerts and queue their digest. Checking a run twice changes nothing.

    Return a warning for each rule whose KPI, attribute or influencer a retraining has dropped.
    """
    run = workspace.latest_run(project)
    if run is None:
        return []
    checks, warnings, names = {}, [], workspace.name_store.names(project)
    for rule in workspace.alert_store.rules(project):
        if rule.checked_run < run.number:
            condition = Condition(**rule.condition)
            try:
                checks[rule.id] = _check(condition, workspace.forecast_set(run, condition.kpi), names)
            except InputError as error:
                warnings.append(f"The rule {rule.title!r} was not checked, so replace it on the Alerts page. {error}")
    if checks:
        muted = workspace.work_store.muted(project)
        workspace.alert_store.record(run, checks, muted, digest_of(workspace, project, run, "new"))
    return warnings


def _check(condition: Condition, forecast_set: ForecastSet, names: Names) -> Checked:
    matches = condition.matches(forecast_set, names)
    anywhere = condition.model_copy(update={"filters": Filters()})
    running = Cases(forecast_set).query("SELECT case_id FROM cases")["case_id"]
    return Checked(matches, matches if anywhere == condition else anywhere.matches(forecast_set), set(running))
