"""What the Causes page and its lists of cases keep in the address, and which cases that names."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from dashboard.frame.context import PageContext
from dashboard.frame.selection import FINISHED, Selection
from dashboard.ui.cause_words import write_period
from pipeline.analysis.causes import Causes
from pipeline.causes.columns import common_values, handler_columns, trait_columns, values_of
from pipeline.causes.comparison import periods
from pipeline.causes.conditions import Condition, HandledBy, Step
from pipeline.core.arrays import Array
from pipeline.core.errors import InputError

Tab = Literal["steps", "rework", "variants", "trend", "compare"]
Listing = Literal["all", "cause", "step", "rework", "variant", "period", "first", "second"]

STALE = "The link may be for another KPI, or from before the latest training."


class CausesAddress(Selection, frozen=True):
    outcome: str = ""
    cause: str = ""
    """The key of the cause whose trend is open."""
    tab: Tab = "steps"
    all_rows: bool = False

    by: str = ""
    """The column whose groups are compared. Without one, periods are."""
    first: str = ""
    second: str = ""
    """The keys of the two. Without a second, the first is compared with all the other cases, or all earlier ones."""

    listing: Listing = "all"
    named: str = ""
    """Which cause, activity or period is listed; for a variant, one of its cases."""
    case: str = ""

    def link_to_cases(self, listing: Listing, named: str = "") -> str:
        return self.link(path=FINISHED, listing=listing, named=named, page=1)


class Group(NamedTuple):
    title: str
    cases: Array


@dataclass(frozen=True, eq=False)
class CausesView:
    """A project's causes, as an address asks for them."""

    causes: Causes
    address: CausesAddress

    @classmethod
    def of(cls, context: PageContext) -> Self:
        address = CausesAddress.of(context.selection)
        return cls(Causes.of(context.forecast_set.model, address.outcome, context.names), address)

    @cached_property
    def columns(self) -> list[str]:
        """Those whose groups can be compared."""
        return [*trait_columns(self.causes.cohort), *handler_columns(self.causes.cohort)]

    @cached_property
    def choices(self) -> dict[str, str]:
        """The titles of the periods or groups that can be compared, by their keys."""
        if self.address.by:
            return {key: condition.worded(self.causes.names) for key, condition in self._groups.items()}
        return {str(period): write_period(period) for period in self._periods.drop_duplicates().sort_values()}

    def sides(self) -> tuple[Group, Group] | None:
        """Return the two parts to compare: by default the later half of the cases with the earlier."""
        address = self.address
        if len(self.choices) < 2:
            return None
        key = address.first or next(iter(self.choices))
        if not address.by and not address.first:
            earlier = self._periods.value_counts(normalize=True).sort_index().cumsum().shift()
            key = str((earlier - 0.5).abs().idxmin())
        first = self._group(key)
        if address.second:
            return first, self._group(address.second)
        if address.by:
            return first, Group("All other cases", ~first.cases)
        since = (self._periods >= self._periods[first.cases].iloc[0]).to_numpy()
        return Group(f"Since {first.title}", since), Group(f"Before {first.title}", ~since)

    def listed(self) -> Group:
        cohort, listing, named = self.causes.cohort, self.address.listing, self.address.named
        match listing:
            case "all":
                return Group("Finished cases", np.ones(len(cohort), dtype=bool))
            case "cause":
                return self._meeting({cause.condition.key: cause.condition for cause in self.causes.found}.get(named))
            case "step" | "rework":
                times = 2 if listing == "rework" else 1
                return self._meeting(Step(column=cohort.log.schema.activity, activity=named, times=times))
            case "variant":
                return Group(
                    f"The same steps as case {named}", cohort.variants == cohort.variants[self.place_of(named)]
                )
            case "period":
                return self._period(named)
        if sides := self.sides():
            return sides[listing == "second"]
        raise InputError(f"There is nothing to compare. {STALE}")

    def place_of(self, case_id: str) -> int:
        for place in np.flatnonzero(self.causes.cohort.log.cases["id"] == case_id):
            return int(place)
        raise InputError(f"The case {case_id!r} is not among these finished cases. {STALE}")

    def _group(self, key: str) -> Group:
        return self._meeting(self._groups.get(key)) if self.address.by else self._period(key)

    def _meeting(self, condition: Condition | None) -> Group:
        if condition is None:
            raise InputError(f"These finished cases have no such cause or group. {STALE}")
        return Group(condition.worded(self.causes.names), condition.holds(self.causes.cohort))

    def _period(self, key: str) -> Group:
        for period in self._periods.unique():
            if str(period) == key:
                return Group(write_period(period), (self._periods == period).to_numpy())
        raise InputError(f"These finished cases have no period {key!r}. {STALE}")

    @cached_property
    def _periods(self) -> pd.Series:
        return periods(self.causes.cohort)

    @cached_property
    def _groups(self) -> dict[str, Condition]:
        cohort, column = self.causes.cohort, self.address.by
        if column not in self.columns:
            raise InputError(f"These finished cases cannot be grouped by {column!r}. {STALE}")
        groups = values_of(cohort, column)
        if column in handler_columns(cohort):
            groups = (HandledBy(column=column, value=value) for value in common_values(cohort.log.attributes[column]))
        return {group.key: group for group in groups}
