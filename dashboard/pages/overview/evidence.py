"""Whether the finished cases bear out the influencer that was clicked last."""

from typing import Any

import pandas as pd
from dash import html

from dashboard.frame.context import PageContext
from dashboard.pages.panels.influencers import influencers_of
from dashboard.ui.components import Children, attributes, badge, card, figure_head, table, tip
from dashboard.ui.kpi_words import words
from dashboard.ui.wording import count_of, tone, write_share
from pipeline.analysis.cases import Cases
from pipeline.analysis.evidence import Evidence
from pipeline.features.keys import Influencer, relabelled
from pipeline.kpis import TimeLeft

MAX_VALUES = 12
VERDICTS = {
    "agrees": ("Past cases agree", "better", "Finished cases differ the way that the effect points."),
    "disagrees": (
        "Past cases disagree",
        "worse",
        "Finished cases differ the other way. The effect compares cases that are otherwise alike, and these are not.",
    ),
    "unclear": ("No clear difference", "neutral", "The difference among finished cases is within chance."),
    "too few": ("Too few cases", "neutral", "Too few finished cases are on one side to compare."),
}


def evidence_card(context: PageContext) -> html.Section | None:
    if not context.selection.influencer:
        return None
    kpi = context.kpi
    # With several classes an effect is on one of them: that which most of these cases are predicted to have.
    label = context.ask(Cases.summary)["label"].iloc[0] if kpi.classes else ""
    effects = _effects_with_last_filter_lifted(context, label)
    named = context.selection.influencer[-1]
    if (
        influencer := next(
            iter(effects.index[(effects.index == named) | (effects["influencer"] == context.names.within(named))]), None
        )
    ) is None:
        return None
    evidence = Evidence.of(context.forecast_set.model, influencer, label)
    if evidence is None:
        return None
    name, look, meaning = VERDICTS[evidence.verdict(effects.at[influencer, "mean"])]
    own = evidence.own
    measure = _measure(context, evidence, context.outcome(label))
    sentence = [f"{measure}: ", *_side(context, own["cases"], own["actual"], "with"), ", against "]
    sentence += [*_side(context, own["others"], own["others_actual"], "without"), "."]
    how = "This fact holds for a whole case, so the figures count from each case's start."
    if not evidence.own["whole_case"]:
        how = (
            "This fact comes and goes, so each finished case is caught at one moment and counts from there. As among "
            "running cases, a long case counts for more. Those without the fact are matched by their step, unless the "
            "fact is about the step itself."
        )
    if (share := context.info.sampled_share) < 1:
        sentence.append(f" These are counted in a random {write_share(share)} of the log's cases.")
    values = html.Details(
        [html.Summary("Compare all values"), _values(context, evidence, effects, influencer, measure)]
    )
    return card(
        f"Evidence for “{effects.at[influencer, 'influencer']}”",
        html.P(sentence),
        values,
        help=f"What really happened in the cases that had finished at training, whatever the filters. {how}",
        controls=html.Span(badge(name, look), tabIndex=0, **tip(meaning)),
        id="evidence",
    )


def _effects_with_last_filter_lifted(context: PageContext, label: str) -> pd.DataFrame:
    others = context.selection.influencer[:-1]
    lifted = context.filtered(influencer=others, label=(label,) if label else ())
    # The chart that was clicked asked the same, so the answer is usually in the cache.
    return influencers_of(lifted).set_index("key")


def _measure(context: PageContext, evidence: Evidence, label: str) -> str:
    kpi = context.kpi
    if isinstance(kpi, TimeLeft) and evidence.own["whole_case"]:
        return f"{words(kpi).measure(label)}, from the start" if kpi.milestones else "Average duration"
    return words(kpi).measure(label)


def _side(context: PageContext, cases: int, actual: float, side: str) -> list[Children]:
    if not cases:
        return [f"no finished case {side} it"]
    figure = html.Strong(context.kpi.write(actual), id=f"evidence-{side}")
    return [figure, f" in the {count_of(cases, 'finished case')} {side} it"]


def _values(context: PageContext, evidence: Evidence, effects: pd.DataFrame, influencer: str, measure: str) -> html.Div:
    kpi, values = context.kpi, relabelled(evidence.values, context.names)
    commonest = values["cases"].rank(ascending=False, method="first") <= MAX_VALUES
    values = values[commonest | (values["key"] == influencer)]
    values = values if evidence.own["ordered"] else values.sort_values("actual", ascending=False)
    values = values.join(effects[["mean"]].assign(cases_now=effects["cases"]), on="key")
    largest = values["actual"].abs().max() or 1

    def row(value: Any) -> html.Tr:
        is_held = pd.notna(value.mean)
        cells = [
            html.Td(value.value, title=value.influencer),
            html.Td(f"{value.cases:,}", className="figure"),
            html.Td(kpi.write(value.actual), className="figure strong"),
            html.Td(
                html.I(className="plain-bar", style={"width": f"{abs(value.actual) / largest:.1%}"}), className="fill"
            ),
            html.Td(kpi.write_change(value.mean), className=f"figure toned {tone(kpi, value.mean) if is_held else ''}"),
            html.Td(f"{value.cases_now:,.0f}" if is_held else "–", className="figure"),
        ]
        return html.Tr(cells, **attributes(aria_current="true" if value.key == influencer else None))

    titles = (
        "Finished cases",
        measure,
        "",
        "Mean effect",
        "Running cases" if context.is_running else "Completed cases",
    )
    feature = Influencer(evidence.feature).named(context.names).feature
    return table([feature.name, *(figure_head(title) for title in titles)], list(map(row, values.itertuples())))
