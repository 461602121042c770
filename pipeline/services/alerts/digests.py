"""The text of a digest."""

from pipeline.services.alerts.destinations import Destination
from pipeline.workspace import Project, Run, Workspace
from pipeline.workspace.alert_store import Digest, News, Rule
from pipeline.workspace.outbox import Channel, Delivery

FEWEST_LINES_A_RULE = 3


def digest_of(workspace: Workspace, project: Project, run: Run, adjective: str, *new_rules: Rule) -> Digest:
    """Return the function that writes a channel's digest, which calls its alerts "new" or "open"."""
    timezone = workspace.forecast_set(run).info.timezone
    kpis = {rule.title: rule.condition["kpi"] for rule in (*workspace.alert_store.rules(project), *new_rules)}
    weak = {kpi: workspace.forecast_set(run, kpi).quality.weakness for kpi in run.kpis if kpi in kpis.values()}

    def write(channel: Channel, news: News) -> Delivery:
        destination, count = Destination(**channel.destination), sum(map(len, news.values()))
        most = max(FEWEST_LINES_A_RULE, destination.most_lines // len(news))
        lines = [f"As of {run.clock.tz_convert(timezone):%Y-%m-%d %H:%M} {timezone}."]
        for title, alerts in news.items():
            lines += ["", f"{title}: {len(alerts):,} {adjective}"]
            lines += filter(None, [weak.get(kpis.get(title, ""))])
            lines += [f"- {' '.join(alert.split())}" for alert in alerts[:most]]
            if len(alerts) > most:
                lines.append(f"... and {len(alerts) - most:,} more, on the Alerts page.")
        title = f"Casecast: {count:,} {adjective} alert{'s' * (count > 1)} in {project.name}"
        body = "\n".join([*lines, "", destination.link_for(project.name)]).strip()
        return Delivery(channel_id=channel.id, title=title, body=body)

    return write
