"""Columns that tell at a case's first event which way it goes and how it ends."""

import numpy as np
import pandas as pd

from pipeline.features.leaks.column import ENOUGH_CASES, NEARLY_ALL, Column
from pipeline.features.leaks.dependence import errors_removed, in_bands, uncertainty_explained
from pipeline.features.leaks.names import Hint

FEW_PATHS = 5
"""An honest attribute may well choose among fewer paths than this, as a product does."""
EXPLAINED_BY_THE_END = {Hint.PLAIN: 0.02, Hint.VAGUE: 0.7}
"""Theil's U. A plain name needs only a real link to the case's end. A vague one must nearly follow from it: an honest
flag that moves an outcome's chance from 10% to 90% reaches 0.53."""


def gives_away_the_ending(column: Column) -> str | None:
    finished = column.log.finished
    share = errors_removed(column.labels[finished], column.facts.last_activities[finished], ENOUGH_CASES)
    reason = f"At the first event it already tells how a case ends ({share:.0%} fewer wrong guesses)."
    return reason if share >= NEARLY_ALL else None


def names_the_path(column: Column) -> str | None:
    """Such as the variant that process mining tools export: cases with the same value take the very same steps."""
    known = column.log.finished & (column.labels > 0)
    paths = column.facts.paths[known]
    _, first, value = np.unique(column.labels[known], return_index=True, return_inverse=True)
    repeats, counts = first[value] != np.arange(len(value)), np.bincount(paths)
    if repeats.sum() < ENOUGH_CASES or np.count_nonzero(counts) < FEW_PATHS:
        return None
    foretold = paths == paths[first[value]]
    # Where nearly all cases take one path, any column foretells it.
    unusual = repeats & (paths != counts.argmax())
    if unusual.sum() < ENOUGH_CASES or foretold[unusual].mean() < NEARLY_ALL:
        return None
    return "At the first event it already tells every step that the case takes."


def comes_only_at_the_end(column: Column) -> str | None:
    if column.hint is Hint.NONE or not column.is_stamped or column.at_first_event.notna().any():
        return None
    return "It is only filled in as a case ends."


def goes_with_the_end(column: Column) -> str | None:
    """An honest attribute has a say in the ending too, so this is asked only where the name raises the question."""
    finished = column.log.finished
    if column.hint is Hint.NONE or column.values.dtype.kind == "M" or finished.sum() < ENOUGH_CASES:
        return None
    if not column.is_stamped:
        return None
    ends = {"the case's last activity": column.facts.last_activities}
    if column.hint is Hint.PLAIN:
        ends["how long the case took"] = in_bands(pd.Series(column.log.case_ends - column.log.case_starts), finished)
        ends |= {f"the case's last {name}": last for name, last in column.facts.last_labels.items()}
        ends.pop(f"the case's last {column.name}", None)
    first = column.at_first_event
    labels = in_bands(first, finished) if first.dtype.kind == "f" else column.labels
    shares = {end: uncertainty_explained(labels[finished], values[finished]) for end, values in ends.items()}
    closest = max(shares, key=shares.__getitem__)
    reason = f"It is named after the case's end, and at the first event it already goes with {closest}."
    return reason if shares[closest] >= EXPLAINED_BY_THE_END[column.hint] else None
