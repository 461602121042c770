"""Cost rates, for logs without a cost column."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog


class Rates(BaseModel, frozen=True):
    """A fixed cost for each activity, plus an hourly rate: the resource's, else the role's, else the default."""

    activities: dict[str, float] = {}
    resources: dict[str, float] = {}
    roles: dict[str, float] = {}
    default: float = 0.0

    @property
    def has_credits(self) -> bool:
        return min([self.default, *self.activities.values(), *self.resources.values(), *self.roles.values()]) < 0

    def fixed(self, log: EventLog) -> Array:
        return np.nan_to_num(_look_up(log.events["activity"], self.activities))

    def hourly(self, log: EventLog) -> Array:
        rates = np.full(len(log.events), self.default)
        for column, table in ((log.schema.role, self.roles), (log.schema.resource, self.resources)):
            if column is not None and table:
                found = _look_up(log.attributes[column], table)
                rates = np.where(np.isnan(found), rates, found)
        return rates

    def check(self, log: EventLog) -> None:
        """Refuse a name that matches nothing, since its cost would silently be missing."""
        for kind, names, column in (
            ("activity", self.activities, log.events["activity"]),
            ("resource", self.resources, log.attributes.get(log.schema.resource)),
            ("role", self.roles, log.attributes.get(log.schema.role)),
        ):
            known = [] if column is None else [str(name) for name in column.cat.categories]
            if unknown := sorted(set(names) - set(known)):
                raise InputError(
                    f"The rates name the {kind} {unknown[0]!r}, which the log lacks. {suggest(unknown[0], known)}"
                )


def _look_up(column: pd.Series, table: dict[str, float]) -> Array:
    per_category = [table.get(name, np.nan) for name in column.cat.categories]
    return np.array([*per_category, np.nan])[column.cat.codes.to_numpy()]
