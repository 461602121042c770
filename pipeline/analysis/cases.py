"""Filtering, sorting and aggregating a view's tables. Users' text only ever travels as a bound parameter."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import StringConstraints

from pipeline.analysis.filters import Filters, range_in
from pipeline.analysis.held import held
from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.table import Table
from pipeline.results.view import View, ViewName

Sort = Literal[
    "urgency", "case_id", "last_activity", "waiting_days", "elapsed_days", "so_far", "prediction", "label", "over_by",
    "expected_end", "actual", "main_effect", "due", "chance_over",
]  # fmt: skip
ATTRIBUTE = "attribute:"
"""Before the name of a user's column, it keeps that apart from ours."""
AnySort = Sort | Annotated[str, StringConstraints(pattern=f"^{ATTRIBUTE}")]

URGENCY = ("CASE status WHEN 'heading' THEN 0 WHEN 'over' THEN 1 ELSE 2 END", "-coalesce(over_by, prediction)", "row")
"""Cases that can still be saved come first."""


@cache
def _database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    database.execute("SET GLOBAL parquet_metadata_cache = true; SET GLOBAL TimeZone = 'UTC'")
    return database


@dataclass(frozen=True)
class Cases:
    """The cases of a view that pass some filters."""

    forecast_set: ForecastSet
    view: ViewName = "running"
    filters: Filters = field(default_factory=Filters)
    among: tuple[str, ...] | None = None
    apart_from: tuple[str, ...] = ()
    """Case ids."""

    def query(self, sql: str, **parameters: Any) -> pd.DataFrame:
        """Run a SELECT over `chosen` (the filtered cases), `chosen_effects`, and the whole `cases`, `effects` and
        `players`. Values go in as $name; a Table among them can be read by its name."""
        view = self.forecast_set.view(self.view)
        conditions, values = self._conditions()
        given = {"cases": view.cases, "effects": view.effects, "players": view.players} | values | parameters
        bound = {name: value for name, value in given.items() if not isinstance(value, Table)}
        tables = {}
        with _database().cursor() as cursor:
            for name in given.keys() - bound.keys():
                if isinstance(source := given[name].source, Path):
                    tables[name] = f"FROM read_parquet(${name}, hive_partitioning = false)"
                    bound[name] = glob.escape(str(source))
                else:
                    cursor.register(name, source)
            tables["chosen"] = f"FROM cases WHERE {' AND '.join(conditions) or 'true'}"
            tables["chosen_effects"] = "FROM effects" + (" SEMI JOIN chosen USING (row)" if conditions else "")
            prelude = ", ".join(f"{name} AS NOT MATERIALIZED ({source})" for name, source in tables.items())
            return cursor.sql(f"WITH {prelude} {sql}", params=bound).to_arrow_table().to_pandas()

    def columns(self, *names: str) -> pa.Table:
        """Return some columns of the filtered cases, for a sum that a click waits for: a query costs 10 ms more."""
        return held(self.forecast_set.view(self.view).cases).arrow(list(names)).filter(_passes(self))

    def summary(self) -> pd.DataFrame:
        """Return counts and sums for each status and predicted class, which add up to those of all the cases."""
        chosen = self.columns("status", "label", "prediction", "over_by", "actual")
        prediction, actual = chosen["prediction"], chosen["actual"]
        chosen = chosen.append_column("error", pc.abs(pc.subtract(prediction, actual)))
        chosen = chosen.append_column("known_prediction", pc.if_else(actual.is_valid(), prediction, None))
        sums = chosen.column_names[2:]
        table = chosen.group_by(["status", "label"], use_threads=False).aggregate(
            [([], "count_all"), ("actual", "count"), *((name, "sum") for name in sums)]
        )
        table = table.rename_columns(["status", "label", "cases", "known", *sums])
        return table.sort_by([("cases", "descending"), ("label", "ascending")]).to_pandas()

    def influencers(self, with_median: bool = False) -> pd.DataFrame:
        """Return each influencer with its cases and its mean effect on them. A median costs a sort."""
        if with_median:
            return self.query(
                """SELECT * FROM players JOIN (
                    SELECT player, count(*) AS cases, avg(effect) AS mean, median(effect) AS median
                    FROM chosen_effects GROUP BY player
                ) USING (player) ORDER BY influencer"""
            )
        players, (cases, sums) = held(self.forecast_set.view(self.view).players).arrow(), _sums_by_player(self)
        figures = {"cases": cases, "mean": sums / cases.clip(1), "median": np.full(len(cases), np.nan)}
        players = pa.table(dict(zip(players.column_names, players.columns, strict=True)) | figures)
        return players.filter(cases > 0).sort_by("influencer").to_pandas()

    def page(self, sort: AnySort, descending: bool, offset: int, limit: int) -> pd.DataFrame:
        """Return some rows of the table, with the name of each one's main `influencer`."""
        view, rows = self.forecast_set.view(self.view), self.in_order(sort, descending)[offset : offset + limit]
        page = held(view.cases).take(rows)
        main = held(view.players).arrow(["key", "influencer", "definition"]).take(page["main_player"])
        return pa.table([*page.columns, *main.columns], [*page.column_names, *main.column_names]).to_pandas()

    def neighbours(self, case_id: str, sort: AnySort, descending: bool) -> pd.DataFrame:
        """Return a case's `place` (from 1) among `total`, and the `previous` and `next` ids; no row if filtered out."""
        ids, rows = self._ids(), self.in_order(sort, descending)

        def id_at(place: int) -> str | None:
            return ids[rows[place]].as_py() if 0 <= place < len(rows) else None

        places = np.flatnonzero(rows == self.row_of(case_id))
        found = [(place + 1, len(rows), id_at(place - 1), id_at(place + 1)) for place in places.tolist()]
        return pd.DataFrame(found, columns=["place", "total", "previous", "next"])

    def row_of(self, case_id: str) -> int:
        """Return a case's row in the view whatever the filters, or -1."""
        return _row_of(self.forecast_set, self.view, case_id)

    def _ids(self) -> pa.ChunkedArray:
        return held(self.forecast_set.view(self.view).cases).arrow(["case_id"])["case_id"]

    def in_order(self, sort: AnySort, descending: bool) -> Array:
        rows = _sorted_rows(self.forecast_set, self.view, order_by(self.column_of(sort), descending))
        return rows[_passes(self).take(rows)]

    def values(self, attribute: str | None, containing: str = "", limit: int = 100) -> pd.DataFrame:
        """Return the commonest values of an attribute, or with None the last activities, each with its cases."""
        column = "last_activity" if attribute is None else self.text_of(attribute)
        return self.query(
            f"""SELECT {column} AS value, count(*) AS cases FROM chosen WHERE contains(lower({column}), lower($text))
            GROUP BY ALL ORDER BY cases DESC, value LIMIT $limit""",
            text=containing,
            limit=limit,
        )

    @cached_property
    def attribute_types(self) -> dict[str, pa.DataType]:
        schema = self.forecast_set.view(self.view).cases.dataset.schema
        return {name: schema.field(f"a{number}").type for number, name in enumerate(self.forecast_set.info.attributes)}

    def is_number(self, attribute: str) -> bool:
        return pa.types.is_floating(self.attribute_types[attribute])

    def ranges(self, attribute: str, typed: float | None = None) -> pd.DataFrame:
        """Return ranges of a number as `values` does: on either side of one that was typed, or else its quarters."""
        numbers = self.query(f"SELECT {self.column_of(ATTRIBUTE + attribute)} AS number FROM chosen")["number"].dropna()
        quartiles = {float(f"{border:.2g}") for border in numbers.quantile([0.25, 0.5, 0.75]).dropna()}
        borders = sorted(quartiles) if typed is None else [typed]
        ends = ["", *(np.format_float_positional(border, trim="-") for border in borders), ""]
        counts = np.bincount(np.searchsorted(borders, numbers, side="right"), minlength=len(borders) + 1)
        return pd.DataFrame({"value": map("..".join, pairwise(ends)), "cases": counts}).query("cases > 0")

    def column_of(self, name: AnySort) -> str:
        """Return the name that a column is stored under. A user's goes by its number, so SQL never holds its name."""
        if not name.startswith(ATTRIBUTE):
            return name
        attribute, names = name.removeprefix(ATTRIBUTE), self.forecast_set.info.attributes
        if attribute not in names:
            raise InputError(f"This project has no attribute {attribute!r}. {suggest(attribute, names)}")
        return f"a{names.index(attribute)}"

    def text_of(self, attribute: str) -> str:
        """Return the SQL for an attribute's value as the text that filters compare."""
        text = f"{self.column_of(ATTRIBUTE + attribute)}::VARCHAR"
        if self.is_number(attribute):
            text = rf"regexp_replace({text}, '\.0$', '')"
        return f"coalesce({text}, '')"

    def _conditions(self) -> tuple[list[str], dict[str, Any]]:
        filters = self.filters
        values: dict[str, Any] = {}

        def bind(value: Any) -> str:
            values[name := f"filter_{len(values)}"] = value
            return f"${name}"

        allowed = {"last_activity": filters.activity, "status": filters.status, "label": filters.label}
        conditions = [f"{column} IN ({', '.join(map(bind, wanted))})" for column, wanted in allowed.items() if wanted]
        for attribute in dict.fromkeys(filters.attribute):
            text, column = self.text_of(attribute), self.column_of(ATTRIBUTE + attribute)
            tests = [
                f"({column} >= {bind(ends[0])} AND {column} < {bind(ends[1])})"
                if (ends := self.is_number(attribute) and range_in(value))
                else f"{text} = {bind(value)}"
                for name, value in filters.pairs
                if name == attribute
            ]
            conditions.append(f"({' OR '.join(tests)})")
        if filters.influencer:
            conditions.append("row IN (FROM influenced)")
            has_all = _has_all(self.forecast_set, self.view, filters.influencer)
            values["influenced"] = Table(pa.table({"row": np.flatnonzero(has_all)}))
        if filters.find:
            conditions.append(f"contains(lower(case_id), lower({bind(filters.find)}))")
        if self.among is not None:
            conditions.append(f"case_id IN (SELECT unnest({bind(list(self.among))}::VARCHAR[]))")
        if self.apart_from:
            conditions.append(f"case_id NOT IN (SELECT unnest({bind(list(self.apart_from))}::VARCHAR[]))")
        return conditions, values


