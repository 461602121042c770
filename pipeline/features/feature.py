"""One thing that can be said about a moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments


class Style(StrEnum):
    """How a feature's values are written in an influencer."""

    CATEGORY = "category"
    NUMBER = "number"
    DAYS = "days"
    MONEY = "money"
    HOUR = "hour"
    COUNT = "count"
    """How often the activity that the feature is named after was done."""


@dataclass(frozen=True)
class Feature:
    name: str
    """As shown. One attribute keeps its name at every lag, so that equal labels add up."""
    style: Style
    read: Callable[[Moments], pd.Series | Array]
    """Returns a categorical for CATEGORY, and numbers with NaN for the missing ones otherwise."""
    attribute: str = ""
    """The log column that it comes from."""
    definition: str = ""
    """What a derived feature means; empty for a plain log attribute."""
    missing: str = ""
    """The influencer for a missing value, where that has a meaning."""


def not_yet_done(activity: str) -> str:
    """Return the one influencer that an activity's count and the time since it share."""
    return f"{activity}: not yet done"


def read_table(features: Sequence[Feature], moments: Moments) -> list[pd.Series]:
    """Return one column for each feature."""
    moments = moments.compact()
    return [pd.Series(feature.read(moments)) for feature in features]


def without_lags(features: Sequence[Feature]) -> list[Feature]:
    """Return one feature of each name: the one about the latest event."""
    return list({feature.name: feature for feature in reversed(features)}.values())
