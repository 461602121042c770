"""One thing that can be said about a moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.features.keys import FeatureKey, Style


@dataclass(frozen=True)
class Feature:
    key: FeatureKey
    read: Callable[[Moments], pd.Series | Array]
    """Returns a categorical for CATEGORY, and numbers with NaN for the missing ones otherwise."""
    attribute: str = ""
    """The log column that it comes from."""

    @property
    def style(self) -> Style:
        return self.key.style


def read_table(features: Sequence[Feature], moments: Moments) -> list[pd.Series]:
    """Return one column for each feature."""
    moments = moments.compact()
    return [pd.Series(feature.read(moments)) for feature in features]


def without_lags(features: Sequence[Feature]) -> list[Feature]:
    """Return one feature of each key: the one about the latest event."""
    return list({feature.key: feature for feature in reversed(features)}.values())
