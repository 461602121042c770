"""Columns that the source system rewrites on old rows. Two exports of one event prove it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core.arrays import NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.logs.merging.merge import Overlap

ROUNDING = 1e-6
"""The relative change that saving a number in another format may cause."""


def trusting_the_log(overlap: Overlap, fields: Collection[str]) -> Overlap:
    """Return the overlap without the export's values of these fields on the rows that have one already.

    A change history's fields are worked out from its changes, and a part of the history may get them wrong.
    """
    new, attributes = overlap.new, overlap.new.attributes.copy(deep=False)
    for name in attributes.columns.intersection(list(fields)):
        is_known = np.zeros(len(attributes), bool)
        is_known[overlap.newer] = overlap.old.attributes[name].notna().to_numpy()[overlap.older]
        attributes[name] = attributes[name].mask(is_known)
    return replace(overlap, new=replace(new, attributes=attributes)) if fields else overlap


def overwritten_columns(overlap: Overlap, lacked: Collection[str]) -> list[str]:
    """Return the attributes that have another value now on a completed event, or have one where there was none."""
    old, new, older, newer = overlap.old, overlap.new, overlap.older, overlap.newer
    same = (old.starts[older] == new.starts[newer]) & (old.ends[older] == new.ends[newer]) & (old.ends[older] < NEVER)
    # Rows that share a case, an activity and an end may have been matched with each other's copies.
    old_doubles, new_doubles = _has_double(old), _has_double(new)
    same &= ~old_doubles[older] & ~new_doubles[newer]
    older, newer, found = older[same], newer[same], []
    # In a log with such rows, a late one looks like the stored one changed, unless the export covers that instant.
    is_covered = overlap.skipped[older] & (not overlap.skipped[overlap.lacking].any())
    is_surely_same = is_covered | (not (old_doubles.any() or new_doubles.any()))
    for name in old.attributes.columns.difference(list(old.schema.overwritten), sort=False):
        before, after = (
            log.attributes[name].take(rows).reset_index(drop=True) for log, rows in ((old, older), (new, newer))
        )
        both = (before.notna() & after.notna()).to_numpy()
        changed = (before.isna() & after.notna()).to_numpy() & (name not in lacked)
        changed[both] = _differ(before[both], after[both]) if both.any() else False
        if changed.any() and name in old.schema.case_attributes:
            # Merging spreads such a value over its case, so one that really changes differs from the stored rows.
            varies = new.attributes[name].groupby(new.case_of).nunique(dropna=False).to_numpy() > 1
            changed &= ~varies[new.case_of[newer]]
        if (changed & is_surely_same).any() or pd.Series(old.case_of[older[changed]]).duplicated().any():
            found.append(name)
    return found


def _has_double(log: EventLog) -> Array:
    doubled = np.zeros(len(log.events), bool)
    tied = np.flatnonzero((np.diff(log.ends) == 0) & log.has_predecessor[1:])
    rows = np.union1d(tied, tied + 1)
    doubled[rows] = log.events.take(rows).duplicated(["case", "activity", "end"], keep=False)
    return doubled


def _differ(before: pd.Series, after: pd.Series) -> Array:
    """Another way of writing a value is no other value."""
    if before.dtype.kind == "f":
        return ~np.isclose(before, after, rtol=ROUNDING)
    if before.dtype.kind == "M":
        return ((before - after).abs() >= pd.Timedelta(minutes=1)).to_numpy()
    spelling = [
        values.cat.categories.str.casefold().str.replace(r"^0*(\d+)(\.0)?$", r"\1", regex=True).take(values.cat.codes)
        for values in (before, after)
    ]
    return np.asarray(spelling[0] != spelling[1])
