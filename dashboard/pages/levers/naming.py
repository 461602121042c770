"""Adding and removing levers and their costs. Each change retrains the project."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from dash import html

from dashboard.frame import actions
from dashboard.frame.context import PageContext
from dashboard.frame.fields import folded, in_id, row, select, text
from dashboard.frame.forms import Form, Handler, Submission
from dashboard.ui.components import Children, attributes, card, figure_head, table
from pipeline.analysis.advice import candidates
from pipeline.analysis.cases import Cases
from pipeline.core.errors import InputError
from pipeline.kpis.base import activity_names
from pipeline.levers.candidates import Candidate
from pipeline.levers.costs import Cost, action_name
from pipeline.levers.lever import Lever
from pipeline.levers.words import lever_text, option_text
from pipeline.services.train import TrainingSettings

ADD, CHANGE = Form("add-lever", "editor"), Form("change-lever", "editor")
KINDS = {"step": "A step to take or not", "choice": "A choice of steps", "value": "A value set at a step"}
COST_HELP = (
    "15 counts against a cost or number, 2h against a time, and 5% against a chance, as the least gain that is worth "
    "the effort. Part several with a semicolon. Leave out what the log's costs already hold."
)


def controls(context: PageContext, lever: Lever) -> tuple[Children, Children]:
    """Return what stands in the head of a lever's card, and what stands at its foot."""
    stored, name = TrainingSettings.of(context.run.training).lever_costs or (), lever_text(lever, context.names)
    given = {option: _sizes(stored, action_name(lever, option)) for option in lever.actions}
    titles = {option: option_text(lever, lever.options.index(option), context.names) for option in given}
    costs = "; ".join(f"{titles[option]} costs {sizes.replace(';', ' or')}" for option, sizes in given.items() if sizes)
    summary = f"Advice is net of costs: {costs}." if costs else ""
    if not context.may("editor"):
        return None, html.P(summary, className="note") if summary else None
    asks = f"Remove the lever {name}, and its advice? The project is trained again."
    remove = CHANGE.button(
        "Remove", f"remove:{in_id(lever.spec)}", asks=asks, **attributes(aria_label=f"Remove {name}")
    )
    fields = [
        text(f"Cost of {titles[option]}", CHANGE.field(f"{in_id(lever.spec)}:{action_name(lever, option)}", sizes))
        for option, sizes in given.items()
    ]
    save = CHANGE.button("Save costs and retrain", f"costs:{in_id(lever.spec)}")
    form = folded(summary or "Costs", row(*fields, save), html.P(COST_HELP, className="note"))
    return remove, form if fields else None


def card_for_more(context: PageContext) -> html.Section:
    taken = [effect.lever for effect in context.forecast_set.model.levers]
    found = [one for one in context.ask(_candidates) if not any(_is_same(one.lever, lever) for lever in taken)]
    intro = (
        "Similar past cases went both ways at these points. Choose only what your team decides, and not the customer."
    )
    head = ["Candidate", "Kind", "After", figure_head("Cases each way", "Among the latest finished cases.")]
    rows = [_candidate_row(context, candidate) for candidate in found]
    listed = [
        html.P(intro),
        table([*head, "Action"] if context.may("editor") else head, rows, stacks=True, id="candidates"),
    ]
    none = [html.P("Casecast found no further point at which similar past cases went both ways.")]
    if not context.may("editor"):
        return card("Possible levers", *(listed if found else none), html.P("An editor can add one.", className="note"))
    own = folded("Name a lever yourself", *_own_form(context), is_open=not found)
    return card("Add a lever", CHANGE.answer(), *(listed if found else none), own, ADD.answer())


def _candidates(cases: Cases) -> list[Candidate]:
    return candidates(cases.forecast_set.model)


def _is_same(one: Lever, other: Lever) -> bool:
    return (one.column, set(one.activities)) == (other.column, set(other.activities))


