"""One thing that can be said about a moment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.features.keys import FeatureKey, Style


@dataclass(frozen=True)
class Feature:
    key: FeatureKey
    read: Callable[[Moments], pd.Series | Array] = field(compare=False)
    """Returns a categorical for CATEGORY, and numbers with NaN for the missing ones otherwise."""
    attribute: str = ""
    """The log column that it comes from."""
    variant: object = field(default_factory=object, hash=False)
    """All that `read` depends on besides the key, such as a lag. Equal features are read once for the same moments."""

    @property
    def style(self) -> Style:
        return self.key.style


def read_table(features: Sequence[Feature], moments: Moments) -> list[pd.Series]:
    """Return one column for each feature."""
    columns = _columns_read(moments)
    if unread := [feature for feature in dict.fromkeys(features) if feature not in columns]:
        moments = moments.compact()
        columns.update({feature: pd.Series(feature.read(moments), copy=False) for feature in unread})
    return [columns[feature] for feature in features]


@once
def _columns_read(moments: Moments) -> dict[Feature, pd.Series]:
    return {}


def without_lags(features: Sequence[Feature]) -> list[Feature]:
    """Return one feature of each key: the one about the latest event."""
    return list({feature.key: feature for feature in reversed(features)}.values())
