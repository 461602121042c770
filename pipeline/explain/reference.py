"""Finished cases, met the way that running ones are. No seed is involved, so what rests on them holds still."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.once import once

LONGEST_SHARE = 0.98
"""No case weighs more than one at this quantile of the durations, so that a few cannot decide an average."""


@once
def caught(finished: EventLog) -> tuple[Moments, Array]:
    """Return each case at an instant that its id decides, weighted by its duration.

    On any one day a case is running with a chance in proportion to its duration: length-biased sampling.
    """
    log = finished.where(finished.case_ends > finished.case_starts)
    spans = log.case_ends - log.case_starts
    shares = pd.util.hash_array(log.cases["id"].to_numpy(object)) % 1000 / 1000
    moments = Moments.at(log, np.arange(len(spans)), log.case_starts + (shares * spans).astype(np.int64))
    return moments, np.minimum(spans / np.quantile(spans, LONGEST_SHARE), 1) if len(spans) else np.zeros(0)
