"""What may be a lever: the places at which similar past cases went both ways. Only the user knows who decides."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache, partial

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.kpis.base import activity_names
from pipeline.levers.groups import MIN_CASES
from pipeline.levers.lever import MAX_OPTIONS, Lever, define_lever, is_ending

MAX_CASES = 3_000
MAX_CANDIDATES = 12
MAX_TRIED = 40
MIN_SHARE = 0.03
"""Of the cases that stand at the same point, the share that each way needs."""
BANDS = 20


class Candidate(BaseModel, frozen=True):
    lever: Lever
    after: str
    """The step after which the cases part."""
    cases: tuple[int, ...]
    """How many of the cases that stood there went each way."""


def suggest_levers(finished: EventLog, columns: Collection[str]) -> list[Candidate]:
    """Return candidates, those with most cases on their rarer way first. The columns have passed the leak check."""
    log = finished.sample(MAX_CASES)
    names = log.events["activity"].astype("str")
    moves = pd.DataFrame({"case": log.case_of, "after": names.shift(), "step": names})[log.has_predecessor]
    endings = {name for name in activity_names(log) if is_ending(log, name)}
    tried = sorted([*_forks(moves, endings), *_values(log, moves, columns)], key=lambda one: -sorted(one[2])[-2])
    found: dict[str, Candidate] = {}
    for spec, after, cases in tried[:MAX_TRIED]:
        if spec not in found and len(found) < MAX_CANDIDATES:
            with suppress(InputError):
                lever = define_lever(spec, log)
                if len(cases) == len(lever.options) and not _is_determined(lever, after, log, columns):
                    found[spec] = Candidate(lever=lever, after=after, cases=cases)
    return list(found.values())


Tried = tuple[str, str, tuple[int, ...]]


def _forks(moves: pd.DataFrame, endings: set[str]) -> Iterator[Tried]:
    """Yield the steps that some cases skip on their way on, and the pairs of which cases take one or the other."""
    takers = moves.groupby("step")["case"].agg(frozenset)
    # Of the steps that the same cases take, only the first is a choice.
    order = moves.assign(place=moves.groupby("case").cumcount()).groupby("step")["place"].mean().sort_values().index
    forced = [
        step
        for place, step in enumerate(order)
        if any(len(takers[step] ^ takers[other]) < MIN_SHARE * len(takers[step]) for other in order[:place])
    ]
    firsts, ended_before = moves.drop_duplicates(["case", "after"]), cache(partial(_ended_before, moves))
    for after, here in firsts[~firsts["step"].isin(endings) & ~firsts["after"].isin(endings)].groupby("after"):
        ways = here["step"].value_counts()
        ways = ways[(ways >= max(MIN_CASES, MIN_SHARE * len(here))) & (ways.index != after) & ~ways.index.isin(forced)]
        ways = ways[:MAX_OPTIONS]
        cases = frozenset(here["case"])
        rivals = [step for step in ways.index[1:] if len(takers[step] & takers[ways.index[0]]) < 0.1 * ways[step]]
        if rivals:
            steps = [ways.index[0], *rivals]
            yield "|".join(steps), str(after), tuple(ways[steps])
        for step in ways.index:
            # A step that every case gets unless it ends first is no choice.
            without = len(cases - takers[step])
            is_skipped = len(cases - takers[step] - ended_before(step)) >= MIN_CASES
            if without >= MIN_SHARE * len(cases) and is_skipped and not (rivals and step in steps):
                yield step, str(after), (without, len(cases) - without)


def _ended_before(moves: pd.DataFrame, step: str) -> frozenset[int]:
    """Return the cases that never got as far as anything that usually follows the step."""
    following = moves.loc[moves["after"] == step, "step"].value_counts(normalize=True)
    onward = moves.loc[moves["step"].isin(following.index[following >= 0.1].drop(step, errors="ignore")), "case"]
    return frozenset(moves["case"]) - frozenset(onward)


def _values(log: EventLog, moves: pd.DataFrame, columns: Collection[str]) -> Iterator[Tried]:
    """Yield the columns of a few values that first get one after their case has begun."""
    for column in sorted(set(columns) - {log.schema.resource, log.schema.role}):
        values = log.attributes[column].dropna()
        firsts = values.groupby(log.case_of[values.index]).head(1)
        if values.dtype.kind == "M" or firsts.nunique() > MAX_OPTIONS:
            continue
        for step, here in moves.loc[moves.index.intersection(firsts.index)].groupby("step"):
            counts = firsts[here.index].value_counts()[lambda counts: counts > 0].sort_index()
            if (counts >= MIN_CASES).sum() > 1:
                yield f"{column}@{step}", here["after"].mode()[0], tuple(counts)


def _is_determined(lever: Lever, after: str, log: EventLog, columns: Collection[str]) -> bool:
    """Tell whether one attribute of the case all but settles which way it goes, so that similar cases do not part."""
    option, cases = lever.first_options(log), np.unique(log.case_of[log.rows_of(after)])
    cases = cases[option[cases] >= 0]
    for column in set(columns) & set(log.schema.case_attributes):
        values = log.attributes[column].take(log.bounds[cases])
        bands = pd.factorize(values.rank(pct=True) * BANDS // 1 if values.dtype.kind == "f" else values)[0]
        counts = np.zeros((bands.max(initial=0) + 2, len(lever.options)), dtype=int)  # A missing value is band -1.
        np.add.at(counts, (bands, option[cases]), 1)
        if counts.any(axis=1).sum() <= 2 * BANDS and len(cases) - counts.max(axis=1).sum() < MIN_CASES:
            return True
    return False
