"""One lever's effect: on average, by group, and what the estimate assumes."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.ui.components import Children, attributes, card, figure_head, table
from dashboard.ui.wording import write_share
from pipeline.levers import words
from pipeline.levers.comparison import Comparison
from pipeline.levers.effects import LeverEffect
from pipeline.levers.scores import Estimate

MAX_STEPS = 5
WEAK = "One range in ten leaves out zero by chance alone, so advice waits for clearer evidence than this."


def effect_card(context: PageContext, effect: LeverEffect, controls: Children, costs: Children) -> html.Div:
    lever = effect.lever
    parts: list[Children] = []
    for comparison in effect.comparisons:
        if len(effect.comparisons) > 1 or len(context.forecast_set.model.levers) > 1:
            parts.append(html.P(words.finding(effect, comparison, context.kpi, context.names)))
        parts.append(_groups(context, effect, comparison))
    notes = [_plain(context, effect)]
    if effect.model:
        notes += [WEAK] * any(_seems_sure(effect, comparison) for comparison in effect.comparisons)
        notes += [_where(context, effect), words.assumption(lever, context.names)]
    else:
        parts.append(html.P([html.Strong("No advice. "), words.why_no_estimate(effect)]))
    parts += [html.P(note, className="note") for note in notes if note]
    return html.Div(card(words.lever_text(lever, context.names), *parts, costs, controls=controls), className="lever")


def _seems_sure(effect: LeverEffect, comparison: Comparison) -> bool:
    return not effect.is_proven(comparison) and comparison.average.low * comparison.average.high > 0


def _groups(context: PageContext, effect: LeverEffect, comparison: Comparison) -> html.Div:
    kpi, names, is_proven = context.kpi, context.names, effect.is_proven(comparison)
    groups = sorted((group for group in comparison.groups if group.rule), key=lambda group: -group.effect.gain)
    rows = [("All compared cases", comparison.average, comparison.cases, 1.0)]
    rows += [(words.rule_text(one.rule, kpi, names), one.effect, one.cases, one.share) for one in groups]
    ends = [0.0, *(end for _, estimate, *_ in rows for end in (estimate.low, estimate.high))]

    def row(title: str, estimate: Estimate, cases: tuple[int, int], share: float) -> html.Tr:
        look = (
            "neutral"
            if not is_proven or estimate.low * estimate.high <= 0
            else "better"
            if estimate.gain > 0
            else "worse"
        )
        cells = [
            html.Td(title, className="wrapped"),
            html.Td(words.gain_text(kpi, estimate.gain), className=f"figure strong toned {look}"),
            html.Td(words.range_text(kpi, estimate.low, estimate.high), className="figure range"),
            html.Td(_interval(estimate, min(ends), max(ends)), className=f"interval {look}"),
            html.Td(write_share(share), className="figure"),
            html.Td(f"{cases[1]:,} and {cases[0]:,}", className="figure"),
        ]
        return html.Tr(cells)

    first, second = (words.option_text(effect.lever, one, names) for one in (comparison.first, comparison.second))
    head = [
        "Cases",
        figure_head("Effect", f"{words.comparison_text(effect.lever, comparison, names)}, before costs."),
        figure_head("Range", "Nine times in ten, such a range holds the true average effect."),
        html.Th("Worse ← → better"),
        figure_head("Share", "Of the past cases that had the choice, and whose like went both ways."),
        figure_head("With and without", f"The past cases that it rests on: {second}, and {first}."),
    ]
    return table(head, [row(*one) for one in rows])


def _interval(estimate: Estimate, least: float, most: float) -> html.Div:
    def place(value: float) -> float:
        return (value - least) / ((most - least) or 1)

    bar = {"left": f"{place(estimate.low):.1%}", "width": f"{place(estimate.high) - place(estimate.low):.1%}"}
    marks = [
        html.U(style={"left": f"{place(0):.1%}"}),
        html.I(style=bar),
        html.B(style={"left": f"{place(estimate.gain):.1%}"}),
    ]
    return html.Div(marks, **attributes(aria_hidden="true"))


def _plain(context: PageContext, effect: LeverEffect) -> str:
    def side(option: int) -> str:
        name = words.side_text(effect.lever, option, context.names)
        return f"{context.kpi.write(effect.plain[option])} in the {effect.cases[option]:,} {name}"

    sides = [side(option) for option, cases in enumerate(effect.cases) if cases]
    if len(sides) < 2 or context.kpi.classes:
        return ""
    return (
        f"The plain averages of finished cases are {', '.join(sides[:0:-1])} and {sides[0]}. They mislead, "
        "because they mix the effect with whatever made a case go one way."
    )


def _where(context: PageContext, effect: LeverEffect) -> str:
    steps = context.names.route(effect.model.opening.steps if effect.model else ())
    if not steps:
        return "Too few past cases had this choice after any one step, so no running case gets advice."
    others = f" or {len(steps) - MAX_STEPS} other steps" if len(steps) > MAX_STEPS + 1 else ""
    shown = steps[:MAX_STEPS] if others else steps
    listed = ", ".join(shown) + others if others or len(shown) == 1 else f"{', '.join(shown[:-1])} or {shown[-1]}"
    return f"The choice is open after {listed}{', until the step has been taken' * (effect.lever.kind == 'step')}."
