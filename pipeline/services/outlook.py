"""Where the outlook's last weeks come from: the stored log once, and after that the run before."""

from functools import reduce

import numpy as np
import pandas as pd

from pipeline.core.arrays import to_instant, to_times
from pipeline.outlook.recent import Recent
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.trained_model import ModelInfo
from pipeline.services.log_update import Update
from pipeline.workspace import LogVersion
from pipeline.workspace.log_store import LogStore


def stored_recent(store: LogStore, version: LogVersion, info: ModelInfo) -> Recent:
    """Read the last weeks from all the cases of a log, a partition at a time."""
    now = to_instant(version.clock)
    parts = store.partitions(version, ended_since=to_times(np.array([Recent.reaches_back_to(now)]))[0])
    first = next(parts, None) or store.current(version)
    return reduce(Recent.adding, parts, Recent.of(first, info.kpi, info.attributes, now))


def updated_recent(store: LogStore, base: LogVersion, earlier: ForecastSet, update: Update) -> Recent:
    """Carry the last weeks on from the earlier forecasts, so that no finished case is read again."""
    info, flow = earlier.info, earlier.flow
    if flow is None:
        recent = stored_recent(store, base, info)
    else:
        finished, stays = (table.dataset.to_table() for table in (flow.finished, flow.stays))
        now = to_instant(pd.Timestamp(info.clock))
        recent = Recent(info.kpi, info.attributes, now, finished, stays, flow.info.sampled_up_to)
    return recent.updated(to_instant(update.clock), update.current, update.archived, update.left_out)
