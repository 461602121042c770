"""A case's earlier forecasts change only when its events do, so a rescoring carries them over from the last one."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.core.once import once
from pipeline.explain.timeline import trace
from pipeline.models.forecaster import Forecaster
from pipeline.results.table import Table
from pipeline.results.view import View

FINGERPRINT = "fingerprint"
"""The column of a running view's cases that holds their `fingerprints`."""


def fingerprints(moments: Moments, classes: Array) -> Array:
    """Return a hash of all that `trace` reads of each case: not the clock, but how far the case has come by it."""
    current = np.where(moments.busy, moments.current - moments.first, -1)
    state = {"events": _event_hashes(moments), "done": moments.completed, "current": current, "class": classes}
    return pd.util.hash_pandas_object(pd.DataFrame(state), index=False).to_numpy().view(np.int64)


def history_of(forecaster: Forecaster, moments: Moments, classes: Array, earlier: View | None) -> Table:
    """Return the `trace` of running cases. `earlier` is a view that the same model gave, at any clock."""
    if earlier is None or FINGERPRINT not in earlier.cases.dataset.schema.names:
        return Table.of(trace(forecaster, moments, classes))
    same = np.isin(fingerprints(moments, classes), earlier.cases.read([FINGERPRINT])[FINGERPRINT].to_numpy())
    fresh = Table.of(trace(forecaster, moments[~same].compact(), classes[~same]))
    if not same.any():
        return fresh
    ids, table = pa.array(moments.log.cases["id"].take(moments.case)), fresh.dataset.to_table()
    first, last = pc.min_max(ids).values()
    # The range spares a slice of a large log the other slices' row groups.
    case_id = pc.field("case_id")
    kept = earlier.history.dataset.to_table(
        filter=(case_id >= first) & (case_id <= last) & case_id.isin(ids.filter(same))
    )
    table = pa.concat_tables([kept.cast(table.schema), table])
    return Table(table.take(np.argsort(pc.index_in(table["case_id"], ids).to_numpy(), kind="stable")))


@once
def _event_hashes(moments: Moments) -> Array:
    log = moments.log
    if not len(moments):
        return np.zeros(0, dtype=np.uint64)
    names = pd.util.hash_array(log.cases["id"].to_numpy(object), categorize=False)
    names += pd.util.hash_array(np.array([f"{log.schema!r}{log.attributes.columns.tolist()}"], dtype=object))
    place = np.arange(len(log.events)) - log.bounds[log.case_of]
    columns = [log.events.assign(case=names[log.case_of], place=place), log.attributes]
    rows = pd.util.hash_pandas_object(pd.concat(columns, axis=1, ignore_index=True), index=False)
    return np.add.reduceat(rows.to_numpy(), log.bounds[:-1])[moments.case]
