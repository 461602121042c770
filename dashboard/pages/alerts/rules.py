"""A project's alert rules, and the form that adds one for the chosen KPI."""

from typing import Any

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.fields import number, select
from dashboard.frame.forms import Form, Submission
from dashboard.pages.panels.influencers import influencers_of
from dashboard.ui.components import Children, attributes, badge, card, tip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of
from pipeline.analysis.ranking import rank
from pipeline.core.units import Unit
from pipeline.kpis import Quantity
from pipeline.services.alerts.checking import add_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.workspace.alert_store import Rule

FORM = Form("rule", "editor")
ADD = "add"
MAX_INFLUENCERS = 500


def rules_card(context: PageContext) -> html.Section:
    store = context.app.workspace.alert_store
    counts = store.counts(context.project, closed=False)
    rules = [_rule(context, rule, counts.get(rule.id, 0)) for rule in store.rules(context.project)]
    return card(
        "Rules",
        html.Ul(rules, className="items") if rules else html.P("There is no rule yet.", className="note"),
        _editor(context) if context.may("editor") else html.P("An editor can add rules.", className="note"),
        FORM.answer(),
        help="Rules are checked after each run. A new one is for the KPI in the header, and watches only the cases "
        "that pass the filters above.",
        id="rules",
    )


def change_rules(sent: Submission) -> None:
    if sent.press != ADD:
        return sent.app.workspace.alert_store.delete_rule(sent.context.project, sent.press)
    test, level = sent["test"], sent.number("level", "Level") if sent["test"] in ("above", "below") else None
    details: dict[str, Any] = {"influencer": sent["influencer"]} if test == "influencer" else {}
    if test in ("above", "below"):
        level = level if level is None or isinstance(sent.context.kpi, Quantity) else level / 100
        details = {"threshold": level, "label": sent["label"]}
    condition = Condition(kpi=sent.context.record.kpi, test=test, filters=sent.context.selection.filters, **details)
    add_rule(sent.app.workspace, sent.context.run, condition)
    return None


def _rule(context: PageContext, rule: Rule, alerts: int) -> html.Li:
    state = badge(count_of(alerts), "worse" if alerts else "neutral")
    if rule.checked_run < context.run.number:
        state = html.Span(
            badge("Not checked", "over"),
            **tip("Since a retraining, this rule's KPI, attribute or influencer is gone. Replace the rule."),
        )
    remove = (
        FORM.remover(f"Delete rule: {rule.title}", rule.id, f"Delete the rule “{rule.title}”, with its alerts?")
        if context.may("editor")
        else None
    )
    return html.Li([html.Span(rule.title, className="what"), state, remove])


def _editor(context: PageContext) -> html.Div:
    kpi = context.kpi
    noun = words(kpi).noun
    tests = {"above": f"has a {noun} above", "below": f"has a {noun} below", "influencer": "has an influencer"}
    if not kpi.classes:
        tests = {"target": words(kpi).missing_target} | tests
    unit = {Unit.DAYS: "days", Unit.PROBABILITY: "%", Unit.MONEY: kpi.currency}.get(kpi.unit)
    level: list[Children] = [number(f"Level ({unit})" if unit else "Level", FORM.field("level"), w=90)]
    if kpi.classes:
        level.append(
            select("For the predicted outcome", FORM.field("label"), {one: context.outcome(one) for one in kpi.classes})
        )
    names = rank(influencers_of(context), "impact").set_index("key")["influencer"].head(MAX_INFLUENCERS)
    influencer = select("Influencer", FORM.field("influencer"), names.to_dict(), searchable=True)
    parts = [
        select("Alert when a case", FORM.field("test", next(iter(tests))), tests, w=170),
        html.Div(level, **attributes(data_for="above below")),
        html.Div(influencer, **attributes(data_for="influencer")),
        FORM.button("Add rule", ADD, "primary"),
    ]
    return html.Div(parts, className="editor")
