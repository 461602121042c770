"""The one type that every explainer returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Explanation:
    """For each moment, a base value plus effects, in the KPI's unit, that add up to its forecast."""

    base: Array
    effects: pd.DataFrame
    """moment (a position, ascending), player (a row of `players`), effect."""
    players: pd.DataFrame
    """What has the effects: influencers, or segments."""

    @property
    def totals(self) -> Array:
        return np.bincount(self.effects["moment"], self.effects["effect"], minlength=len(self.base))

    def table(self) -> pd.DataFrame:
        """Return one row for each effect, with its player's description."""
        return self.effects.join(self.players, on="player").drop(columns="player")
