"""The choice between the two ways of measuring a stretch, which the Case and Patterns pages share."""

from dash import html

from dashboard.frame.context import PageContext
from dashboard.frame.selection import Selection
from dashboard.ui.components import switch
from pipeline.models.kinds import MODELS
from pipeline.results.forecast_set import Effects

TITLES = {"unfolded": "As it unfolded", "ordinary": "Against ordinary events (LSTM)"}
MEANINGS = {
    "unfolded": "A stretch's effect is how much the forecast for the whole case changed while it happened, the waits "
    "before its events included.",
    "ordinary": "A stretch's effect is measured against ordinary events in its place, which have the log's commonest "
    "activity and values, and average times. The case's age, its wait and its own attributes stay as they are.",
}


class EffectsAddress(Selection, frozen=True):
    effects: Effects = "unfolded"


def chosen_effects(context: PageContext) -> Effects:
    return EffectsAddress.of(context.selection).effects if MODELS[context.record.model].has_segment_shap else "unfolded"


def effects_switch(context: PageContext) -> html.Nav | None:
    """Segment SHAP explains the sequence model, so choosing it switches the whole page to that model."""
    model = next((one for one in context.run.models(context.record.kpi) if MODELS[one].has_segment_shap), None)
    if model is None:
        return None
    links: dict[str, dict[str, str | None]] = {
        "unfolded": {"effects": None, "model": None},
        "ordinary": {"effects": "ordinary", "model": model},
    }
    if (chosen := chosen_effects(context)) == "unfolded":
        links["unfolded"] = {}
    return switch("Effects", TITLES, chosen, lambda effects: context.selection.link(**links[effects]), MEANINGS)
