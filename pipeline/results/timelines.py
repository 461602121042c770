"""The timelines of a view's cases, as they unfolded."""

import numpy as np
import pandas as pd

from pipeline.core.moments import Moments
from pipeline.explain.segmentation import single_events
from pipeline.explain.timeline import TimelineExplainer
from pipeline.kpis import Kpi


def timeline_table(
    explainer: TimelineExplainer,
    kpi: Kpi,
    moments: Moments,
    cases: pd.DataFrame,
    history: pd.DataFrame,
    *,
    singly: bool = False,
) -> pd.DataFrame:
    """Return each piece's moment, piece, first_event, last_event and effect, with its case's case_id, base and whole
    prediction. `cases` has each moment's prediction and label."""
    classes = pd.Index(kpi.classes, dtype="str").get_indexer(cases["label"].astype("str")).clip(0)
    segments = single_events(moments) if singly else explainer.segmenter.segment(moments)
    explanation = explainer.explain(kpi, moments, history, cases["prediction"].to_numpy(float), classes, segments)
    table = explanation.table()
    whole = {"case_id": moments.case_ids, "base": explanation.base, "prediction": explanation.base + explanation.totals}
    table = table.assign(**{name: np.asarray(values)[table["moment"]] for name, values in whole.items()})
    return table[["moment", "case_id", "piece", "first_event", "last_event", "effect", "base", "prediction"]]
