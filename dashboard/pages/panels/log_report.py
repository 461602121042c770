"""What was read from a file, what was skipped, and how its cases end."""

from typing import Any

from dash import html

from dashboard.ui.components import Children, facts_list, figure_head, table
from dashboard.ui.wording import write_date, write_days
from pipeline.logs.endings import EndingCounts, EndingRules
from pipeline.logs.options import SHAPES
from pipeline.logs.report import Report

ROLE_NAMES = {
    "case": "Case id",
    "activity": "Activity",
    "timestamp": "Time",
    "start": "Start time",
    "resource": "Resource",
    "role": "Role",
    "lifecycle": "Lifecycle",
    "instance": "Activity instance",
    "sorting": "Order of ties",
}
MAX_NAMES = 12


def what_was_read(report: Report, timezone: str) -> html.Dl:
    counts = {"Rows": report.rows, "Events": report.events, "Cases": report.cases, "Activities": report.activities}
    days = {"First event": report.first_event, "Last event": report.last_event}
    return facts_list(
        {"Shape": SHAPES[report.shape]}
        | {name: f"{count:,}" for name, count in counts.items()}
        | {name: write_date(time, timezone) for name, time in days.items()}
    )


def what_was_skipped(report: Report) -> Children:
    rows = [
        html.Tr(
            [
                html.Td([finding.message, *map(html.Small, finding.examples)]),
                html.Td(f"{finding.count:,}", className="figure strong"),
            ]
        )
        for finding in report.findings
    ]
    # Notes about a file of running cases come as sentences only.
    counted = set(map(str, report.findings))
    rows += [html.Tr(html.Td(note, colSpan=2)) for note in report.warnings if note not in counted]
    if not rows:
        return html.P("Every row was read. Nothing was skipped or changed.", className="note")
    head = ["Skipped or worth knowing, with examples", figure_head("Count")]
    return table(head, rows, className="wrapping")


def how_cases_end(endings: dict[str, Any]) -> list[Children]:
    rules = EndingRules.model_validate(endings["rules"])
    facts: dict[str, Children] = {}
    if ends := [name for name in rules.end_activities if name not in rules.closing_activities]:
        facts["Finished when its last step is"] = chips(ends)
    if rules.closing_activities:
        facts["Finished once it contains"] = chips(rules.closing_activities)
    if rules.final_silences:
        lasts = tuple(dict.fromkeys(silence.last for silence in rules.final_silences))
        facts["Presumed finished after an unusually long wait following"] = chips(lasts)
    if rules.closed_after_days:
        facts["Finished after a silence of"] = write_days(rules.closed_after_days)
    return [html.Div(facts_list(facts), className="rules")] if facts else []


def why_finished(endings: dict[str, Any]) -> Children:
    reasons = EndingCounts.model_validate(endings["counts"]).reasons
    rows = [html.Tr([html.Td(why), html.Td(f"{cases:,}", className="figure")]) for why, cases in reasons.items()]
    head = ["Why they count as finished", figure_head("Cases")]
    return table(head, rows, className="wrapping") if rows else None


def chips(names: tuple[str, ...] | list[str]) -> html.Div:
    shown = [html.Span(html.Span(name, className="clipped"), className="chip", title=name) for name in names]
    more = [html.Span(f"and {len(names) - MAX_NAMES} more", className="note")] if len(names) > MAX_NAMES else []
    return html.Div(shown[:MAX_NAMES] + more, className="controls")
