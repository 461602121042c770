"""Today's part of the address, and the list that it leads to."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args

import pandas as pd

from dashboard.frame.context import VERSION, PageContext, cache_key
from dashboard.frame.selection import TODAY, WORK, Selection
from pipeline.analysis.day_list import DayList
from pipeline.analysis.triage import LISTED, Section
from pipeline.services.today import day_list

Result = TypeVar("Result")

Tab = Literal["list", "today", "week", "later", "next", "unlikely", "late", "handled", "snoozed", "open", "all"]
OPEN: tuple[Section, ...] = (*LISTED, "next", "unlikely", "late", "other")
SECTIONS: dict[str, tuple[Section, ...]] = {tab: (tab,) for tab in get_args(Tab)} | {
    "list": LISTED,
    "handled": ("done", "handled"),
    "open": OPEN,
    "all": (*OPEN, "done", "handled", "snoozed"),
}
"""What each tab shows. None shows the cases that are held out."""


class TodayAddress(Selection, frozen=True):
    work: Tab | None = None
    owner: str | None = None
    unowned: bool = False
    group: str = ""
    column: tuple[str, ...] = ()
    back: str = ""

    @property
    def shown(self) -> Tab:
        """The work list of version 0.1.0 opened on all open cases, and so do its links and saved views."""
        return self.work or ("open" if WORK in (self.path, self.back) else "list")

    @property
    def whose(self) -> str | None:
        return "" if self.unowned else self.owner

    def link_to_tab(self, tab: str) -> str:
        return self.link(path=TODAY, work=None if tab == "list" else tab, page=1, listing=None)

    def link_to_owner(self, owner: str | None) -> str:
        return self.link(owner=owner or None, unowned=owner == "", page=1)


def list_at(context: PageContext) -> DayList:
    address, record = TodayAddress.of(context.selection), context.record
    return day_list(
        context.app.workspace, context.run, record.kpi, record.model, owner=address.whose, filters=address.filters
    )


def ask(context: PageContext, day: DayList, question: Callable[..., Result], *arguments: Any) -> Result:
    """As `PageContext.ask`. The list's text holds all that it depends on, so a new mark gives a new answer."""
    key = cache_key(VERSION, day, question.__qualname__, arguments)
    answer = context.app.cache.get(key)
    if answer is None:
        context.app.cache.set(key, answer := question(day, *arguments))
    return answer


def neighbours(context: PageContext, case_id: str) -> pd.DataFrame:
    address = TodayAddress.of(context.selection)
    return list_at(context).neighbours(case_id, SECTIONS[address.shown], address.sort, address.descending)
