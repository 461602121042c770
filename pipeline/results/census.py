"""The counts of a model that learned from a sample, taken again on the whole log."""

from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from pipeline.results.trained_model import TrainedModel


def recounted(model: TrainedModel, share: float, spans: Iterable[pd.DataFrame]) -> TrainedModel:
    """Take the start and the end of every case, in any number of tables."""
    clock, coverage = model.info.trained_at, model.cohort.coverage
    finished, days, early, eligible = 0, 0.0, 0, 0
    for cases in spans:
        has_ended, is_early = cases["end"] <= clock, cases["start"] <= (coverage.started_by or clock)
        finished += int(has_ended.sum())
        days += ((cases["end"] - cases["start"])[has_ended] / pd.Timedelta(days=1)).sum()
        early, eligible = early + int(is_early.sum()), eligible + int((is_early & has_ended).sum())
    info = {"finished_cases": finished, "average_days": float(days / finished), "sampled_share": share}
    counts = {"finished": finished, "eligible": eligible, "still_open": early - eligible if coverage.started_by else 0}
    cohort = replace(model.cohort, coverage=coverage.model_copy(update=counts))
    return replace(model, info=model.info.model_copy(update=info), cohort=cohort)
