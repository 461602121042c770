"""Turns start and complete rows into activity executions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.logs.agreement import Agreement
from pipeline.logs.table import Column

START, COMPLETE, ABORT, OTHER, UNKNOWN = range(5)
TRANSITIONS = {
    **dict.fromkeys(("start", "started", "begin"), START),
    **dict.fromkeys(("complete", "completed", "end", "ended", "finish", "finished", "stop"), COMPLETE),
    **dict.fromkeys(("ate_abort", "pi_abort", "abort", "abort_activity", "abort_case"), ABORT),
    **dict.fromkeys(
        ("schedule", "assign", "reassign", "suspend", "resume", "withdraw", "autoskip", "manualskip"), OTHER
    ),
}


def transitions(column: Column) -> Array:
    text = column.text()
    kinds = [TRANSITIONS.get(value.casefold(), UNKNOWN) for value in text.values.to_pylist()]
    return text.spread(np.array(kinds, np.int8), COMPLETE)


def holds_transitions(column: Column, agreement: Agreement | None = None) -> bool:
    """Tell a real lifecycle from a sub status that is merely stored as one."""

    def is_real(tallies: list[Array]) -> bool:
        counts = np.sum(tallies, axis=0)
        return bool(counts[UNKNOWN] < 0.05 * counts.sum() and counts[[START, COMPLETE]].any())

    return (agreement or Agreement()).decide("transitions", np.bincount(transitions(column), minlength=5), is_real)


def pair(keys: Sequence[Array], instants: Array, opens: Array, closes: Array) -> tuple[Array, Array]:
    """Return rows that open, and the rows that close them: first in, first out among rows with equal keys."""
    partner = np.full(len(instants), -1)
    waiting = opens | closes
    # Ties follow the file at first. Then a completion that is listed before its own start gets its turn.
    for ties in ((), (closes,)):
        rows = np.flatnonzero(waiting)
        rows = rows[np.lexsort([values[rows] for values in (*ties, instants, *keys)])]
        group = np.cumsum(np.any([np.diff(key[rows], prepend=key[rows[:1]]) != 0 for key in keys], axis=0))
        balance = pd.Series(np.where(opens[rows], 1, -1)).groupby(group).cumsum()
        orphans = -balance.groupby(group).cummin().clip(upper=0)
        is_orphan = (orphans > orphans.groupby(group).shift(fill_value=0)).to_numpy()
        opening, closing = opens[rows], closes[rows] & ~is_orphan
        turn = pd.Series(group[closing]).groupby(group[closing]).cumcount().to_numpy()
        openers = rows[opening][np.searchsorted(group[opening], group[closing]) + turn]
        partner[openers] = rows[closing]
        waiting[openers] = waiting[rows[closing]] = False
    paired = np.flatnonzero(partner >= 0)
    return paired, partner[paired]
