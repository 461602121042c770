"""Arithmetic on arrays that hold many cases, one after another."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Array = NDArray[Any]

DAY = 86_400_000_000
"""A day in microseconds, the unit of every instant held as an integer."""

NEVER = np.iinfo(np.int64).max // 2
"""The instant of what has not happened yet; halved so that differences cannot overflow."""


def to_micros(times: pd.Series) -> Array:
    """Return instants as microseconds since 1970, with NEVER for the missing ones."""
    return np.where(times.isna(), NEVER, times.to_numpy("datetime64[us]").view(np.int64))


def to_instant(time: pd.Timestamp) -> int:
    return int(time.as_unit("us").asm8.view(np.int64))


def to_times(micros: Array) -> pd.DatetimeIndex:
    naive = np.where(micros >= NEVER, np.iinfo(np.int64).min, micros).astype(np.int64)
    return pd.DatetimeIndex(naive.view("datetime64[us]"), tz="UTC")


def ranges(starts: Array, stops: Array) -> Array:
    """Return every range(start, stop), joined."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def search_within(values: Array, starts: Array, stops: Array, limits: Array) -> Array:
    """Return, for each sorted slice values[start:stop], the position of its first value above the limit."""
    low, high = starts.copy(), stops.copy()
    while len(unsettled := np.flatnonzero(low < high)):
        middle = (low[unsettled] + high[unsettled]) // 2
        above = values[middle] > limits[unsettled]
        high[unsettled[above]] = middle[above]
        low[unsettled[~above]] = middle[~above] + 1
    return low


def weighted_quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values, kind="stable")
    reached = np.cumsum(weights[order])
    return float(values[order][min(np.searchsorted(reached, share * reached[-1]), len(values) - 1)])


def even_shares(count: int) -> Array:
    """Return numbers between 0 and 1 of which any run is spread evenly: random draws without their noise."""
    golden_ratio = (np.sqrt(5) - 1) / 2
    return (0.5 + golden_ratio * np.arange(count)) % 1


def chunks(sizes: Array, room: int, most: int | None = None) -> Iterator[slice]:
    """Cut a list into runs of at most `most` that fit the room, each padded to its largest. One always fits."""
    start = 0
    while start < len(sizes):
        largest = np.maximum.accumulate(sizes[start : start + (most or room)])
        count = max(1, int((largest * np.arange(1, len(largest) + 1) <= room).sum()))
        yield slice(start, start + count)
        start += count


def most_frequent(values: pd.Series, limit: int | None = None) -> list[str]:
    counts = values.value_counts()
    return [str(value) for value in counts.index[counts > 0][:limit]]


def effective_cases(case: Array, weights: Array) -> float:
    """Return how many cases of equal weight would tell as much as these moments, which share their case's outcome."""
    return float(weights.sum() ** 2 / (np.bincount(case, weights) ** 2).sum())


def among(texts: pd.Series, others: pd.Series) -> Array:
    """Return `texts.isin(others)`, which pandas would work out one Python object at a time."""
    found = pc.is_in(pa.array(texts, pa.large_string()), pa.array(others, pa.large_string()))
    return found.to_numpy(zero_copy_only=False)
