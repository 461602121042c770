"""What a project keeps in mind from one export to the next."""

from collections.abc import Collection, Iterable
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.logs.columns.roles import ROLES
from pipeline.logs.options import ReadOptions


class Renames(BaseModel, frozen=True, extra="forbid"):
    """From an export's names to the project's."""

    columns: dict[str, str] = {}
    activities: dict[str, str] = {}
    sheet: str | None = None
    """The one that holds the events now."""

    def then(self, later: Self) -> Self:
        """Return both as one. A name that is mapped to itself is forgotten."""
        columns, activities = self.columns | later.columns, self.activities | later.activities
        return type(self)(
            columns={theirs: ours for theirs, ours in columns.items() if theirs != ours},
            activities={theirs: ours for theirs, ours in activities.items() if theirs != ours},
            sheet=later.sheet or self.sheet,
        )


class Memory(BaseModel, frozen=True):
    """It is stored with each version of the log, so an update that is undone is forgotten too."""

    headings: tuple[str, ...] = ()
    """Of every export so far, whether their columns are used or not."""
    activities: tuple[str, ...] = ()
    renames: Renames = Renames()
    lacked: tuple[str, ...] = ()
    """The attributes that some export had no column for, so that their gaps may be filled honestly."""
    takes_running: bool = False
    """Whether the user brings the running cases in a file of their own."""

    @classmethod
    def inferred(cls, first: ReadOptions, activities: Iterable[str]) -> Self:
        """For a project or model of version 0.1.0, which stored no memory."""
        roles = (part for role in ROLES if (name := getattr(first, role)) for part in name.split(" + "))
        headings = tuple(dict.fromkeys([*roles, *first.kinds, *first.ignore]))
        return cls(headings=headings, activities=tuple(activities), lacked=tuple(first.kinds))


def digests(case_ids: Collection[str]) -> Array:
    """Return a 64-bit hash of each id: cases that were left out must be recognised without being stored."""
    ids = case_ids if isinstance(case_ids, pd.Series) else list(case_ids)
    return pd.util.hash_array(np.asarray(ids, object), categorize=False)
