"""A project's alert rules, and the form that adds one for the chosen KPI."""

from dash import Dash, Input, Output, html

from dashboard import actions
from dashboard.components import Children, attributes, badge, card, tip
from dashboard.forms import Fields, Form, number_in
from dashboard.panels.influencers import influencers_of
from dashboard.site import Scene, Site
from dashboard.wording import count_of
from pipeline.alerts.conditions import Condition
from pipeline.units import Unit
from pipeline.views.ranking import rank
from pipeline.workspace.alert_store import Rule

FORM, EDITOR = Form("rule"), "rule-editor"
ADD = "add"
MOST_INFLUENCERS = 500


def rules_card(scene: Scene) -> html.Section:
    store = scene.site.workspace.alert_store
    counts = store.counts(scene.project, closed=False)
    rules = [_rule(scene, rule, counts.get(rule.id, 0)) for rule in store.rules(scene.project)]
    return card(
        "Rules",
        html.Ul(rules, className="items") if rules else html.P("There is no rule yet.", className="note"),
        _editor(scene) if scene.may("editor") else html.P("An editor can add rules.", className="note"),
        FORM.answer(),
        help="Rules are checked after each run. A new one is for the KPI in the header, and watches only the cases "
        "that pass the filters above.",
        id="rules",
    )


def register(app: Dash, site: Site) -> None:
    FORM.handle(app, site, change_rules)
    app.clientside_callback("choice => choice", Output(EDITOR, "data-choice"), Input(FORM.id("test"), "value"))


def change_rules(scene: Scene, press: str, fields: Fields) -> None:
    if press != ADD:
        return actions.delete_rule(scene, press)
    test, level = fields["test"], number_in(fields, "level")
    details: Fields = {"influencer": fields["influencer"] or ""} if test == "influencer" else {}
    if test in ("above", "below"):
        level = level if level is None or scene.kpi.is_number else level / 100
        details = {"threshold": level, "label": fields.get("label") or ""}
    filters = scene.selection.filters
    return actions.add_rule(scene, Condition(kpi=scene.record.kpi, test=test, filters=filters, **details))


def _rule(scene: Scene, rule: Rule, alerts: int) -> html.Li:
    state = badge(count_of(alerts), "worse" if alerts else "neutral")
    if rule.checked_run < scene.run.number:
        state = html.Span(
            badge("Not checked", "over"),
            **tip("Since a retraining, this rule's KPI, attribute or influencer is gone. Replace the rule."),
        )
    remove = FORM.remover(f"Delete rule: {rule.title}", rule.id) if scene.may("editor") else None
    return html.Li([html.Span(rule.title, className="what"), state, remove])


def _editor(scene: Scene) -> html.Div:
    kpi = scene.kpi
    noun = "forecast" if kpi.is_number else "chance"
    tests = {"above": f"has a {noun} above", "below": f"has a {noun} below", "influencer": "has an influencer"}
    if not kpi.classes:
        tests = {"target": "will miss its target" if kpi.is_number else "is at risk"} | tests
    unit = {Unit.DAYS: "days", Unit.PROBABILITY: "%", Unit.MONEY: kpi.currency}.get(kpi.unit)
    level: list[Children] = [FORM.number("level", f"Level ({unit})" if unit else "Level", w=90)]
    if kpi.classes:
        level.append(FORM.select("label", "For the predicted outcome", {name: name for name in kpi.classes}))
    names = rank(influencers_of(scene), "impact")["influencer"].head(MOST_INFLUENCERS)
    influencer = FORM.select("influencer", "Influencer", dict(zip(names, names, strict=True)), searchable=True)
    parts = [
        FORM.select("test", "Alert when a case", tests, value=next(iter(tests)), w=170),
        html.Div(level, **attributes(data_for="above below")),
        html.Div(influencer, **attributes(data_for="influencer")),
        FORM.button("Add rule", ADD, "primary"),
    ]
    return html.Div(parts, id=EDITOR, className="editor", **attributes(data_choice=next(iter(tests))))