def _candidate_row(context: PageContext, candidate: Candidate) -> html.Tr:
    lever, name = candidate.lever, lever_text(candidate.lever, context.names)
    counts = [f"{count:,}" for count in candidate.cases]
    cells = [
        html.Td(name, className="wrapped strong"),
        html.Td(KINDS[lever.kind]),
        html.Td(context.names.activity(candidate.after), className="wrapped"),
        html.Td(
            f"{counts[1]} with, {counts[0]} without" if lever.kind == "step" else " / ".join(counts), className="figure"
        ),
    ]
    add = ADD.button("Add", f"candidate:{in_id(lever.spec)}", **attributes(aria_label=f"Add {name}"))
    return html.Tr([*cells, html.Td(add)] if context.may("editor") else cells)


def _own_form(context: PageContext) -> list[Children]:
    past, names = context.forecast_set.model.past, context.names
    steps = {name: names.activity(name) for name in sorted(activity_names(past))}
    columns = {name: names.column(name) for name in past.attributes if name not in past.schema.case_attributes}
    fields = row(
        select("Step", ADD.field("step"), steps),
        select("Or instead the step", ADD.field("other"), steps, optional=True),
        select("Value that is set there", ADD.field("column"), columns, optional=True),
        text("Cost of the step", ADD.field("cost"), placeholder="None"),
    )
    return [fields, html.P(COST_HELP, className="note"), html.Div(ADD.button("Add and retrain", look="primary"))]


def _add(sent: Submission) -> None:
    latest, spec, costs = actions.latest_settings(sent.context), unquote(sent.press.partition(":")[2]), {}
    if not spec:
        if not sent["step"]:
            raise InputError("Choose the step.")
        if sent["cost"] and sent["column"]:
            raise InputError("Each value has a cost of its own. Add the lever without one, and then give its costs.")
        spec = f"{sent['column']}@" * bool(sent["column"]) + "|".join(filter(None, (sent["step"], sent["other"])))
        costs = {sent["step"]: sent["cost"]} if sent["cost"] else {}
    _retrain(sent.context, latest, [*latest.lever_specs, spec], costs)


def _change(sent: Submission) -> None:
    latest, (verb, _, spec) = actions.latest_settings(sent.context), sent.press.partition(":")
    own = {field.partition(":")[2]: sent[field] for field in sent.fields if field.startswith(f"{spec}:")}
    if verb == "remove":
        _retrain(sent.context, latest, [one for one in latest.lever_specs if one != unquote(spec)], {})
    elif unquote(spec) in latest.lever_specs:
        _retrain(sent.context, latest, latest.lever_specs, own)
    else:
        raise InputError("This lever has been removed since the page was opened.")


def _retrain(context: PageContext, latest: TrainingSettings, levers: Iterable[str], costs: dict[str, str]) -> None:
    """The costs are those that change, by action. What the latest finished cases rule out is refused at once."""
    kept = [cost for cost in latest.lever_costs or () if Cost.parse(cost).action not in costs]
    kept += [
        f"{action}:{size}" for action, sizes in costs.items() for size in re.split(r"\s*;\s*", sizes.strip()) if size
    ]
    settings = latest.model_copy(update={"levers": tuple(dict.fromkeys(levers)), "lever_costs": tuple(kept)})
    if settings.lever_specs == latest.lever_specs and set(kept) == set(latest.lever_costs or ()):
        return
    kpis = [context.app.workspace.forecast_set(context.run, kpi).info.kpi for kpi in context.run.kpis]
    settings.check_levers(kpis, context.forecast_set.model.past, kept=latest)
    actions.retrain(context, settings)


def _sizes(costs: Iterable[str], action: str) -> str:
    return "; ".join(cost.rpartition(":")[2].strip() for cost in costs if Cost.parse(cost).action == action)


FORMS: dict[Form, Handler] = {ADD: _add, CHANGE: _change}
