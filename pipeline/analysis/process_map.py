"""The directly-follows map of the finished cases. The only module that imports pm4py, which takes seconds."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from pipeline.analysis.cases import Cases
from pipeline.analysis.groups import groups
from pipeline.core.arrays import DAY, Array
from pipeline.core.event_log import EventLog

START, END = -1, -2
USUAL_ACTIVITIES, MAX_ACTIVITIES = 14, 80
USUAL_PATHS, MAX_PATHS = 1.3, 150
"""The first is for each activity."""
ALL_FIT, TANGLED = 24, 3
"""A process is shown whole if it has no more activities than this, and no more paths than this for each."""
NOTABLE = 0.001
"""An activity with less than this share of the events and of the time is left off at first, unless a case is there."""
SLOW_PATH = 0.05
"""A path that takes this share of all the time is drawn however rare it is."""


@dataclass(frozen=True, eq=False)
class ProcessMap:
    nodes: pd.DataFrame
    """For each shown activity: `activity`, the `finished` cases that did it, how many `times`, its mean length in
    `days`, whether it `is_own` of the KPI, and the columns of `groups` for the chosen cases that are there."""
    edges: pd.DataFrame
    """`source` and `target` (a row of `nodes`, START or END), `times`, the mean wait in `days`, the `finished` cases
    that took it, their mean KPI as `value`, and `step`: when the followed case first took it, from 1, or else 0."""
    activities: int
    """Shown or not."""
    paths: int
    """How many were asked for."""
    all_paths: int
    """Among the shown activities."""
    finished_cases: int
    total_days: float
    """Of all those cases together."""
    mean_value: float
    hidden_cases: int
    """How many of the chosen cases wait at an activity that is not shown."""

    @classmethod
    def of(cls, cases: Cases, shown: int = 0, paths: int = 0, path: tuple[str, ...] = ()) -> Self:
        """Map the `shown` most important activities, with the commonest `paths` and any that it takes to connect them.

        0 chooses a readable number. A path leads straight through the activities that are left out. The KPI's own
        activities are always shown, and those of a case's `path` come first.
        """
        cohort = cases.forecast_set.model.cohort
        passing = cases.filters.passing(cohort.whole)
        log, values = cohort.whole if passing.all() else cohort.whole.where(passing), cohort.truth[passing]
        nodes = _activities(log).join(groups(cases, None).set_index("value"), how="outer").rename_axis("activity")
        counts = ["cases", "at_risk", "finished", "times"]
        nodes[counts] = nodes[counts].fillna(0).astype(int)
        nodes["is_own"] = nodes.index.isin(cohort.own_activities)

        # Where cases wait now, what finished cases did, and where their time went all count alike.
        weight = sum(nodes[name].fillna(0) / (nodes[name].sum() or 1) for name in ("cases", "finished", "spent"))
        weight = weight + 4 * nodes.index.isin(path) + 4 * nodes.index.isin(path[-1:])
        is_notable = (weight >= NOTABLE) | (nodes["cases"] > 0) | nodes["is_own"]
        shown = min(shown or min(_readable(log, len(nodes), len(set(path))), is_notable.sum()), MAX_ACTIVITIES)
        kept = nodes.loc[weight.mask(nodes["is_own"], np.inf).nlargest(max(shown, nodes["is_own"].sum())).index]

        edges = _directly_follows(log, kept.index, values)
        total_days, all_paths = float((log.case_ends - log.case_starts).sum(dtype=float) / DAY), len(edges)
        paths = min(paths or round(USUAL_PATHS * len(kept)) + 2, MAX_PATHS, all_paths)
        drawn = _commonest(edges["times"], paths) | (edges["times"] * edges["days"] > SLOW_PATH * total_days)
        taken = [START, *(code for code in kept.index.get_indexer(list(path)) if code >= 0)]
        steps = {edge: step for step, edge in reversed(list(enumerate(pairwise(taken), 1)))}
        edges = edges.reindex(edges.index[drawn].union(list(steps)) if steps else edges.index[drawn])
        edges = edges.fillna({"times": 0, "finished": 0}).astype({"times": int, "finished": int})
        edges["step"] = [steps.get(edge, 0) for edge in edges.index]
        return cls(
            nodes=kept.reset_index(),
            edges=edges.rename_axis(["source", "target"]).reset_index(),
            activities=len(nodes),
            paths=paths,
            all_paths=all_paths,
            finished_cases=len(log.cases),
            total_days=total_days,
            mean_value=pd.Series(values).mean(),
            hidden_cases=int(nodes["cases"].sum() - kept["cases"].sum()),
        )


def _activities(log: EventLog) -> pd.DataFrame:
    """Return by activity the `finished` cases, `times`, mean `days`, and the days `spent` from the event before it."""
    ends = np.minimum(log.ends, log.case_ends[log.case_of])
    since = np.where(log.has_predecessor, np.roll(ends, 1), log.starts)
    events = log.events.assign(days=(ends - log.starts) / DAY, spent=(ends - since) / DAY)
    found = events.groupby("activity").agg(
        finished=("case", "nunique"), times=("case", "size"), days=("days", "mean"), spent=("spent", "sum")
    )
    return found.set_axis(found.index.astype(str))


def _readable(log: EventLog, activities: int, followed: int) -> int:
    codes = log.events["activity"].cat.codes.to_numpy(np.int64)
    turns = (codes * len(log.events["activity"].cat.categories) + np.roll(codes, -1))[log.has_successor]
    is_simple = activities <= ALL_FIT and len(pd.unique(turns)) <= TANGLED * activities
    return ALL_FIT if is_simple else int(np.clip(followed, USUAL_ACTIVITIES, ALL_FIT))


def _directly_follows(log: EventLog, shown: pd.Index, values: Array) -> pd.DataFrame:
    """Return times, days, finished and value for each pair of shown activities that follow each other in a case."""
    activity = log.events["activity"].cat
    codes = shown.get_indexer(activity.categories)[activity.codes.to_numpy()]
    rows = np.flatnonzero(codes >= 0)
    codes, case = codes[rows], log.case_of[rows]
    is_first, is_last = np.diff(case, prepend=-1) != 0, np.diff(case, append=-1) != 0
    waits = np.maximum(log.starts[rows] - np.roll(log.ends[rows], 1), 0) / DAY
    moves = pd.DataFrame(
        {
            "source": np.concatenate([np.where(is_first, START, np.roll(codes, 1)), codes[is_last]]),
            "target": np.concatenate([codes, np.full(is_last.sum(), END)]),
            "case": np.concatenate([case, case[is_last]]),
            "days": np.concatenate([np.where(is_first, np.nan, waits), np.full(is_last.sum(), np.nan)]),
        }
    )
    is_new = ~moves.duplicated(["source", "target", "case"])
    moves = moves.assign(is_new=is_new, value=np.where(is_new, values[moves["case"]], np.nan))
    return moves.groupby(["source", "target"]).agg(
        times=("case", "size"), days=("days", "mean"), finished=("is_new", "sum"), value=("value", "mean")
    )


def _commonest(times: pd.Series, paths: int) -> Array:
    """Return which paths are among the commonest, or are needed for every activity to lie between start and end."""
    if paths >= len(times):
        return np.ones(len(times), dtype=bool)
    from pm4py.algo.filtering.dfg.dfg_filtering import filter_dfg_on_paths_percentage

    inner = {(str(a), str(b)): count for (a, b), count in times.items() if a != START and b != END}
    starts = {str(target): count for target, count in times.xs(START, level="source").items()}
    ends = {str(source): count for source, count in times.xs(END, level="target").items()}
    counts = {str(target): count for target, count in times.groupby("target").sum().drop(END).items()}
    inner, starts, ends, _ = filter_dfg_on_paths_percentage(
        inner, starts, ends, counts, (paths - 1) / (len(times) - 1), keep_all_activities=True
    )
    kept = [*inner, *((START, name) for name in starts), *((name, END) for name in ends)]
    return times.index.isin([(int(source), int(target)) for source, target in kept])
