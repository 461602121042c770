"""A project's alert rules, and the form that adds one for the chosen KPI."""

from typing import Any

from dash import html
from pydantic import ValidationError

from dashboard.frame.context import PageContext
from dashboard.frame.fields import number, select
from dashboard.frame.forms import Form, Submission
from dashboard.frame.messages import worded
from dashboard.frame.selection import Selection
from dashboard.pages.panels.influencers import influencers_of
from dashboard.ui.components import Children, attributes, badge, button, card, tip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of
from pipeline.analysis.ranking import rank
from pipeline.core.errors import InputError
from pipeline.core.units import Unit
from pipeline.kpis import Quantity
from pipeline.services.alerts.checking import add_rule, propose_rule
from pipeline.services.alerts.conditions import Condition
from pipeline.workspace.alert_store import Rule

FORM = Form("rule", "editor")
MAX_INFLUENCERS = 500
MANY_ALERTS = 100


class RulesAddress(Selection, frozen=True):
    rule: str = ""
    """The JSON of a rule that waits to be confirmed."""


def rules_card(context: PageContext) -> html.Section:
    store = context.app.workspace.alert_store
    counts = store.counts(context.project, closed=False)
    rules = [_rule(context, rule, counts.get(rule.id, 0)) for rule in store.rules(context.project)]
    editor = _proposal if RulesAddress.of(context.selection).rule else _editor
    return card(
        "Rules",
        html.Ul(rules, className="items") if rules else html.P("There is no rule yet.", className="note"),
        editor(context) if context.may("editor") else html.P("An editor can add rules.", className="note"),
        FORM.answer(),
        help="Rules are checked after each run. A new one is for the KPI in the header, and watches only the cases "
        "that pass the filters above.",
        id="rules",
    )


def change_rules(sent: Submission) -> str | None:
    context, workspace = sent.context, sent.app.workspace
    action, _, detail = sent.press.partition(":")
    if action == "delete":
        workspace.alert_store.delete_rule(context.project, detail)
        return None
    if action == "add":
        add_rule(workspace, context.run, _proposed(context), sends_at_most=int(detail))
        return context.selection.link(rule=None)
    condition = _condition(sent)
    propose_rule(workspace, context.run, condition)  # A refusal should leave the form as it was filled in.
    return context.selection.link(rule=condition.model_dump_json(exclude_defaults=True))


def _condition(sent: Submission) -> Condition:
    test = sent["test"]
    details: dict[str, Any] = {"influencer": sent["influencer"]} if test == "influencer" else {}
    if test in ("above", "below"):
        level = sent.number("level", "Level")
        level = level if level is None or isinstance(sent.context.kpi, Quantity) else level / 100
        details = {"threshold": level, "label": sent["label"]}
    return Condition(kpi=sent.context.record.kpi, test=test, filters=sent.context.selection.filters, **details)


def _proposed(context: PageContext) -> Condition:
    try:
        return Condition.model_validate_json(RulesAddress.of(context.selection).rule)
    except ValidationError:
        raise InputError("The rule in this address is damaged.") from None


def _proposal(context: PageContext) -> html.Div:
    """Say how many cases a new rule matches, before it sends anything."""
    workspace, back = context.app.workspace, context.selection.link(rule=None)
    try:
        proposal = propose_rule(workspace, context.run, _proposed(context))
    except InputError as error:
        return html.Div([html.P(worded(error)), button("Back", back)], id="proposal", className="editor")
    matches, running = len(proposal.checked.matches), len(proposal.checked.running)
    sentences = [f"matches {matches:,} of the {count_of(running, 'running case')} now."]
    if matches > proposal.alerts:
        sentences.append(f"{matches - proposal.alerts:,} of them would raise no alert, being handled or set aside.")
    if proposal.alerts > MANY_ALERTS:
        sentences.append("That is a lot to act on. Narrow the rule with filters or a level, or send a morning list.")
    buttons: list[Children] = [FORM.button("Add rule", "add:0", "primary")]
    if proposal.alerts and workspace.outbox.channels(context.project):
        sentences.append("Cases that match later are sent. These are only listed here, unless you send them too.")
        buttons.append(FORM.button(f"Add and send {count_of(proposal.alerts, 'alert')}", f"add:{proposal.alerts}"))
    said = html.P([html.Strong(proposal.title), " ", " ".join(sentences)], role="status")
    return html.Div([said, *buttons, button("Cancel", back)], id="proposal", className="editor")


def _rule(context: PageContext, rule: Rule, alerts: int) -> html.Li:
    state = badge(count_of(alerts), "worse" if alerts else "neutral")
    if rule.checked_run < context.run.number:
        state = html.Span(
            badge("Not checked", "over"),
            **tip("Since a retraining, this rule's KPI, attribute or influencer is gone. Replace the rule."),
        )
    remove = (
        FORM.remover(
            f"Delete rule: {rule.title}", f"delete:{rule.id}", f"Delete the rule “{rule.title}”, with its alerts?"
        )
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
        FORM.button("Count the cases", "count", "primary"),
    ]
    return html.Div(parts, className="editor")
