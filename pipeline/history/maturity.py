"""How long to wait before cases are judged. Of younger ones only the quick are settled, and those would mislead."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import to_micros
from pipeline.core.survival import MATURE_SHARE, kaplan_meier
from pipeline.history.tables import FINISHED, LOST


def is_lost(cases: pd.DataFrame) -> pd.Series:
    """Return the cases that have left without showing how they turned out."""
    return cases["state"].isin([LOST, FINISHED]) & cases["settled_at"].isna()


def follow_up(since: pd.Series, settled_at: pd.Series, clock: pd.Timestamp) -> pd.Timedelta | None:
    """Return the time within which nine cases in ten are settled, by Kaplan-Meier; None if that is not yet known."""
    spans, ended = to_micros(settled_at.fillna(clock)) - to_micros(since), settled_at.notna().to_numpy()
    order = np.lexsort((~ended, spans := spans.clip(1)))
    reached = kaplan_meier(spans[order], ended[order], np.zeros(0)) >= MATURE_SHARE - 1e-9
    return pd.Timedelta(int(spans[order][reached.argmax()]), "us") if reached.any() else None
