"""The Outlook's part of the address, and what it stands for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from dashboard.frame.context import PageContext
from dashboard.frame.selection import NO_FILTERS, Selection
from pipeline.analysis.outlook import Outlook, shares_of
from pipeline.core.errors import NotFound
from pipeline.outlook.projection import Projection
from pipeline.outlook.recent import PAST_DAYS
from pipeline.services.today import work_columns

MAX_GROUPS = 100


class OutlookAddress(Selection, frozen=True):
    by: str = ""
    """The column to group by; by default the team's."""
    group: tuple[str, ...] = ()
    """The one value that the page is about, which may be empty text."""
    arrivals_change: int = 0
    capacity_change: int = 0
    """In percent."""
    all_days: bool = False


@dataclass(frozen=True, eq=False)
class OutlookView:
    context: PageContext
    address: OutlookAddress
    column: str | None
    outlook: Outlook

    @classmethod
    def of(cls, context: PageContext) -> Self:
        """Filters describe running cases, so they cannot apply to past days or to arrivals."""
        context, address = context.filtered(view="running", **NO_FILTERS), OutlookAddress.of(context.selection)
        column = address.by or work_columns(context.app.workspace, context.run, context.record.kpi).team
        return cls(context, address, column, context.ask(Outlook.of, column, PAST_DAYS, MAX_GROUPS))

    @property
    def is_narrowed(self) -> bool:
        return bool(self.column and self.address.group)

    @property
    def ahead(self) -> Projection:
        return self.outlook.parts if self.is_narrowed else self.outlook.whole

    @cached_property
    def group(self) -> int:
        """The page's row in `ahead`."""
        if not self.is_narrowed:
            return 0
        if (value := self.address.group[0]) not in self.outlook.groups:
            raise NotFound(f"{value!r} is not among the groups with most open cases. Open the Outlook to see those.")
        return self.outlook.groups.index(value)

    @property
    def rows(self) -> list[int]:
        """The groups that the page is about."""
        return [self.group] if self.is_narrowed else list(range(len(self.outlook.groups)))

    @cached_property
    def paces(self) -> pd.DataFrame:
        return self.outlook.paces()

    @property
    def changes(self) -> tuple[float, float]:
        return shares_of(self.address.arrivals_change, self.address.capacity_change)

    def name(self, group: int) -> str:
        value = self.outlook.groups[group]
        return self.context.names.value(self.column, value) if value else self.outlook.names[group]
