"""Checking a project's rules against its latest run."""

from functools import partial

from pipeline.core.errors import InputError
from pipeline.services.alerts.conditions import Condition
from pipeline.services.alerts.destinations import Destination
from pipeline.services.alerts.sending import deliver
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import News
from pipeline.workspace.outbox import Channel, Delivery


def raise_alerts(workspace: Workspace, project: Project) -> list[str]:
    """Check the rules and send the digests. Return a warning for each that failed."""
    return check_rules(workspace, project) + deliver(workspace, project)


def add_rule(workspace: Workspace, run: Run, condition: Condition) -> None:
    """Add a rule, whose present matches alert at once."""
    project, kpi = workspace.project_by_id(run.project_id), workspace.forecast_set(run, condition.kpi).info.kpi
    condition.require_fit(kpi)
    if any(Condition(**rule.condition) == condition for rule in workspace.alert_store.rules(project)):
        raise InputError("There already is such a rule.")
    workspace.alert_store.add_rule(project, condition.title(kpi), condition.model_dump(mode="json"))
    check_rules(workspace, project)


def check_rules(workspace: Workspace, project: Project) -> list[str]:
    """Raise the new alerts and queue their digest. Checking a run twice changes nothing.

    Return a warning for each rule whose KPI, attribute or influencer a retraining has dropped.
    """
    run = workspace.latest_run(project)
    if run is None:
        return []
    matches, warnings = {}, []
    for rule in workspace.alert_store.rules(project):
        if rule.checked_run < run.number:
            condition = Condition(**rule.condition)
            try:
                matches[rule.id] = condition.matches(workspace.forecast_set(run, condition.kpi))
            except InputError as error:
                warnings.append(f"The rule {rule.title!r} was not checked, so replace it on the Alerts page. {error}")
    if matches:
        muted = workspace.work_store.states(project)
        workspace.alert_store.record(run, matches, muted, partial(_digest, project, run))
    return warnings


def _digest(project: Project, run: Run, channel: Channel, news: News) -> Delivery:
    destination, count = Destination(**channel.destination), sum(map(len, news.values()))
    most = max(3, destination.most_lines // len(news))
    lines = [f"As of {run.clock:%Y-%m-%d %H:%M} UTC."]
    for title, alerts in news.items():
        lines += ["", f"{title}: {len(alerts):,} new", *(f"- {' '.join(alert.split())}" for alert in alerts[:most])]
        if len(alerts) > most:
            lines.append(f"... and {len(alerts) - most:,} more, on the Alerts page.")
    title = f"Casecast: {count:,} new alert{'s' * (count > 1)} in {project.name}"
    body = "\n".join([*lines, "", destination.link_for(project.name)]).strip()
    return Delivery(channel_id=channel.id, title=title, body=body)
