"""The views of held-out finished cases."""

from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, ranges
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.results.tables import Tables, classes_of, write_log

MAX_PREFIXES = 8
"""A longer case is averaged over this many of its prefixes, evenly spaced."""


def write_completed(explainer: Explainer, log: EventLog, attributes: tuple[str, ...], folder: Path) -> None:
    """Explain finished cases at each of their prefixes that had something left to forecast."""
    forecaster, kpi = explainer.forecaster, explainer.forecaster.kpi
    prefixes = Moments.prefixes(log)
    prefixes = prefixes[(prefixes.days_to_end > 0) & kpi.applies(prefixes) & ~np.isnan(kpi.truth(prefixes))]
    _, first, count = np.unique(prefixes.case, return_index=True, return_counts=True)
    stages = {
        "completed-start": prefixes[first],
        "completed-halfway": prefixes[first + count // 2],
        "completed-end": prefixes[first + count - 1],
    }
    spread = prefixes[_evenly(first, count)]
    classes = [classes_of(forecaster, moments) for moments in stages.values()]
    # An average only means something for one class: the one forecast last.
    classes.append(classes[-1][pd.factorize(spread.case)[0]])
    tables = Tables.of(explainer, reduce(Moments.join, [*stages.values(), spread]), attributes, np.concatenate(classes))
    for number, name in enumerate(stages):
        tables[number * len(first) : (number + 1) * len(first)].write(folder / name)
    tables[len(stages) * len(first) : len(tables.cases)].averaged().write(folder / "completed")
    write_log(forecaster, stages["completed-end"], classes[-2], folder / "log")


def _evenly(first: Array, count: Array) -> Array:
    taken = np.minimum(count, MAX_PREFIXES)
    steps = ranges(np.zeros_like(taken), taken) * np.repeat((count - 1) / np.maximum(taken - 1, 1), taken)
    return np.repeat(first, taken) + steps.round().astype(int)
