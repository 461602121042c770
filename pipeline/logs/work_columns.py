"""Guesses which columns say whose case it is and what is at stake: by name where one is known, else by shape."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.logs.table import words

SAMPLE_CASES = 2000
HANDED_OVER = 0.1
"""Teams and people take over at least this share of the cases. A category is corrected in fewer."""
MIN_PEOPLE = 3
"""A resource with fewer values only tells staff from the system."""
SOMEWHAT, MOSTLY, ALL_BUT = 0.3, 0.5, 0.7
"""How well one column tells another, by `goodman_kruskal_lambda`."""
MIN_AMOUNTS, SPREAD = 20, 3
"""An unnamed amount has this many values, and its ninth decile is this many times its first, unlike an age or an id."""

_TEAM = (
    r"team|queue|squad|[eé]quip[eo]|gruppe|groupe|grupo|gruppo|groep|grupa|zesp[oó]ł|ekip|warteschlange|"
    r"команд|групп|团队|处理组|チーム|グループ|팀"
)
_UNIT = r"department|\bdept\b|abteilung|afdeling|d[eé]parte?ment|departamento|reparto|dzia[lł]\b|отдел|部门|部署|부서"
# For each kind, patterns of names from the surest to the weakest.
NAMES = {
    "team": (
        rf"(assign\w*|support|resolver|owner|owning|work|responsible) ?(group|{_TEAM})",
        rf"{_TEAM}|^(org |case )?group( name| id)?$",
        _UNIT,
    ),
    "owner": (
        r"^(current |case |ticket )?(assigned( to)?|assignee|owner|responsible|handler)"
        r"( user| actor| person)?( name| id)?$",
        r"case (worker|manager)|bearbeiter(in)?$|zuständig|verantwort|zugewiesen|respons[aá](ble|bile|vel)$|asignado|"
        r"assigné|assegna|atribuído|behandelaar|toegewezen|eigenaar|właściciel|przypisan|ответствен|исполнител|"
        r"负责人|处理人|担当者|담당자",
    ),
    "amount": (
        r"amount|betrag|montant|\bimport[eo]\b|\bmonto\b|bedrag|kwota|belopp|beløb|tutar|сумма|金额|金額|금액",
        r"(order|claim|deal|contract|invoice|loan|net|total) ?(value|total)|revenue|price|umsatz|(auftrags|waren)wert",
    ),
}
NOT_A_HANDLER = r"product|material|customer|client|age\b|account|price|vendor|kunde|waren|artikel|produ[ik]t|country"


class WorkColumns(BaseModel, frozen=True):
    """By the log's names; None where it has no such column."""

    team: str | None = None
    owner: str | None = None
    amount: str | None = None


def guess_work_columns(log: EventLog, among: Collection[str] | None = None) -> WorkColumns:
    """Guess from a sample of the cases, `among` some of the columns or all."""
    shapes = _Shapes(log.sample(SAMPLE_CASES), [name for name in log.attributes if among is None or name in among])
    handlers = [name for name in shapes.codes if not re.search(NOT_A_HANDLER, words(name))]
    owner = shapes.named("owner", handlers)
    handlers = [name for name in handlers if name != owner]
    role = log.schema.role if log.schema.role in handlers else None
    team = shapes.named("team", handlers) or shapes.team(handlers, owner) or role
    return WorkColumns(
        team=team,
        owner=owner or shapes.owner([name for name in handlers if name != team], team),
        amount=shapes.named("amount", shapes.sums) or next(filter(shapes.is_money, shapes.sums), None),
    )


def goodman_kruskal_lambda(given: Array, told: Array) -> float:
    """Return the share of the errors in guessing `told` that knowing `given` removes. Codes below 0 are missing."""
    pairs = pd.DataFrame({"given": given, "told": told})[(given >= 0) & (told >= 0)]
    if pairs.empty:
        return 0.0
    blind, informed = pairs["told"].value_counts().max(), pairs.value_counts().groupby("given").max().sum()
    return float((informed - blind) / max(len(pairs) - blind, 1))


