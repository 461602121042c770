"""The day's list: as many of the cases that are at risk, and can still be saved, as the team can handle."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from pipeline.analysis.cases import AnySort, Cases
from pipeline.analysis.filters import Filters
from pipeline.analysis.held import held
from pipeline.analysis.reason_text import reasons
from pipeline.analysis.triage import LISTED, SECTIONS, Marks, Section, triage
from pipeline.analysis.workload import Per, Workload
from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.kpis import Kpi
from pipeline.levers.words import action_text, gain_text
from pipeline.logs.work_columns import WorkColumns

COLUMNS = ["case_id", "due", "chance", "reason", "section", "team", "owner", "amount", "last_activity", "advice"]
ADVICE_COLUMNS = ["lever", "action", "gain", "gain_low", "gain_high"]
MAX_LOADS = 100

Sections = tuple[Section, ...]


@dataclass(frozen=True, eq=False)
class DayList:
    """A KPI has one list, chosen from all its running cases. Filters, `team` and `owner` show a part of it."""

    cases: Cases
    workload: Workload = field(default_factory=Workload)
    marks: Marks = field(default_factory=Marks)
    names: Names = AS_IN_THE_LOG
    team: str | None = None
    owner: str | None = None
    """Empty text is the cases that have none."""

    @property
    def kpi(self) -> Kpi:
        return self.cases.forecast_set.info.kpi

    @cached_property
    def columns(self) -> WorkColumns:
        return self.workload.columns(self.cases.forecast_set)

    @property
    def per(self) -> Per:
        return self.workload.shared_by(self.columns)

    @property
    def has_owners(self) -> bool:
        return bool(self.columns.owner or self.marks.assignees)

    @cached_property
    def has_advice(self) -> bool:
        return len(self.cases.forecast_set.advice) > 0

    def narrowed(self, filters: Filters, owner: str | None) -> Self:
        return replace(self, cases=replace(self.cases, filters=filters), owner=owner)

    def table(self) -> pd.DataFrame:
        """Return the list, in order, as `casecast today` writes it."""
        if self.kpi.classes:
            raise InputError(
                f"No outcome of {self.kpi.title!r} is better or worse, so it has no list. Choose another KPI."
            )
        return self.rows(LISTED)[COLUMNS + ADVICE_COLUMNS * self.has_advice]

    def within_reach(self) -> list[str]:
        """Return the cases that are listed, or would be if they were not marked or held out."""
        return self._ids(self._shown.loc[self._shown["in_reach"], "row"])

    def counts(self) -> pd.DataFrame:
        """Return the `cases`, `amount`, expected `misses` and candidates `due_today` of each section with any case."""
        shown, codes = self._shown, self._shown["section"].cat.codes.to_numpy()
        weights = {"cases": None, "amount": shown["amount"].fillna(0), "misses": shown["chance"].fillna(0)}
        weights["due_today"] = shown["due_today"]
        sums = pd.DataFrame({name: np.bincount(codes, one, len(SECTIONS)) for name, one in weights.items()}, SECTIONS)
        return sums[sums["cases"] > 0].astype({"due_today": int})

    def loads(self, whose: str, limit: int = MAX_LOADS) -> dict[str, int]:
        """Return how many listed cases each `team` or `owner` has, the busiest first."""
        listed = self._shown["section"].isin(LISTED).groupby(self._shown[whose], observed=True).sum()
        return dict(listed.sort_values(ascending=False, kind="stable").head(limit).items())

    def rows(
        self,
        sections: Sections,
        sort: AnySort = "urgency",
        descending: bool = False,
        offset: int = 0,
        limit: int | None = None,
    ) -> pd.DataFrame:
        """Return some cases as `Cases.page` does, with what `triage` knows of them, and reason and advice in words."""
        view = self.cases.forecast_set.running
        page = self._shown.take(self._sorted(sections, sort, descending)[offset:][:limit])
        cases = held(view.cases).take(page["row"].to_numpy())
        main = held(view.players).arrow(["key", "influencer", "definition"]).take(cases["main_player"])
        parts = [cases.to_pandas(), main.to_pandas(), page.drop(columns="row").reset_index(drop=True)]
        rows = pd.concat(parts, axis=1)
        rows = rows.astype(dict.fromkeys(page.select_dtypes("category"), "str"))
        advised = rows[rows["gain"].notna()]
        actions = [action_text(*pair, self.names) for pair in zip(advised["action"], advised["column"], strict=True)]
        what = pd.Series(actions, advised.index, "str")
        advice = what + " (" + advised["gain"].map(partial(gain_text, self.kpi)).astype("str") + ")"
        rows = rows.assign(reason=pd.array(reasons(self.cases, rows, self.names), dtype="str"))
        return rows.assign(what_to_do=what, advice=advice).fillna({"what_to_do": "", "advice": ""})

    def case_ids(self, sections: Sections) -> list[str]:
        return self._ids(self._rows(self._in(sections)))

    def neighbours(self, case_id: str, sections: Sections, sort: AnySort, descending: bool) -> pd.DataFrame:
        """`Cases.neighbours`, in some sections."""
        rows = self._rows(self._sorted(sections, sort, descending))
        found = [
            (place + 1, len(rows), *self._ids(rows[[place - 1, (place + 1) % len(rows)]]))
            for place in np.flatnonzero(rows == self.cases.row_of(case_id))
        ]
        return pd.DataFrame(found, columns=["place", "total", "previous", "next"])

    def among(self, sections: Sections) -> Cases:
        """The cases are named, or the others are if those are fewer."""
        rows, passing = self._rows(self._in(sections)), self.cases.columns("row")["row"].to_numpy()
        if len(rows) < len(passing) / 2:
            return replace(self.cases, among=tuple(self._ids(rows)))
        return replace(self.cases, apart_from=tuple(self._ids(passing[~np.isin(passing, rows)])))

    @cached_property
    def _shown(self) -> pd.DataFrame:
        table = triage(self.cases.forecast_set, self.workload, self.marks)
        if len(passing := self.cases.columns("row")) < len(table):
            table = table[np.isin(table["row"], passing["row"])]
        for name, wanted in (("team", self.team), ("owner", self.owner)):
            table = table if wanted is None else table[table[name] == wanted]
        return table

    def _in(self, sections: Sections) -> Array:
        """Return positions in `_shown`."""
        return np.flatnonzero(np.isin(SECTIONS, sections)[self._shown["section"].cat.codes])

    def _rows(self, positions: Array) -> Array:
        return self._shown["row"].to_numpy()[positions]

    def _sorted(self, sections: Sections, sort: AnySort, descending: bool) -> Array:
        positions = self._in(sections)
        if sort == "urgency" and "other" not in sections:  # All cases together go as on the Overview.
            return positions[::-1] if descending else positions
        by_row = np.full(len(self.cases.forecast_set.running.cases), -1)
        by_row[self._rows(positions)] = positions
        ordered = by_row[self.cases.in_order(sort, descending)]
        return ordered[ordered >= 0]

    def _ids(self, rows: pd.Series | Array) -> list[str]:
        ids = held(self.cases.forecast_set.running.cases).arrow(["case_id"])["case_id"]
        return ids.take(np.asarray(rows)).to_pylist()
