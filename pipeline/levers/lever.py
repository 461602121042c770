"""What the team controls: a step to take or not, a choice of steps, or a value set at a step."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, require_known_activities
from pipeline.core.moments import Moments
from pipeline.kpis.base import activity_names, has_activity, require_column
from pipeline.kpis.request import split_names

NOTHING = ""
"""The option of not taking a step."""
MAX_OPTIONS = 6
RANGES = 3
"""A number with more values than there can be options is cut into this many ranges."""
NEARLY_ALL = 0.99
CLOSING_SHARE = 0.01
"""What follows a step within this share of the case's duration is only the paperwork of its ending."""


class Lever(BaseModel, frozen=True):
    spec: str
    """As typed after --lever."""
    activities: tuple[str, ...]
    column: str = ""
    options: tuple[str, ...]
    """NOTHING and the step; the steps; or the column's values or ranges."""
    borders: tuple[float, ...] = ()
    """Between the options, where they are ranges."""

    @property
    def kind(self) -> Literal["step", "choice", "value"]:
        return "value" if self.column else "step" if NOTHING in self.options else "choice"

    @property
    def actions(self) -> tuple[str, ...]:
        return tuple(option for option in self.options if option != NOTHING)

    def rows(self, log: EventLog) -> Array:
        return np.flatnonzero(has_activity(log, self.activities))

    def option_at(self, log: EventLog, rows: Array) -> Array:
        """Return the position of the option that was taken at each of its rows, or -1 for any other."""
        values = (log.attributes[self.column] if self.column else log.events["activity"]).take(rows)
        if self.borders:
            return np.where(values.isna(), -1, np.searchsorted(self.borders, values, side="right"))
        return pd.Index(self.options).get_indexer(_as_text(values))

    def first_options(self, log: EventLog) -> Array:
        """Return the position of the option that each case got first, or -1 if it never had the choice."""
        rows, option = self.rows(log)[::-1], np.full(len(log.cases), 0 if self.kind == "step" else -1)
        option[log.case_of[rows]] = self.option_at(log, rows)
        return option


def define_lever(spec: str, history: EventLog) -> Lever:
    """Parse ACTIVITY, A|B or COLUMN@ACTIVITY, and check it against the log, whose names may hold the separators."""
    known = activity_names(history)
    column, names = _parse(spec.strip(), known, history.attributes.columns)
    try:
        require_known_activities(names, known)
        for name in names:
            if is_ending(history, name):
                raise InputError(
                    f"{name!r} is how cases end: an outcome, and not a lever. Name a step that comes before it."
                )
        lever = (
            _value(spec, require_column(history, column), names, history) if column else _steps(spec, names, history)
        )
        if not history.has_predecessor[lever.rows(history)].any():
            raise InputError("It always opens its case, so no running case has that choice ahead. Name a later step.")
    except InputError as error:
        raise InputError(f"The lever {spec!r} cannot be used. {error.cause}", option="levers") from None
    return lever


def is_ending(log: EventLog, activity: str) -> bool:
    rows = log.rows_of(activity)
    rows = rows[log.finished[log.case_of[rows]]]
    if not len(rows):
        return False
    ends, starts = log.case_ends[log.case_of[rows]], log.case_starts[log.case_of[rows]]
    is_near_the_end = (ends - log.ends[rows] < CLOSING_SHARE * (ends - starts)).mean() > 0.9
    return bool(is_near_the_end or log.has_successor[rows].mean() < 0.5)


def _parse(spec: str, activities: Collection[str], columns: Collection[str]) -> tuple[str, tuple[str, ...]]:
    def steps(text: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(split_names(text, activities)))

    if "@" not in spec or set(steps(spec)) <= set(activities):
        return "", steps(spec)
    cuts = [(spec[:at].strip(), spec[at + 1 :]) for at, letter in enumerate(spec) if letter == "@"]
    column, rest = next((cut for cut in cuts if cut[0] in columns), cuts[0])
    return column or spec, steps(rest)


def _steps(spec: str, names: tuple[str, ...], log: EventLog) -> Lever:
    if len(names) > MAX_OPTIONS:
        raise InputError(f"A choice has at most {MAX_OPTIONS} steps.")
    if len(names) > 1:
        return Lever(spec=spec, activities=names, options=names)
    takes_it = np.isin(np.flatnonzero(log.finished), log.case_of[log.rows_of(names[0])])
    if takes_it.all() or (takes_it.mean() > NEARLY_ALL and (~takes_it).sum() < 1 / (1 - NEARLY_ALL)):
        raise InputError(
            f"It always occurs ({takes_it.sum():,} of {len(takes_it):,} finished cases), so nothing shows what happens "
            "without it. Name a step that only some cases get."
        )
    return Lever(spec=spec, activities=names, options=(NOTHING, *names))


def _value(spec: str, column: str, names: tuple[str, ...], log: EventLog) -> Lever:
    rows, step = np.flatnonzero(has_activity(log, names)), " or ".join(map(repr, names))
    values = log.attributes[column].take(rows).dropna()
    if values.dtype.kind == "M":
        raise InputError(f"The column {column!r} holds dates. Name one with a few values to choose from.")
    if values.empty:
        raise InputError(
            f"{column!r} is empty at {step}, so it is only known afterwards, if at all. Name the step that sets it."
        )
    if values.nunique() == 1:
        raise InputError(
            f"{column!r} is always {_as_text(values).iloc[0]} at {step}, so nothing shows what another value does."
        )
    firsts = values.groupby(log.case_of[values.index]).head(1)
    firsts = firsts[log.has_predecessor[firsts.index]]
    before = Moments.after(log, firsts.index.to_numpy() - 1).value(column)
    if len(firsts) and (before.to_numpy(object) == firsts.to_numpy(object)).mean() > NEARLY_ALL:
        raise InputError(
            f"{column!r} has the same value before {step}: it is either given, or was filled in afterwards. Name a "
            "column that gets its value at that step."
        )
    counts = _as_text(values).value_counts()[:MAX_OPTIONS]
    if values.dtype.kind != "f" or counts.sum() >= 0.9 * len(values):
        options = sorted(counts.index, key=float if values.dtype.kind == "f" else str)
        return Lever(spec=spec, activities=names, column=column, options=tuple(options))
    borders = _borders(values.to_numpy())
    return Lever(spec=spec, activities=names, column=column, options=_ranges(borders), borders=borders)


def _borders(values: Array) -> tuple[float, ...]:
    cuts = np.quantile(values, np.arange(1, RANGES) / RANGES)
    above_least = [cut if cut > values.min() else values[values > cut].min() for cut in cuts]
    return tuple(sorted({float(f"{cut:.3g}") for cut in above_least}))


def _ranges(borders: Sequence[float]) -> tuple[str, ...]:
    ends = [f"{border:.12g}" for border in borders]
    return (f"under {ends[0]}", *(f"{low} to under {high}" for low, high in pairwise(ends)), f"{ends[-1]} or more")


def _as_text(values: pd.Series) -> pd.Series:
    return values.map("{:.12g}".format, na_action="ignore") if values.dtype.kind == "f" else values.astype("str")
