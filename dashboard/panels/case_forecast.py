"""A case's headline number, and the influencers that lead to it from the typical case."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.components import Children, card, facts_list, hint, menu
from dashboard.figures.bars import Bar, direction_legend, effect_bars
from dashboard.selection import NO_FILTERS, OVERVIEW
from dashboard.site import Scene
from dashboard.wording import (
    count_of,
    effect_phrase,
    subject,
    target_meaning,
    target_name,
    tone,
    write_actual,
    write_date,
    write_days,
    write_range,
    write_size,
    write_time,
)
from pipeline.arrays import to_times
from pipeline.kpis import Kpi
from pipeline.kpis.times import Late
from pipeline.units import MINUS, Unit
from pipeline.views.story import Story

AVERAGED = "The case was forecast at several stages. Each influencer counts for the share of them at which it held."
FEW, MANY = 7, 40
WORTH_A_MENTION = 0.25
"""Of the strongest influencer's effect."""


def headline(scene: Scene, story: Story) -> html.Section:
    kpi, case = scene.kpi, story.case
    title = subject(kpi, story.label).removeprefix("the ")
    title = title[0].upper() + title[1:] + (", averaged over stages" if scene.selection.view == "completed" else "")
    number: list[Children] = [html.Span(kpi.write(case["prediction"]), id="forecast")]
    if kpi.is_number:
        number.append(html.Small([write_range(kpi, case), hint("The range that should hold 8 times in 10.")]))
    return card(
        title,
        html.Div(number, className="headline"),
        None if kpi.classes else _versus(kpi, case),
        html.P(sentence(kpi, story), id="sentence"),
        html.P(AVERAGED, className="note") if scene.selection.view == "completed" else None,
        facts_list(_facts(scene, story)),
        controls=_outcome_menu(scene, story) if kpi.classes and scene.is_running else None,
        id="headline",
    )


def sentence(kpi: Kpi, story: Story) -> str:
    """Return why the forecast differs from the typical case's, and what pulls the other way."""
    effects = story.influencers["effect"]
    if effects.empty:
        return "Nothing sets this case apart from a typical one."
    notable = story.influencers[effects.abs() >= WORTH_A_MENTION * effects.abs().max()]
    is_higher = story.case["prediction"] >= story.case["base"]
    agrees = (notable["effect"] > 0) == is_higher

    def named(rows: pd.DataFrame) -> str:
        return " and ".join(
            f"“{row.influencer}” ({_unbroken(kpi.write_change(row.effect))})" for row in rows.itertuples()
        )

    if abs(effects.sum()) < WORTH_A_MENTION * effects.abs().max():
        against = story.influencers[effects * effects.iloc[0] < 0].head(2)
        return f"Close to a typical running case: {named(notable.head(1))} is offset, mostly by {named(against)}."
    reasons = f"mostly because of {named(notable[agrees].head(2))}" if agrees.any() else "for many small reasons"
    despite = f", despite {named(notable[~agrees].head(1))}" if not agrees.all() else ""
    more, less = ("Longer to go", "Less to go") if kpi.unit is Unit.DAYS else ("Higher", "Lower")
    return f"{more if is_higher else less} than a typical running case, {reasons}{despite}."


def reasons_card(scene: Scene, story: Story) -> html.Section:
    kpi, selection, case = scene.kpi, scene.selection, story.case
    shown = MANY if selection.more else FEW
    bars = [_bar(scene, story, row) for row in story.influencers.head(shown).itertuples()]
    if len(rest := story.influencers["effect"].iloc[shown:]):
        together = f"Their sum {effect_phrase(kpi, rest.sum(), story.label)}."
        bars.append(Bar(count_of(len(rest), "other influencer"), rest.sum(), together, darkness=0.1))
    typical = (
        "The average forecast for a case caught while it runs. Long cases are caught more often, "
        "so this can differ from the average finished case."
    )
    rows = [
        _total(["Typical running case", hint(typical)], kpi.write(case["base"])),
        *effect_bars(kpi, bars),
        _total("This case", kpi.write(case["prediction"])),
    ]
    text, address = selection.more_or_fewer()
    more = html.A(text, href=address)
    legend = [*direction_legend(kpi), html.Div(more if len(story.influencers) > FEW else None, className="controls")]
    return card(
        "Why this forecast",
        html.Div(rows, className="bars"),
        html.Footer(legend, className="legend"),
        help="The typical case plus these effects gives this case's forecast. Click one to see who shares it.",
        id="reasons",
    )


def _unbroken(figure: str) -> str:
    return figure.replace(" ", "\N{NO-BREAK SPACE}").replace(MINUS, MINUS + "\N{WORD JOINER}")


def _bar(scene: Scene, story: Story, row: Any) -> Bar:
    phrase = effect_phrase(scene.kpi, row.effect, story.label)
    lines = [
        row.influencer,
        f"This {phrase}, compared with a typical case.",
        row.definition and f"Derived: {row.definition}",
    ]
    href = scene.selection.link_to(OVERVIEW, **NO_FILTERS | {"influencer": (row.influencer,)})
    return Bar(row.influencer, row.effect, "\n".join(filter(None, lines)), href, is_derived=bool(row.definition))


def _total(label: Children, value: str) -> html.Div:
    return html.Div([html.Span(label), html.Span(), html.Span(value, className="effect")], className="bar total")


def _versus(kpi: Kpi, case: pd.Series) -> html.P:
    difference = case["prediction"] - case["target"]
    side = f"{'over' if difference > 0 else 'under'} the {target_name(kpi)} of {kpi.write(case['target'])}"
    if kpi.unit is Unit.DAYS:
        side = f"{'later' if difference > 0 else 'earlier'} than its target date"
    text = f"{write_size(kpi, difference)} {side}"
    return html.P([text, hint(target_meaning(kpi))], className=f"toned {tone(kpi, difference)}", id="versus")


def _facts(scene: Scene, story: Story) -> dict[str, Children]:
    kpi, case, timezone = scene.kpi, story.case, scene.part.info.timezone
    facts = {"Started": write_time(case["started"], timezone)}
    if scene.selection.view != "completed":
        facts["In progress" if case["in_progress"] else "Last activity"] = case["last_activity"]
        if kpi.unit is Unit.MONEY and kpi.only_grows:
            facts["Cost so far"] = kpi.write(case["so_far"])
        if kpi.unit is Unit.DAYS:
            facts["Age"] = write_days(case["elapsed_days"])
            facts["Expected on"] = write_date(case["expected_end"], timezone)
        if isinstance(kpi, Late):
            facts["Deadline"] = write_time(to_times(kpi.deadline.instants(story.moment))[0], timezone)
    if scene.is_running and not case["in_progress"]:
        facts["Waiting"] = write_days(case["waiting_days"])
    if scene.knows_outcomes:
        facts["Actual"] = write_actual(kpi, case)
    return facts


def _outcome_menu(scene: Scene, story: Story) -> Children:
    links = [(label, scene.selection.link(outcome=label)) for label in scene.kpi.classes]
    return menu("Explain another", links, name="outcome", chosen=story.case["label"])
