"""Checking a project's rules against its latest run."""

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.core.errors import InputError
from pipeline.core.names import Names
from pipeline.results.files import ForecastSet
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.digests import digest_of
from pipeline.services.alerts.sending import deliver
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import Checked, Rule


def raise_alerts(workspace: Workspace, project: Project) -> list[str]:
    """Check the rules and send the digests. Return a warning for each that failed."""
    return check_rules(workspace, project) + deliver(workspace, project)


@dataclass(frozen=True)
class Proposal:
    """A rule that has yet to be added, and what it finds in a run."""

    title: str
    checked: Checked
    muted: Container[str]

    @cached_property
    def alerts(self) -> int:
        return sum(case_id not in self.muted for case_id in self.checked.matches)


def propose_rule(workspace: Workspace, run: Run, condition: Condition) -> Proposal:
    project, forecast_set = workspace.project_by_id(run.project_id), workspace.forecast_set(run, condition.kpi)
    condition.require_fit(forecast_set.info.kpi)
    if any(Condition(**rule.condition) == condition for rule in workspace.alert_store.rules(project)):
        raise InputError("There already is such a rule.")
    names = workspace.name_store.names(project)
    checked = _check(condition, forecast_set, names)
    return Proposal(condition.title(forecast_set.info.kpi, names), checked, workspace.work_store.muted(project))


def add_rule(workspace: Workspace, run: Run, condition: Condition, *, sends_at_most: int | None = None) -> None:
    """Add a rule, whose present matches alert at once.

    With `sends_at_most=0` they are listed but not sent. Any other limit refuses a rule that would send more.
    """
    project, proposal = workspace.project_by_id(run.project_id), propose_rule(workspace, run, condition)
    if sends_at_most and proposal.alerts > sends_at_most:
        raise InputError(f"The rule would now send {proposal.alerts:,} alerts, so it was not added. Check it again.")
    rule = Rule(project_id=project.id, title=proposal.title, condition=condition.model_dump(mode="json"))
    digest = None if sends_at_most == 0 else digest_of(workspace, project, run, "new", rule)
    workspace.alert_store.add_rule(run, rule, proposal.checked, proposal.muted, digest)
    check_rules(workspace, project)  # A newer run may have come meanwhile.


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
