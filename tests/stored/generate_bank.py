"""Writes bank.tar.xz, and the results that version 0.1.0 gave with it, to bank.json.xz.

Its imports are those of that version: run it by its path, with a checkout of commit 41bb66e as PYTHONPATH.
Both files must stay as they are. Migrate the old format instead of running this again.
"""

import json
import lzma
import re
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from pipeline.alerts.checking import add_rule, check_rules
from pipeline.alerts.conditions import Condition
from pipeline.alerts.destinations import Destination
from pipeline.alerts.sending import add_destination
from pipeline.intake import IntakeOptions, LogFiles, take_in
from pipeline.learning import LearningOptions
from pipeline.scoring import add_events, read_export
from pipeline.training import TrainingSettings, train
from pipeline.views.filters import Filters
from pipeline.views.queries import Cases

from pipeline import api
from pipeline.kpis import KpiOptions
from pipeline.logs.simulator import CANCELLED, DECLINED, PAID_OUT, simulate
from pipeline.workspace import Workspace
from tests.inboxes import Mailbox, Webhook
from tests.team import PASSWORD

HERE = Path(__file__).parent
COST, CANCELS, ENDING = KPIS = "total-cost:Cost", f"occurs:{CANCELLED}", f"outcome:{PAID_OUT},{DECLINED},{CANCELLED}"
DAYS = pd.date_range("2025-06-16 11:00", periods=3, freq="4D", tz="UTC")
LABEL_PATTERNS = {"category": r"Loan type = ", "range": r"Amount.*\d", "count": r".*: done", "absence": r".*: not yet"}
FOR_EVER_DAYS = 50 * 365


def export_at(day):
    rows = simulate(150, seed=7, running_share=0.25).query("Start <= @day")
    return rows.assign(End=rows["End"].where(rows["End"] <= day), Cost=rows["Cost"].where(rows["End"] <= day))


def tables(cases, effects):
    columns = [name for name in ("case_id", "label", "prediction", "low", "high", "base") if name in cases]
    found = {"forecasts": cases[columns], "influencers": effects[["case_id", "influencer", "effect"]]}
    return {name: json.loads(table.to_json(orient="records")) for name, table in found.items()}


def results(workspace, project):
    run, rules = workspace.latest_run(project), workspace.alert_store.rules(project)
    views = {kpi: workspace.part(run, kpi).view() for kpi in KPIS}
    conditions = {rule.id: Condition(**rule.condition) for rule in rules}
    alerts = workspace.alert_store.alerts(project, closed=False)
    return {
        "kpis": {kpi: tables(view.forecasts(), view.influencers()) for kpi, view in views.items()},
        "matches": {rule: sorted(one.matches(workspace.part(run, one.kpi))) for rule, one in conditions.items()},
        "alerts": sorted([alert.rule_id, alert.case_id] for alert in alerts),
        "views": {view.name: cases_in(workspace, run, view.choices) for view in workspace.work_store.views(project)},
    }


def cases_in(workspace, run, choices):
    cases = Cases(workspace.part(run, choices["kpi"]), filters=Filters(**choices))
    return sorted(cases.query("SELECT case_id FROM chosen")["case_id"])


def telling_label(view, pattern):
    """Return the influencer of a kind whose share of the cases is nearest to a half, or None."""
    shares = view.influencers()["influencer"].value_counts() / len(view.forecasts())
    labels = sorted(label for label in shares.index if re.match(pattern, label))
    return min(labels, key=lambda label: abs(shares[label] - 0.5), default=None)


def add_rules_and_views(workspace, project):
    run = workspace.latest_run(project)
    for kpi in KPIS:
        view = workspace.part(run, kpi).view()
        labels = {kind: label for kind, pattern in LABEL_PATTERNS.items() if (label := telling_label(view, pattern))}
        for kind, label in labels.items():
            add_rule(workspace, run, Condition(kpi=kpi, test="influencer", influencer=label))
            workspace.work_store.save_view(project, f"{kind} of {kpi[:7]}", {"kpi": kpi, "influencer": [label]})
        if kpi == COST:
            both = [labels["category"], labels["absence"]]
            choices = {"kpi": kpi, "influencer": both, "sort": "prediction", "descending": True, "column": ["Region"]}
            workspace.work_store.save_view(project, "two influencers", choices)
            filters = Filters(influencer=[labels["absence"]], attribute=["Channel"], value=["Online"])
            add_rule(workspace, run, Condition(kpi=kpi, test="above", threshold=500, filters=filters))
    add_rule(workspace, run, Condition(kpi=CANCELS, test="target"))
    add_rule(workspace, run, Condition(kpi=ENDING, test="above", threshold=0.5, label=PAID_OUT))


def refresh(workspace, project, export):
    add_events(workspace, project, [read_export(workspace, project, LogFiles(export))])
    assert not check_rules(workspace, project)
    return results(workspace, project)


def write(folder, mailbox, webhook):
    workspace, exports = Workspace(folder / "workspace"), [folder / f"export-{number}.csv" for number in (1, 2, 3)]
    for day, export in zip(DAYS, exports, strict=True):
        export_at(day).to_csv(export, index=False)
    kpis = dict.fromkeys(KPIS, KpiOptions()) | {COST: KpiOptions(currency="€")}
    settings = TrainingSettings(kpis=kpis, models=("catboost",), learning=LearningOptions(effort="quick"))
    train(workspace, "Bank", take_in(LogFiles(exports[0]), IntakeOptions()), settings)
    project = workspace.project("Bank")
    mail = {"to": "a@example.com, b@example.com", "user": "bank", "password": "mail-secret"}
    add_destination(workspace, project, Destination(kind="email", address=f"127.0.0.1:{mailbox.port}", **mail))
    add_destination(
        workspace, project, Destination(kind="webhook", address=f"http://127.0.0.1:{webhook.port}/hook-secret")
    )
    add_rules_and_views(workspace, project)
    *_, handled, snoozed = sorted(workspace.part(workspace.latest_run(project)).view().forecasts()["case_id"])
    workspace.work_store.mark_handled(project, [handled], "Called the customer")
    workspace.work_store.snooze(project, [snoozed], FOR_EVER_DAYS, "On holiday")
    runs = [results(workspace, project), refresh(workspace, project, exports[1])]

    model = api.train(api.read_log(exports[0]), COST, effort="quick", currency="€")
    model.save(folder / "model")
    forecast = model.forecast(exports[2])
    # With an account and no CASECAST_NOTIFY_HOSTS, whoever opens the workspace sends nothing.
    workspace.accounts.add("owner", PASSWORD, is_admin=True)
    workspace.database.engine.dispose()
    with tarfile.open(HERE / "bank.tar.xz", "w:xz") as archive:
        for name in ("workspace/casecast.db", "workspace/files", "model", exports[2].name):
            archive.add(folder / name, name)
    found = {
        "runs": [*runs, refresh(workspace, project, exports[2])],
        "rules": {rule.id: rule.title for rule in workspace.alert_store.rules(project)},
        "marks": {handled: ["handled", "Called the customer"], snoozed: ["snoozed", "On holiday"]},
        "model": tables(forecast.cases, forecast.influencers()),
    }
    (HERE / "bank.json.xz").write_bytes(lzma.compress(json.dumps(found).encode()))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, Mailbox() as mailbox, Webhook() as webhook:
        webhook.status = 503  # The mailbox has no TLS, so both refuse, and the digests are still waiting when stored.
        write(Path(scratch), mailbox, webhook)
