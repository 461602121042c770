"""What was known at a moment, as a table of numbers. Nothing in it is learned from an outcome."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.features.feature import read_table
from pipeline.features.keys import Influencer, Style
from pipeline.features.plan import FeaturePlan

MIN_CASES = 20
"""A value that fewer cases have gets no column."""
MAX_VALUES = 30


class Covariates(BaseModel, frozen=True):
    plan: FeaturePlan
    keys: tuple[str, ...]
    """For each column, the key of a numeric feature or of one value of a category (one-hot)."""

    @classmethod
    def of(cls, plan: FeaturePlan, moments: Moments) -> tuple[Self, Array]:
        """Return the covariates that vary among these moments, and their table."""
        features, keys = plan.features(), []
        columns = read_table(features, moments)
        for feature, column in zip(features, columns, strict=True):
            if column.nunique(dropna=False) < 2:
                continue
            if feature.style is not Style.CATEGORY:
                keys.append(str(feature.key))
                continue
            cases = pd.Series(moments.case).groupby(column, observed=True).nunique().nlargest(MAX_VALUES)
            keys += [str(Influencer(feature.key, str(value))) for value in cases.index[cases >= MIN_CASES]]
        covariates = cls(plan=plan, keys=tuple(keys or [str(features[0].key)]))
        return covariates, covariates.table(moments)

    @property
    def columns(self) -> list[Influencer]:
        return [Influencer.parse(key) for key in self.keys]

    def table(self, moments: Moments) -> Array:
        wanted = {column.feature for column in self.columns}
        features = [feature for feature in self.plan.features() if feature.key in wanted]
        read = dict(zip((feature.key for feature in features), read_table(features, moments), strict=True))
        columns = [read[one.feature] if one.value is None else read[one.feature] == one.value for one in self.columns]
        return np.array(columns, dtype=np.float32).T
