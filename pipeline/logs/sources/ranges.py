"""Finding a query's new and late rows without fetching the others.

A watched column's values are cut into ranges, and each range's rows are counted. The next pull fetches the rows above
the last range, and the ranges whose counts have changed. Ranges grow towards the past, so a row that is n rows late
brings about n / 2 others with it. Only the database compares values, so any type and any collation will do.
"""

from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import sqlalchemy as sa

from pipeline.core.errors import InputError

NEWEST_RANGE_ROWS, GROWTH = 500, 1.5
TYPES: dict[str, Any] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
    "int": int,
    "float": float,
    "str": str,
}
"""How each type that a driver returns is read back from its text."""


@dataclass(frozen=True)
class Range:
    """The rows above the range before, up to and including `top`."""

    top: Any
    rows: int

    def dump(self) -> list[Any]:
        return [type(self.top).__name__, str(self.top), self.rows]

    @classmethod
    def load(cls, kind: str, top: str, rows: int) -> Self:
        return cls(TYPES[kind](top), rows)


@dataclass(frozen=True, eq=False)
class WatchedColumn:
    connection: sa.Connection
    column: sa.ColumnElement[Any]

    def cut(self, above: Any = None) -> list[Range]:
        """Return the ranges of the values above one, or of all, in ascending order."""
        values = sa.select(self.column).where(self._above(above)).order_by(self.column.desc()).limit(1)
        tops, top, size = [], self.connection.scalar(values), float(NEWEST_RANGE_ROWS)
        while top is not None:
            if type(top).__name__ not in TYPES:
                cause = f"The column {self.column.name!r} holds neither times, numbers nor text."
                raise InputError(cause, "Name another with {watch}.", option="watch")
            tops.append(top)
            top = self.connection.scalar(values.where(self.column < top).offset(round(size) - 1))
            size *= GROWTH
        return self.count(tops[::-1], above)

    def count(self, tops: list[Any], above: Any = None) -> list[Range]:
        if not tops:
            return []
        place = sa.case(*((self.column <= top, sa.literal_column(str(place))) for place, top in enumerate(tops)))
        placed = sa.select(place.label("place")).where(self._above(above), self.column <= tops[-1]).subquery()
        rows = self.connection.execute(sa.select(placed.c.place, sa.func.count()).group_by(placed.c.place))
        counts = {row[0]: row[1] for row in rows}
        return [Range(top, counts.get(place, 0)) for place, top in enumerate(tops)]

    def among(self, ranges: list[Range], wanted: list[bool]) -> sa.ColumnElement[bool]:
        """Return the condition for the rows of the wanted ranges, and for every row above the last range."""
        conditions, floor = [], None
        for is_wanted, neighbours in groupby(zip(wanted, ranges, strict=True), itemgetter(0)):
            top = [*neighbours][-1][1].top
            if not is_wanted:
                floor = top
            elif top is not ranges[-1].top:
                conditions.append(self._above(floor) & (self.column <= top))
        return sa.or_(*conditions, self._above(floor))

    def _above(self, value: Any) -> sa.ColumnElement[bool]:
        return self.column.is_not(None) if value is None else self.column > value


def newest(ranges: list[Range], rows: int) -> int:
    """Return the position from which the ranges hold at least this many rows, or 0."""
    for position in reversed(range(len(ranges))):
        if (rows := rows - ranges[position].rows) <= 0:
            return position
    return 0
