"""Which influencers account for the difference between two forecasts of one case."""

import pandas as pd

from pipeline.core.names import Names
from pipeline.features.keys import relabelled

TIME_PASSED = "Time that has gone by"


def moves(before: pd.DataFrame, after: pd.DataFrame, days_passed: float = 0) -> pd.DataFrame:
    """Compare two tables of key, influencer, feature, value and effect.

    Return, by feature and largest first: the influencer, value and effect `_before` and `_after`, and the change.
    The days passed join them for a time KPI, so that the changes add up to the shift of the expected date.
    """
    table = _by_feature(before).add_suffix("_before").join(_by_feature(after).add_suffix("_after"), how="outer")
    if days_passed:
        table.loc[TIME_PASSED, ["influencer_after", "effect_after"]] = [TIME_PASSED, days_passed]
    table = table.fillna({"effect_before": 0, "effect_after": 0, "influencer_before": "", "influencer_after": ""})
    table["change"] = table["effect_after"] - table["effect_before"]
    return table.sort_values("change", key=abs, ascending=False, kind="stable").reset_index()


def named_moves(table: pd.DataFrame, names: Names) -> pd.DataFrame:
    return relabelled(relabelled(table, names, "_before"), names, "_after")


def _by_feature(effects: pd.DataFrame) -> pd.DataFrame:
    strongest_first = effects.sort_values("effect", key=abs, ascending=False, kind="stable")
    return strongest_first.groupby("feature").agg(
        {"key": "first", "influencer": "first", "value": "first", "effect": "sum"}
    )
