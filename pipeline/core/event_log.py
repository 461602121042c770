"""The normalised log that everything downstream reads."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import NEVER, Array, ranges, to_instant, to_micros
from pipeline.core.errors import InputError, suggest

ROW_GROUP = 20_000
"""Small groups let one case be read without the rest."""


class Schema(BaseModel, frozen=True):
    """What the columns of the user's file mean, by the user's names for them."""

    case: str
    activity: str
    timestamp: str
    start: str | None = None
    lifecycle: str | None = None
    resource: str | None = None
    role: str | None = None
    case_attributes: tuple[str, ...] = ()
    """Attributes that are there from a case's first event and never change."""
    timezone: str = "UTC"
    """Where hours and weekdays are read."""
    overwritten: tuple[str, ...] = ()
    """Attributes that a later export showed with other values on old rows."""

    @property
    def known_at_start(self) -> set[str]:
        """The attributes that an activity has before it ends."""
        return {*self.case_attributes, *filter(None, (self.resource, self.role))}


@dataclass(frozen=True, eq=False)
class EventLog:
    """One row per activity execution, by case and then by completion. All times are datetime64[us, UTC].

    Every case has at least one event, and every table has a plain 0..n index.
    """

    events: pd.DataFrame
    """case (position in `cases`), activity (category), start, end. Without start times, start equals end.
    An activity in progress has no end, and comes last in its case."""
    attributes: pd.DataFrame
    """The user's other columns (resource and role too), row by row with `events`: category, float64 or time.
    Case attributes are repeated on each row."""
    cases: pd.DataFrame
    """id (text), start, and end: the last event of a finished case, missing while it runs. Sorted by id."""
    schema: Schema

    @cached_property
    def bounds(self) -> Array:
        """Case i holds the rows bounds[i] up to bounds[i + 1]."""
        return np.searchsorted(self.case_of, np.arange(len(self.cases) + 1))

    @cached_property
    def case_of(self) -> Array:
        return self.events["case"].to_numpy()

    @property
    def has_predecessor(self) -> Array:
        """The rows that are not the first of their case."""
        return np.diff(self.case_of, prepend=-1) == 0

    @property
    def has_successor(self) -> Array:
        """The rows that are not the last of their case."""
        return np.diff(self.case_of, append=-1) == 0

    @cached_property
    def starts(self) -> Array:
        return to_micros(self.events["start"])

    @cached_property
    def ends(self) -> Array:
        return to_micros(self.events["end"])

    @cached_property
    def case_starts(self) -> Array:
        return to_micros(self.cases["start"])

    @cached_property
    def case_ends(self) -> Array:
        return to_micros(self.cases["end"])

    @property
    def finished(self) -> Array:
        return self.case_ends < NEVER

    @cached_property
    def known_until(self) -> int:
        """The last instant at which anything started or ended."""
        return int(max(self.starts.max(initial=-NEVER), self.ends.max(initial=-NEVER, where=self.ends < NEVER)))

    @property
    def latest_time(self) -> pd.Timestamp:
        return pd.Timestamp(self.known_until, unit="us", tz="UTC")

    @cached_property
    def lasting(self) -> tuple[Array, Array]:
        """The rows that take time, by case and start, and with each the latest end in its case so far."""
        rows = np.flatnonzero(self.ends > self.starts)
        case, starts = self.case_of[rows], self.starts[rows]
        if ((np.diff(starts) <= 0) & (np.diff(case) == 0)).any():
            # Equal starts go by name, since the log's own order would tell which ends first.
            activity = self.events["activity"].cat
            names = np.argsort(np.argsort(activity.categories))[activity.codes.to_numpy()[rows]]
            rows = rows[np.lexsort((names, starts, case))]
        return rows, pd.Series(self.ends[rows]).groupby(case, sort=False).cummax().to_numpy()

    @cached_property
    def _rows_by_activity(self) -> dict[str, Array]:
        return self.events.groupby("activity", observed=True).indices

    def rows_of(self, activity: str) -> Array:
        """Return the ascending rows of an activity, which the log may lack."""
        return self._rows_by_activity.get(activity, np.zeros(0, dtype=int))

    def running_at(self, clock: pd.Timestamp) -> Array:
        """Return the positions of the cases that had started by the clock and not ended."""
        now = to_instant(clock)
        return np.flatnonzero((self.case_starts <= now) & (self.case_ends > now))

    def select(self, cases: Array) -> Self:
        """Return the log of the cases at these ascending positions."""
        return self.keep_events(ranges(self.bounds[cases], self.bounds[cases + 1]))

    def where(self, wanted: Array | pd.Series) -> Self:
        """Return the log of the cases marked as wanted."""
        return self.select(np.flatnonzero(wanted))

    def sample(self, cases: int, seed: int = 0) -> Self:
        """Return the log of at most this many random cases."""
        if cases >= len(self.cases):
            return self
        return self.select(np.sort(np.random.default_rng(seed).choice(len(self.cases), cases, replace=False)))

    def twin(self) -> Self:
        """Return another log on the same tables, for a result that is kept on this one and so must not refer to it."""
        return replace(self)

    def keep_events(self, rows: Array) -> Self:
        """Return the log of these ascending rows, less the cases that this leaves empty."""
        case = self.case_of[rows]
        opens_case = np.diff(case, prepend=-1) > 0
        events = self.events.take(rows).reset_index(drop=True)
        return replace(
            self,
            events=events.assign(case=(np.cumsum(opens_case) - 1).astype(np.int32)),
            attributes=self.attributes.take(rows).reset_index(drop=True),
            cases=self.cases.take(case[opens_case]).reset_index(drop=True),
        )

    def without_unused_values(self) -> Self:
        """A sample of a large log would otherwise carry, and store, all of its ids."""
        columns = self.attributes.select_dtypes("category").items()
        used = {name: values.cat.remove_unused_categories() for name, values in columns}
        return replace(self, attributes=self.attributes.assign(**used))

    def as_of(self, clock: pd.Timestamp) -> Self:
        """Return the log as it stood at the clock."""
        now = to_instant(clock)
        rows = np.flatnonzero(self.starts <= now)
        ongoing = np.flatnonzero(self.ends[rows] > now)
        # Their order by completion is part of the future, so they go by start.
        late = rows[ongoing]
        rows[ongoing] = late[np.lexsort((self.starts[late], self.case_of[late]))]
        log = self.keep_events(rows)
        done = log.ends <= now
        known = self.schema.known_at_start
        attributes = log.attributes.copy(deep=False)
        for name in attributes.columns.difference(list(known)) if len(ongoing) else ():
            attributes[name] = attributes[name].where(done)
        return replace(
            log,
            events=log.events.assign(end=log.events["end"].where(done)),
            attributes=attributes,
            cases=log.cases.assign(end=log.cases["end"].where(log.case_ends <= now)),
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # Users' column names could collide with ours, so theirs carry a prefix on disk.
        table = pd.concat([self.events, with_plain_text(self.attributes).add_prefix("@")], axis=1)
        table.to_parquet(folder / "events.parquet", index=False, row_group_size=ROW_GROUP)
        cases = self.cases.assign(case=np.arange(len(self.cases), dtype=np.int32))
        cases.to_parquet(folder / "cases.parquet", index=False, row_group_size=ROW_GROUP)
        (folder / "schema.json").write_text(self.schema.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, case_ids: Collection[str] | None = None) -> Self:
        """Read a saved log, or just those of the named cases that it holds."""
        # The impossible values keep each filter typed when nothing is asked for.
        by_id = None if case_ids is None else [("id", "in", list(case_ids) or [""])]
        cases = pd.read_parquet(folder / "cases.parquet", filters=by_id)
        positions = cases.pop("case").to_numpy()
        by_case = None if case_ids is None else [("case", "in", positions.tolist() or [-1])]
        table = pd.read_parquet(folder / "events.parquet", filters=by_case)
        events = table.iloc[:, :4].assign(case=np.searchsorted(positions, table["case"]).astype(np.int32))
        attributes = table.iloc[:, 4:].rename(columns=lambda name: name[1:])
        return cls(
            events=events,
            attributes=attributes.astype(dict.fromkeys(attributes.select_dtypes(["str", "object"]), "category")),
            cases=cases,
            schema=Schema.model_validate_json((folder / "schema.json").read_bytes()),
        )


def with_plain_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with text for its categories. Parquet would repeat all of them in every row group."""
    plain = frame.copy(deep=False)
    for name, column in frame.select_dtypes("category").items():
        plain[name] = column.cat.categories.astype("str").array.take(column.cat.codes.to_numpy(), allow_fill=True)
    return plain


def require_known_activities(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"No case contains the activity {name!r}. {suggest(name, known)}")
