"""Gives each of the user's other columns a type: text, number or time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array, to_times
from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.times import TimeColumn, looks_like_times, settle_format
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
        name: kinds.get(name) or _guess_kind(name, _sample(column, known), name in table.strings)
        for name, column in columns.items()
    }
    numerals = {}
    for name, column in columns.items():
        if settled[name] == "number" and not _holds_numbers(column):
            columns[name] = column.text().without(NO_NUMBER)
            numerals[name] = Numerals.of(columns[name].values)
    marks = {found.mark for found in numerals.values()} - {None}
    decimal = options.decimal or (marks.pop() if len(marks) == 1 else None)

    typed: dict[str, Array | pd.Categorical | pd.DatetimeIndex] = {}
    for name, column in columns.items():
        if name in numerals:
            typed[name] = _read_numbers(table, name, column, numerals[name], decimal or table.decimal)
        elif settled[name] == "number":
            typed[name] = column.spread(column.values.to_numpy().astype(np.float64), np.nan)
        elif (
            settled[name] == "time" and (times := _read_times(table, name, column, options, name in kinds)) is not None
        ):
            typed[name] = times
        else:
            text = column.rewritten(f"^({THREE_DECIMALS})e0$", r"\1")
            typed[name], settled[name] = _with_plain_booleans(text).categorical(), "text"
    return Typed(pd.DataFrame(typed, index=pd.RangeIndex(len(table)), copy=False), settled, decimal)


def _sample(column: Column, known: Array | slice) -> Column:
    """A column that is empty in the known rows teaches a model nothing, so its other rows may as well tell its type."""
    return column.take(known) if not isinstance(known, slice) and column.filled[known].any() else column


def _holds_numbers(column: Column) -> bool:
    return pa.types.is_integer(column.values.type) or pa.types.is_floating(column.values.type)


def _with_plain_booleans(column: Column) -> Column:
    """Spreadsheets write TRUE, Python True and XES true."""
    if len(column.values) > 6 or not {value.lower() for value in column.values.to_pylist()} <= {"true", "false"}:
        return column
    return column.recode(pc.utf8_lower(column.values))


def _guess_kind(name: str, column: Column, declared_text: bool) -> Kind:
    if not len(column.values):
        return "text"
    if looks_like_times(name, column, share=0.9):
        return "time"
    is_code = re.search(CODE_WORDS, words(name)) and not re.search(r"\b(per|number of|count|cost|price)\b", words(name))
    if _holds_numbers(column):
        numbers = column.values.to_numpy()
        too_long = numbers.dtype.kind != "f" and numbers.max() >= MAX_EXACT
        return "text" if too_long or (is_code and (numbers % 1 == 0).all()) else "number"
    if declared_text and matching(column.values, ENDS_IN_ZERO).any() and not re.search(AMOUNT_WORDS, words(name)):
        return "text"
    if not Numerals.of(column.values[:200]).numeric.any():
        return "text"
    column = column.without(NO_NUMBER)
    if matching(column.values, NOT_A_QUANTITY).any():
        return "text"
    if is_code and not matching(column.values, r"[.,]\d*[1-9]").any():
        return "text"
    numeric = column.spread(Numerals.of(column.values).numeric, False).sum()
    strays = column.filled.sum() - numeric
    return "number" if strays <= max(numeric >= 10, 0.01 * numeric) else "text"


def _read_numbers(table: Table, name: str, column: Column, numerals: Numerals, usual: DecimalMark | None) -> Array:
    mark = numerals.mark or usual
    if mark is None and numerals.ambiguous.any():
        example = column.values[int(np.argmax(numerals.ambiguous))].as_py()
        raise Question(
            f"{name!r} does not show whether {example!r} has decimals or thousands.",
            "Give a point or a comma as {decimal}.",
            "decimal",
            {".": "Decimal point: 1,234.5", ",": "Decimal comma: 1.234,5"},
        )
    numbers = column.spread(numerals.read(mark or "."), np.nan)
    strays = np.flatnonzero(column.filled & np.isnan(numbers))
    table.note("unreadable_values", strays, f"Values of {name!r} that are not numbers, read as missing", name)
    return numbers


def _read_times(table: Table, name: str, column: Column, options: ReadOptions, must: bool) -> pd.DatetimeIndex | None:
    written = TimeColumn.of(name, column)
    try:
        time_format = settle_format([written]) or options.time_format
    except Question:
        if not (time_format := options.time_format):
            if must:
                raise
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
