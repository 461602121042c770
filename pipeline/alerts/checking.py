"""Checking a project's rules against its latest run."""

from contextlib import suppress
from functools import partial

from pipeline.alerts.conditions import Condition
from pipeline.alerts.destinations import Destination
from pipeline.alerts.sending import deliver
from pipeline.errors import InputError
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import News
from pipeline.workspace.outbox import Channel, Delivery


def raise_alerts(workspace: Workspace, project: Project) -> list[str]:
    """Check the rules and send the digests. Return a warning for each destination that is down."""
    check_rules(workspace, project)
    return deliver(workspace, project)


def add_rule(workspace: Workspace, run: Run, condition: Condition) -> None:
    """Add a rule, whose present matches alert at once."""
    project, kpi = workspace.project_by_id(run.project_id), workspace.part(run, condition.kpi).info.kpi
    condition.require_fit(kpi)
    if any(Condition(**rule.condition) == condition for rule in workspace.alert_store.rules(project)):
        raise InputError("There already is such a rule.")
    workspace.alert_store.add_rule(project, condition.title(kpi), condition.model_dump(mode="json"))
    check_rules(workspace, project)


def check_rules(workspace: Workspace, project: Project) -> None:
    """Raise the new alerts and queue their digest. Checking a run twice changes nothing."""
    run = workspace.latest_run(project)
    if run is None:
        return
    matches = {}
    for rule in workspace.alert_store.rules(project):
        if rule.checked_run < run.number:
            condition = Condition(**rule.condition)
            # A retraining may have dropped the rule's KPI or attribute. It then stays unchecked, as its page says.
            with suppress(InputError):
                matches[rule.id] = condition.matches(workspace.part(run, condition.kpi))
    if matches:
        muted = workspace.work_store.marks(project)
        workspace.alert_store.record(run, matches, muted, partial(_digest, project, run))


def _digest(project: Project, run: Run, channel: Channel, news: News) -> Delivery:
    destination, count = Destination(**channel.destination), sum(map(len, news.values()))
    most = max(3, destination.most_lines // len(news))
    lines = [f"As of {run.clock:%Y-%m-%d %H:%M} UTC."]
    for title, alerts in news.items():
        lines += ["", f"{title}: {len(alerts):,} new", *(f"- {' '.join(alert.split())}" for alert in alerts[:most])]
        if len(alerts) > most:
            lines.append(f"... and {len(alerts) - most:,} more, on the Alerts page.")
    title = f"Casecast: {count:,} new alert{'s' * (count > 1)} in {project.name}"
    return Delivery(channel_id=channel.id, title=title, body="\n".join([*lines, "", destination.link]).strip())