# Forecasts never change, and one page asks for these several times, as do the pages that follow it.


@lru_cache(maxsize=64)
def _row_of(forecast_set: ForecastSet, view: ViewName, case_id: str) -> int:
    return Cases(forecast_set, view)._ids().index(case_id).as_py()


@lru_cache(maxsize=64)
def _passes(cases: Cases) -> Array:
    """Return whether each row of the view is among the cases."""
    forecast_set, view, filters = cases.forecast_set, cases.view, cases.filters
    if filters.status:
        statuses = held(forecast_set.view(view).cases).arrow(["status"])["status"]
        others = replace(cases, filters=filters.model_copy(update={"status": ()}))
        return pc.is_in(statuses, pa.array(filters.status)).to_numpy() & _passes(others)
    if cases == Cases(forecast_set, view, Filters(influencer=filters.influencer)):
        return _has_all(forecast_set, view, filters.influencer)
    passes = np.zeros(len(forecast_set.view(view).cases), dtype=bool)
    passes[cases.query("SELECT row FROM chosen")["row"].to_numpy(int)] = True
    return passes


@lru_cache(maxsize=64)
def _has_all(forecast_set: ForecastSet, view_name: ViewName, influencers: tuple[str, ...]) -> Array:
    """Return whether each row has all of these influencers."""
    view = forecast_set.view(view_name)
    if not influencers:
        return np.ones(len(view.cases), dtype=bool)
    players, has = held(view.players).arrow(["key", "influencer"]).to_pydict(), np.zeros(len(view.cases), dtype=bool)
    named = [player for player, names in enumerate(zip(*players.values(), strict=True)) if influencers[-1] in names]
    for row, player, _ in effect_batches(view):
        for wanted in named:
            has[row[player == wanted]] = True
    return has & _has_all(forecast_set, view_name, influencers[:-1])


