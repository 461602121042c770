"""Gives each of the user's other columns a type: text, number or time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array, to_times
from pipeline.logs.columns.numerals import Numerals, decimal_mark
from pipeline.logs.columns.times import TimeColumn, format_of, looks_like_times, open_dates
from pipeline.logs.options import DecimalMark, Kind, Question, ReadOptions
from pipeline.logs.table import THREE_DECIMALS, Column, Table, matching, words

NO_TEXT = r"(?i)^(\?+|-+|[–—]|#?n/a|#(value!|ref!|div/0!|name\?|nv)|\(?null\)?|<na>|nan|nat|\\N|\((blank|empty)\))$"
NO_NUMBER = r"(?i)^(na|n\.a\.|none|nil|unknown|missing|empty|\.|#|[-+]?inf(inity)?)$"
"""As text these can mean something: NA is a region."""
CODE_WORDS = (
    r"\b(id|code|key|no|nr|number|num|zip|postcode|phone|resource|user|actor|employee|group|team|unit|department|"
    r"type|category|class|customer|vendor|supplier|account|plant|branch|article|product|sku|center|centre|by)( \d+)?$"
    r"|^id|code$|nummer$|^(plz|postleitzahl)$|^(code|c[oó]digo|nº) "
)
NOT_A_QUANTITY = r"^0\d+$|^\+?\d{16,}$"
MAX_EXACT = 10**15
"""A float rounds longer numbers, and no quantity is that large."""
ENDS_IN_ZERO = r"\.\d+0$"
"""Declared as text, 1.10 is a version or a clause and differs from 1.1, unless its name says that it is an amount."""
AMOUNT_WORDS = r"amount|cost|price|total|sum\b|fee|rate\b|betrag|preis|kosten|montant|import[eo]|bedrag"
EVERY_ROW = slice(None)


@dataclass(frozen=True, eq=False)
class Typed:
    frame: pd.DataFrame
    kinds: dict[str, Kind]
    decimal: DecimalMark | None


def type_attributes(
    table: Table, options: ReadOptions, kinds: Mapping[str, Kind], known: Array | slice = EVERY_ROW
) -> Typed:
    """Type every column of the table. Those that `kinds` does not name are guessed from the `known` rows."""
    columns = {name: column.without(NO_TEXT) for name, column in table.columns.items()}
    settled = {
        name: kinds.get(name) or table.agreement.decide(("kind", name), _signs(name, column, known, table), _kind)
        for name, column in columns.items()
    }
    numerals = {}
    for name, column in columns.items():
        if settled[name] == "number" and not _holds_numbers(column):
            columns[name] = column.text().without(NO_NUMBER)
            numerals[name] = Numerals.of(columns[name].values)
    shown = {
        name: table.agreement.decide(("decimal mark", name), found.lead_of_points, decimal_mark)
        for name, found in numerals.items()
    }
    marks = set(shown.values()) - {None}
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)

    typed: dict[str, Array | pd.Categorical | pd.DatetimeIndex] = {}
    for name, column in columns.items():
        if name in numerals:
            typed[name] = _read_numbers(table, name, column, numerals[name], shown[name] or decimal or table.decimal)
        elif settled[name] == "number":
            typed[name] = column.spread(column.values.to_numpy().astype(np.float64), np.nan)
        elif (
            settled[name] == "time" and (times := _read_times(table, name, column, options, name in kinds)) is not None
        ):
            typed[name] = times
        else:
            text = column.rewritten(f"^({THREE_DECIMALS})e0$", r"\1")
            typed[name], settled[name] = _with_plain_booleans(table, name, text).categorical(), "text"
    return Typed(pd.DataFrame(typed, index=pd.RangeIndex(len(table)), copy=False), settled, decimal)


def _holds_numbers(column: Column) -> bool:
    return pa.types.is_integer(column.values.type) or pa.types.is_floating(column.values.type)


def _with_plain_booleans(table: Table, name: str, column: Column) -> Column:
    """Spreadsheets write TRUE, Python True and XES true."""
    fits = len(column.values) <= 6 and {value.lower() for value in column.values.to_pylist()} <= {"true", "false"}
    matters = fits and len(column.values) > 0
    are_booleans = table.agreement.decide(("booleans", name), fits, all, lambda decision: decision and matters)
    return column.recode(pc.utf8_lower(column.values)) if are_booleans else column


@dataclass(frozen=True)
class _Signs:
    """What some cells of a column show about its type. The counts are of rows."""

    is_known: bool
    filled: int
    times: int = 0
    numeric: int = 0
    is_no_quantity: bool = False
    may_be_code: bool = False
    """By its name, and for want of fractions."""


def _signs(name: str, column: Column, known: Array | slice, table: Table) -> _Signs:
    is_known = isinstance(known, slice) or bool(column.filled[known].any())
    column = column.take(known) if is_known and not isinstance(known, slice) else column
    signs = _Signs(is_known, int(column.filled.sum()))
    if not signs.filled:
        return signs
    is_code = re.search(CODE_WORDS, words(name)) and not re.search(r"\b(per|number of|count|cost|price)\b", words(name))
    signs = replace(signs, may_be_code=bool(is_code))
    if looks_like_times(name, column, share=0.9):
        return replace(signs, times=signs.filled)
    if _holds_numbers(column):
        numbers = column.values.to_numpy()
        too_long = numbers.dtype.kind != "f" and numbers.max() >= MAX_EXACT
        is_whole = signs.may_be_code and (numbers % 1 == 0).all()
        return replace(signs, numeric=signs.filled, is_no_quantity=too_long, may_be_code=is_whole)
    is_declared = name in table.strings and not re.search(AMOUNT_WORDS, words(name))
    if is_declared and matching(column.values, ENDS_IN_ZERO).any():
        return replace(signs, is_no_quantity=True)
    if not Numerals.of(column.values[:200]).numeric.any():
        return signs
    column = column.without(NO_NUMBER)
    return replace(
        signs,
        filled=int(column.filled.sum()),
        numeric=int(column.spread(Numerals.of(column.values).numeric, False).sum()),
        is_no_quantity=bool(matching(column.values, NOT_A_QUANTITY).any()),
        may_be_code=signs.may_be_code and not matching(column.values, r"[.,]\d*[1-9]").any(),
    )


def _kind(evidence: list[_Signs]) -> Kind:
    """A column that is empty in the known rows teaches a model nothing, so its other rows may as well tell its type."""
    signs = [one for one in evidence if one.filled]
    signs = [one for one in signs if one.is_known] or signs
    filled, numeric = sum(one.filled for one in signs), sum(one.numeric for one in signs)
    if sum(one.times for one in signs) > filled / 2:
        return "time"
    if any(one.is_no_quantity for one in signs) or all(one.may_be_code for one in signs):
        return "text"
    return "number" if filled - numeric <= max(numeric >= 10, 0.01 * numeric) else "text"


def _read_numbers(table: Table, name: str, column: Column, numerals: Numerals, mark: DecimalMark | None) -> Array:
    def ask(examples: list[list[str]]) -> None:
        for example in chain(*examples):
            raise Question(
                f"{name!r} does not show whether {example!r} has decimals or thousands.",
                "Give a point or a comma as {decimal}.",
                "decimal",
                {".": "Decimal point: 1,234.5", ",": "Decimal comma: 1.234,5"},
            )

    if mark is None:
        table.agreement.decide(("ambiguous", name), column.values.filter(numerals.ambiguous)[:1].to_pylist(), ask)
    numbers = column.spread(numerals.read(mark or "."), np.nan)
    strays = np.flatnonzero(column.filled & np.isnan(numbers))
    table.note("unreadable_values", strays, f"Values of {name!r} that are not numbers, read as missing", name)
    return numbers


def _read_times(table: Table, name: str, column: Column, options: ReadOptions, must: bool) -> pd.DatetimeIndex | None:
    def settle(evidence: list[pd.DataFrame]) -> tuple[str | None, bool]:
        """Return the format, and whether the dates can be read."""
        try:
            return format_of(evidence) or options.time_format, True
        except Question:
            if must and not options.time_format:
                raise
            return options.time_format, bool(options.time_format)

    written = TimeColumn.of(name, column)
    time_format, is_clear = table.agreement.decide(("time format", name), open_dates([written]), settle)
    if not is_clear:
        message = f"Dates in {name!r} kept as text, as day and month cannot be told apart (give the time format)"
        table.note("ambiguous_dates", np.flatnonzero(column.filled), message, name)
        return None
    times = written.read(time_format, options.timezone)
    for kind, rows, what in (
        ("unreadable_values", times.unreadable, f"Values of {name!r} that are not times"),
        ("placeholder_dates", times.placeholder, f"Placeholder dates in {name!r}"),
    ):
        table.note(kind, np.flatnonzero(rows), f"{what}, read as missing", name)
    return to_times(times.instants)