class _Shapes:
    def __init__(self, log: EventLog, names: list[str]) -> None:
        self.log, self.columns = log, log.attributes[names]
        self.sizes = self.columns.nunique()
        texts = self.columns.select_dtypes("category")
        self.codes = {name: column.cat.codes.to_numpy() for name, column in texts.items() if self.sizes[name] > 1}

    def named(self, kind: str, names: Iterable[str]) -> str | None:
        """Of the names that fit the surest pattern, return the one that most cases have a value for."""
        fitting = ([name for name in names if re.search(pattern, words(name))] for pattern in NAMES[kind])
        return max(next(filter(None, fitting), []), key=lambda name: self._last(name).count(), default=None)

    def team(self, names: list[str], owner: str | None) -> str | None:
        """Cases pass between teams, and a person tells the team far better than a team the person."""
        passing = [name for name in names if name in self._passed_on]
        people = self.log.schema.resource if self.log.schema.resource in self.codes else owner
        people = people or max(passing, key=self.sizes.get, default=None)
        if people is None:
            return None
        told = {name: self._tells(people, name) for name in passing}
        told = {name: how for name, how in told.items() if how >= max(SOMEWHAT, 2 * self._tells(name, people))}
        teams = [name for name, how in told.items() if how >= max(told.values()) / 2]  # Not one of its owners.
        return max(teams, key=self.sizes.get, default=None)  # Nor the division that it belongs to.

    def owner(self, names: list[str], team: str | None) -> str | None:
        """An owner belongs to a team and, unlike whoever edited the case last, keeps it from one event to the next."""
        people = [
            name
            for name in names
            if (name == self.log.schema.resource and self.sizes[name] >= MIN_PEOPLE)
            or (
                team
                and name in self._passed_on
                and self.sizes[name] > 1.5 * self.sizes[team]
                and self._tells(name, team) >= MOSTLY
            )
        ]
        return min((name for name in people if self._turnover(name) < 0.5), key=self._turnover, default=None)

    @cached_property
    def sums(self) -> list[str]:
        """The numbers that could be a sum of money which a case has from its start, unlike a cost that accrues."""
        numbers = self.columns.select_dtypes("float")
        first = numbers.groupby(self.log.case_of).first()
        known = numbers[~self.log.has_predecessor].count() >= first.count() / 2
        known |= numbers.groupby(self.log.case_of).nunique().le(1).mean() > 1 - HANDED_OVER
        return [name for name in numbers if known[name] and (first[name] > 0).mean() > 0.5]

    def is_money(self, name: str) -> bool:
        """Money stays the same, is spread widely, and comes in cents or in round sums."""
        values = self._last(name).dropna()
        low, high = values[values > 0].quantile([0.1, 0.9])
        in_cents = np.isclose(values, values.round(2), rtol=0).all() and (values != values.round(1)).mean() > 0.3
        is_spread = values.nunique() >= MIN_AMOUNTS and high >= SPREAD * low and high >= 100
        return bool(is_spread and (in_cents or (values % 50 == 0).mean() > 0.5) and self._changes(name) < HANDED_OVER)

    @cached_property
    def _passed_on(self) -> set[str]:
        """The texts that change along a case, and are neither its step in other words nor an id of the event."""
        activity = self.log.events["activity"].cat.codes.to_numpy()
        return {
            name
            for name, codes in self.codes.items()
            if self._changes(name) >= HANDED_OVER
            and max(goodman_kruskal_lambda(activity, codes), goodman_kruskal_lambda(codes, activity)) < ALL_BUT
        }

    def _tells(self, given: str, told: str) -> float:
        return goodman_kruskal_lambda(self.codes[given], self.codes[told])

    def _last(self, name: str) -> pd.Series:
        return self.columns[name].groupby(self.log.case_of).last()

    def _changes(self, name: str) -> float:
        """Return the share of the cases in which a column has several values."""
        return float((self.columns[name].groupby(self.log.case_of).nunique() > 1).mean())

    def _turnover(self, name: str) -> float:
        """Return how often a case's next value is another."""
        codes, case = (array[self.codes[name] >= 0] for array in (self.codes[name], self.log.case_of))
        follows = np.diff(case) == 0
        return float((np.diff(codes) != 0)[follows].sum() / max(follows.sum(), 1))