@lru_cache(maxsize=64)
def _sums_by_player(cases: Cases) -> tuple[Array, Array]:
    """Return how many of the cases have each influencer, and the sum of its effects on them."""
    view, passes = cases.forecast_set.view(cases.view), _passes(cases)
    counts, sums = np.zeros(len(view.players), dtype=int), np.zeros(len(view.players))
    for row, player, effect in effect_batches(view):
        chosen = np.flatnonzero(passes.take(row))
        player = player.take(chosen).astype(np.intp)
        counts += np.bincount(player, minlength=len(counts))
        sums += np.bincount(player, effect.take(chosen), len(counts))
    return counts, sums


@lru_cache(maxsize=16)
def _sorted_rows(forecast_set: ForecastSet, view: ViewName, order: str) -> Array:
    return Cases(forecast_set, view).query(f"SELECT row FROM cases ORDER BY {order}")["row"].to_numpy(np.int32)


def effect_batches(view: View) -> Iterator[list[Array]]:
    """Yield the row, player and effect of a batch at a time."""
    columns = ["row", "player", "effect"]
    effects = held(view.effects, columns)
    is_stored = isinstance(effects.source, Path)
    for batch in effects.dataset.to_batches(columns) if is_stored else effects.arrow(columns).to_batches(2**17):
        yield [column.to_numpy() for column in batch.columns]


def order_by(column: str, descending: bool) -> str:
    """The column is a Sort, or what `Cases.column_of` gave."""
    if column == "urgency":
        return ", ".join(f"{key} DESC NULLS FIRST" if descending else key for key in URGENCY)
    # Shorter ids first, so that case 9 comes before case 10.
    keys = {"case_id": ["length(case_id)", "case_id"], "main_effect": ["abs(main_effect)"]}.get(column, [f'"{column}"'])
    return ", ".join(f"{key} {'DESC' if descending else 'ASC'} NULLS LAST" for key in keys) + ", row"


def neighbours_in(source: str, order: str) -> str:
    return f"""SELECT row_number() OVER sorted AS place, count(*) OVER () AS total,
        lag(case_id) OVER sorted AS previous, lead(case_id) OVER sorted AS next
    FROM {source} WINDOW sorted AS (ORDER BY {order}) QUALIFY case_id = $case_id"""
