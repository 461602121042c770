"""What the segments of many cases have in common.

Cases share a pattern when they are cut at the same steps. Segments are the same stretch when they hold the same
activities in the same order, repeats aside.
"""

from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array, ranges
from pipeline.core.moments import Moments
from pipeline.explain.segmentation import Segments
from pipeline.kpis import Kpi

Verdict = Literal["flagged", "clear", "false alarm", "miss", "over", "class", "wrong class"]
"""How a case was forecast and, for a held-out one, whether that was right. `over` could no longer be saved."""
VERDICTS: tuple[Verdict, ...] = ("flagged", "clear", "false alarm", "miss", "over", "class", "wrong class")

TOP_PATTERNS = 10
TOP_STRETCHES = 12
MIN_CASES = 2


class Stretch(BaseModel, frozen=True):
    key: int
    activities: tuple[str, ...]
    events: int
    """In the segment that stands for it."""
    effect: float
    """The mean over its explained segments."""
    cases: int
    label: str = ""
    """With several classes, the one whose chance it changes."""


class Pattern(BaseModel, frozen=True):
    key: int
    cases: int
    route: tuple[Stretch, ...]
    """Its commonest route, with the mean effects of the cases that took it."""


class Group(BaseModel, frozen=True):
    verdict: Verdict
    label: str
    cases: int
    distinct: int
    """How many patterns there are."""
    coverage: float
    """The share of the cases that have one of the ten commonest."""
    patterns: tuple[Pattern, ...]

    @property
    def repeats(self) -> bool:
        """Whether cases share their patterns: on average, two or more have each."""
        return self.cases >= MIN_CASES * self.distinct


class Patterns(BaseModel, frozen=True):
    cases: int
    explained: int
    groups: tuple[Group, ...]
    stretches: tuple[Stretch, ...]
    """Those with the largest effect times cases."""


def pattern_keys(segments: Segments, moments: Moments) -> Array:
    """Return a number for each moment, equal where the steps across their cuts are."""
    codes, opening = _activity_codes(moments), np.cumsum(segments.sizes) - segments.sizes
    steps = np.where(segments.first > 0, codes[opening - 1] << 32 | codes[opening], -1)
    return _fingerprints(steps, segments.counts)


def keyed(table: pd.DataFrame, segments: Segments, moments: Moments, cases: pd.DataFrame, kpi: Kpi) -> pd.DataFrame:
    """Return the table of segments with their verdict and label, and their pattern, route and stretch."""
    events = pd.DataFrame({"segment": np.repeat(table.index, segments.sizes), "code": _activity_codes(moments)})
    events = events.drop_duplicates()
    stretch = _fingerprints(events["code"].to_numpy(), np.bincount(events["segment"]))
    moment = segments.moment
    table = table.assign(
        verdict=_verdicts(cases, kpi)[moment],
        label=cases["label"].fillna("").array.take(moment),
        pattern=pattern_keys(segments, moments)[moment],
        route=_fingerprints(stretch, segments.counts)[moment],
        stretch=stretch,
    )
    return table.assign(
        pattern=table.groupby(["verdict", "label", "pattern"], sort=False).ngroup(),
        stretch=table.groupby(["label", "stretch"], sort=False).ngroup(),
    )


def find_patterns(table: pd.DataFrame, moments: Moments) -> Patterns:
    """Sum up a `keyed` table."""
    cases = table[table["segment"] == 1]
    groups = [
        _group(VERDICTS[verdict], label, members, table, moments)
        for (verdict, label), members in cases.groupby(["verdict", "label"])
    ]
    stretches = table.groupby("stretch").agg(effect=("effect", "mean"), cases=("moment", "nunique")).dropna()
    stretches = stretches[stretches["effect"] != 0]
    shared = stretches[stretches["cases"] >= MIN_CASES]
    top = (shared["effect"].abs() * shared["cases"]).nlargest(TOP_STRETCHES).index
    return Patterns(
        cases=len(cases),
        explained=cases["effect"].count(),
        groups=tuple(sorted(groups, key=lambda group: (VERDICTS.index(group.verdict), -group.cases))),
        stretches=tuple(_stretch(table[table["stretch"] == key], moments) for key in top),
    )


def _group(verdict: Verdict, label: str, cases: pd.DataFrame, table: pd.DataFrame, moments: Moments) -> Group:
    sizes = cases["pattern"].value_counts()
    explained = cases.dropna(subset="effect")
    patterns = []
    for key, size in sizes[sizes.index.isin(explained["pattern"])].head(TOP_PATTERNS).items():
        members = explained[explained["pattern"] == key]
        route = members["route"].value_counts().index[0]
        taken = table[(table["pattern"] == key) & (table["route"] == route)]
        stretches = tuple(_stretch(segments, moments) for _, segments in taken.groupby("segment"))
        patterns.append(Pattern(key=key, cases=size, route=stretches))
    coverage = sizes.head(TOP_PATTERNS).sum() / len(cases)
    return Group(
        verdict=verdict, label=label, cases=len(cases), distinct=len(sizes), coverage=coverage, patterns=tuple(patterns)
    )


def _stretch(segments: pd.DataFrame, moments: Moments) -> Stretch:
    example = segments.iloc[0]
    rows = moments[np.array([example["moment"]])].rows()[example["first_event"] - 1 : example["last_event"]]
    return Stretch(
        key=example["stretch"],
        activities=tuple(moments.log.events["activity"].take(rows).unique()),
        events=len(rows),
        effect=segments["effect"].mean(),
        cases=segments["moment"].nunique(),
        label=example["label"],
    )


def _verdicts(cases: pd.DataFrame, kpi: Kpi) -> Array:
    """Return each case's position in VERDICTS."""
    flagged, known = cases["over_by"] > 0, cases["actual"].notna()
    went_wrong = kpi.worse * (cases["actual"] - cases["target"]) > 0
    rules: dict[Verdict, pd.Series] = {
        "wrong class": cases["label"].notna() & (cases["actual"] == 0),
        "class": cases["label"].notna(),
        "over": cases["status"] == "over",
        "false alarm": flagged & known & ~went_wrong,
        "miss": ~flagged & went_wrong,
        "flagged": flagged,
    }
    return np.select(list(rules.values()), [VERDICTS.index(name) for name in rules], VERDICTS.index("clear"))


def _activity_codes(moments: Moments) -> Array:
    return moments.log.events["activity"].cat.codes.to_numpy()[moments.rows()].astype(np.int64)


def _fingerprints(values: Array, lengths: Array) -> Array:
    """Return a hash of each run of values, which depends on their order."""
    places = pd.util.hash_array(ranges(np.ones_like(lengths), lengths + 1))
    hashes = pd.util.hash_array(pd.util.hash_array(values) + 3 * places)
    return np.add.reduceat(hashes, np.cumsum(lengths) - lengths)
