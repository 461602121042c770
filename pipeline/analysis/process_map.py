"""The directly-follows map of the latest finished cases. The only module that imports pm4py, which takes seconds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.analysis.filters import Filters
from pipeline.analysis.groups import groups
from pipeline.core.event_log import EventLog
from pipeline.kpis.base import at_end
from pipeline.kpis.targets import has_value

START, END = -1, -2
USUAL_ACTIVITIES, MAX_ACTIVITIES = 14, 80
USUAL_PATHS, MAX_PATHS = 1.2, 150
"""The first is for each activity."""
ALL_FIT, TANGLED = 24, 3
"""A process is shown whole if it has no more activities than this, and no more paths than this for each."""


@dataclass(frozen=True, eq=False)
class ProcessMap:
    nodes: pd.DataFrame
    """activity, `finished` (how many finished cases did it) and the columns of `groups`, for each shown activity."""
    edges: pd.DataFrame
    """source and target (a row of `nodes`, START or END), times, days (the median wait), and `step`: when the
    followed case first took it, counted from 1, or 0."""
    activities: int
    """Shown or not."""
    paths: int
    """How many were asked for."""
    all_paths: int
    """Among the shown activities."""
    finished_cases: int
    hidden_cases: int
    """How many of the chosen cases wait at an activity that is not shown."""

    @classmethod
    def of(cls, cases: Cases, shown: int = 0, paths: int = 0, path: tuple[str, ...] = ()) -> Self:
        """Map the `shown` most important activities, with the commonest `paths` and any that it takes to connect them.

        0 chooses a readable number. A path leads straight through the activities that are left out. The activities of
        a case's `path` come first.
        """
        past = _narrowed(cases.forecast_set.model.past, cases.filters)
        events = past.events.assign(activity=past.events["activity"].astype(str))
        finished = events.drop_duplicates(["case", "activity"])["activity"].value_counts().rename("finished")
        nodes = groups(cases, None).set_index("value").join(finished, how="outer").rename_axis("activity")
        counts = ["cases", "at_risk", "finished"]
        nodes[counts] = nodes[counts].fillna(0).astype(int)
        # Where cases wait now matters as much as what finished cases did.
        weight = sum(nodes[name] / max(1, nodes[name].sum()) for name in ("cases", "finished"))
        weight = weight + 2 * nodes.index.isin(path) + 2 * nodes.index.isin(path[-1:])
        if not shown:
            turns = pd.concat([events["activity"], events["activity"].shift(-1)], axis=1)[past.has_successor]
            is_simple = len(turns.drop_duplicates()) <= TANGLED * len(nodes)
            shown = (
                ALL_FIT if is_simple and len(nodes) <= ALL_FIT else np.clip(len(set(path)), USUAL_ACTIVITIES, ALL_FIT)
            )
        kept = nodes.loc[weight.nlargest(min(shown, MAX_ACTIVITIES)).index]

        codes = kept.index.get_indexer(events["activity"])
        paths = min(paths or round(USUAL_PATHS * len(kept)), MAX_PATHS)
        edges = _discover(past.keep_events(np.flatnonzero(codes >= 0)), codes[codes >= 0], paths)
        all_paths = len(edges)
        taken = [START, *(code for code in kept.index.get_indexer(list(path)) if code >= 0)]
        steps = {edge: step for step, edge in reversed(list(enumerate(pairwise(taken), 1)))}
        edges = edges.reindex(edges.index.union(list(steps)) if steps else edges.index)
        edges["step"] = [steps.get(edge, 0) for edge in edges.index]
        edges = edges[edges.pop("kept").eq(True) | (edges["step"] > 0)].fillna({"times": 0})
        hidden = int(nodes["cases"].sum() - kept["cases"].sum())
        edges = edges.rename_axis(["source", "target"]).reset_index()
        return cls(kept.reset_index(), edges, len(nodes), min(paths, all_paths), all_paths, len(past.cases), hidden)


def _narrowed(past: EventLog, filters: Filters) -> EventLog:
    """Keep the cases that pass the filters on case attributes. The others describe a moment, not a finished case."""
    wanted = np.ones(len(past.cases), dtype=bool)
    for name in set(filters.attribute) & set(past.schema.case_attributes):
        values, column = tuple(value for other, value in filters.pairs if other == name), at_end(past).value(name)
        wanted &= has_value(column, values) | (column.isna().to_numpy() & ("" in values))
    return past.where(wanted)


def _discover(log: EventLog, codes: np.ndarray, paths: int) -> pd.DataFrame:
    """Return times, days and whether it is `kept`, for each pair of activity codes that directly follow."""
    from pm4py.algo.discovery.dfg.adapters.pandas.df_statistics import get_dfg_graph
    from pm4py.algo.filtering.dfg.dfg_filtering import filter_dfg_on_paths_percentage

    names = pd.Series(codes).astype(str)
    starts, ends = (names[~inner].value_counts().to_dict() for inner in (log.has_predecessor, log.has_successor))
    times, seconds, kept = {}, {}, set()
    if log.has_successor.any():
        times, seconds = get_dfg_graph(
            log.events.assign(activity=names),
            measure="both",
            activity_key="activity",
            case_id_glue="case",
            start_timestamp_key="start",
            timestamp_key="end",
            perf_aggregation_key="median",
            sort_caseid_required=False,
        )
    times = _with_ends(times, starts, ends)
    if len(codes):
        inner = {edge: times[edge] for edge in seconds}
        share = (paths - 1) / max(1, len(times) - 1)
        thinned = filter_dfg_on_paths_percentage(
            inner, starts, ends, names.value_counts().to_dict(), share, keep_all_activities=True
        )
        kept = set(_with_ends(*thinned[:3]))
    rows = [(*map(int, edge), count, seconds.get(edge, np.nan) / 86_400, edge in kept) for edge, count in times.items()]
    return pd.DataFrame(rows, columns=["source", "target", "times", "days", "kept"]).set_index(["source", "target"])


def _with_ends(
    edges: dict[tuple[str, str], int], starts: dict[str, int], ends: dict[str, int]
) -> dict[tuple[str, str], int]:
    opening = {(str(START), name): count for name, count in starts.items()}
    return edges | opening | {(name, str(END)): count for name, count in ends.items()}
