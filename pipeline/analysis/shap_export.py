"""A forecast set's influencers as shap's own type, for its waterfall, beeswarm and other plots."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pipeline.features.feature import read_table, without_lags
from pipeline.features.keys import Influencer, Style
from pipeline.logs.table import distinct_names
from pipeline.results.forecast_set import ForecastSet

if TYPE_CHECKING:
    import shap


def shap_explanation(forecasts: ForecastSet) -> "shap.Explanation":
    """The values are in the KPI's unit, and add up with the base to the forecast, for probabilities too."""
    import shap

    view = forecasts.running
    cases, moments = view.cases.read(["case_id", "base"]), view.moments()
    features = without_lags(forecasts.model.explainer.forecaster.features)
    read = dict(zip((str(one.key) for one in features), read_table(features, moments), strict=True))
    effects = view.effects.read().join(view.players.read(["feature"]), on="player")
    values = effects.pivot_table("effect", "row", "feature", "sum").reindex(cases.index).fillna(0)
    keys = [Influencer.parse(key).feature for key in values]
    shown = pd.DataFrame({key: read.get(key, np.nan) for key in values}, cases.index)
    # shap colours by `data`, which means nothing for a category, and prints `display_data`.
    numbers = shown.assign(**{str(key): np.nan for key in keys if key.style is Style.CATEGORY})
    return shap.Explanation(
        values.to_numpy(),
        base_values=cases["base"].to_numpy(),
        data=numbers.to_numpy(float),
        display_data=shown.astype(object).to_numpy(),
        feature_names=distinct_names(
            [f"{key.name} (times done)" if key.style is Style.COUNT else key.name for key in keys]
        ),
        instance_names=cases["case_id"].tolist(),
    )
