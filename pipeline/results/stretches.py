"""Segments under the names by which they are compared across cases.

A segment is named after its first unusual activities, so that those which differ only in the usual steps around them,
or in how often they loop, are one *stretch*. A case's stretches, in order, are its *route*.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array, ranges
from pipeline.core.moments import Moments
from pipeline.results.table import Table

JOINT = "\N{INFORMATION SEPARATOR ONE}"
NAMED_UNUSUAL, NAMED_USUAL = 3, 2


def stretch_table(segments: pd.DataFrame, moments: Moments, usual: tuple[str, ...]) -> Table:
    """Take moment, first_event, last_event and effect of segments that tile the moments.

    Return row (the moment), place (from 0), activities (joined), is_usual, effect, and the keys stretch and route.
    """
    sizes = (segments["last_event"] - segments["first_event"] + 1).to_numpy(int)
    activities = moments.log.events["activity"].array.take(moments.rows())
    steps = pd.DataFrame(
        {"segment": np.repeat(np.arange(len(sizes)), sizes), "code": activities.codes}
    ).drop_duplicates()
    steps["usual"] = activities.categories.isin(usual)[steps["code"]]
    is_usual = steps.groupby("segment")["usual"].all().to_numpy()
    steps = steps[is_usual[steps["segment"]] | ~steps["usual"]]
    steps = steps[steps.groupby("segment").cumcount() < np.where(steps["usual"], NAMED_USUAL, NAMED_UNUSUAL)]
    names, counts = pa.array(activities.categories.tolist(), pa.string()), np.bincount(steps["segment"])
    listed = pa.ListArray.from_arrays(np.append(0, np.cumsum(counts)), names.take(steps["code"].to_numpy()))
    keys = _fingerprints(pd.util.hash_array(activities.categories.to_numpy(object))[steps["code"]], counts)

    row = segments["moment"].to_numpy()
    opens = np.flatnonzero((np.diff(row, prepend=-1) != 0) | (np.diff(keys, prepend=-1) != 0))
    lengths = np.bincount(row[opens])
    columns = {
        "row": row[opens],
        "place": ranges(np.zeros_like(lengths), lengths),
        "activities": pc.binary_join(listed.take(opens), JOINT),
        "is_usual": is_usual[opens],
        "effect": pa.array(np.add.reduceat(segments["effect"].to_numpy(float), opens), from_pandas=True),
        "stretch": keys[opens],
        "route": np.repeat(_fingerprints(keys[opens], lengths), lengths),
    }
    return Table(pa.table(columns))


def _fingerprints(values: Array, lengths: Array) -> Array:
    """Return a hash of each run of values, which depends on their order and is short enough for an address."""
    places = pd.util.hash_array(ranges(np.ones_like(lengths), lengths + 1))
    hashes = pd.util.hash_array(pd.util.hash_array(values) + 3 * places)
    return (np.add.reduceat(hashes, np.cumsum(lengths) - lengths) >> 20).astype(np.int64)
