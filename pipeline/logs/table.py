"""A file's cells, before roles and types are given. Each distinct value is held, and later parsed, once."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain, count
from typing import Any, Self
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, suggest
from pipeline.logs.agreement import Agreement
from pipeline.logs.limits import MAX_NUMBER, check_columns
from pipeline.logs.options import DecimalMark, NoEvents
from pipeline.logs.report import EXAMPLES, Findings

DATE_LIKE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d:\d\d"
HEADER_SEARCH_ROWS = 100
THREE_DECIMALS = r"-?\d{1,3}\.\d{3}"
"""Among text, a real number such as 1.125 is written 1.125e0, so that its point is never read as one of thousands."""
HEADER_WORDS = r"\b(case|id|key|number|activity|event|time|timestamp|date|datum|start|end|resource|user|name)\b"


def matching(texts: pa.Array, regex: str, *, ignore_case: bool = False) -> Array:
    found = pc.match_substring_regex(texts, regex, ignore_case=ignore_case)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def words(name: str) -> str:
    """Return a column's name as lower-case words: 'case id' for CaseID, case_id and case:id."""
    return re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)).strip().casefold()


def cell_text(cell: object) -> str:
    """Write a typed value, from a column that may also hold text, so that it is read back the same."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if not isinstance(cell, float):
        return str(cell)
    text = f"{cell:.0f}" if cell.is_integer() else str(cell)
    return f"{text}e0" if text[-4:-3] == "." and re.fullmatch(THREE_DECIMALS, text) else text


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return the names with their repeats numbered: Variant, Variant (2)."""
    taken: list[str] = []
    for name in names:
        candidates = chain([name], (f"{name} ({copy})" for copy in count(2)))
        taken.append(next(candidate for candidate in candidates if candidate not in taken))
    return taken


@dataclass(frozen=True, eq=False)
class Column:
    codes: Array
    """Each row's position in `values`, or -1 for an empty cell."""
    values: pa.Array
    """Text, unless the source has real numbers or times."""
    merged: tuple[str, ...] = ()
    """The values that the file writes both with and without spaces around them."""

    @classmethod
    def of(cls, cells: pa.Array | pa.ChunkedArray) -> Self:
        if not pa.types.is_dictionary(cells.type):
            cells = _plain(cells).dictionary_encode()
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        column = cls(cells.indices.cast(pa.int32()).fill_null(-1).to_numpy(), _plain(cells.dictionary))
        if not column.is_text:
            return column
        # Databases write NUL for empty text, and PostgreSQL cannot store it.
        trimmed = pc.utf8_trim_whitespace(pc.replace_substring(column.values, "\0", ""))
        if not pc.all(pc.string_is_ascii(trimmed), min_count=0).as_py():
            composed = pc.utf8_normalize(trimmed, "NFC")  # macOS writes an accent apart from its letter.
            trimmed = composed if len(composed.unique()) < len(trimmed.unique()) else trimmed
        clean = column.recode(trimmed := pc.if_else(pc.equal(trimmed, ""), None, trimmed))
        if len(clean.values) == len(trimmed) - trimmed.null_count:
            return clean
        spellings = trimmed.drop_null().value_counts()
        merged = spellings.field("values").filter(pc.greater(spellings.field("counts"), 1))
        return replace(clean, merged=tuple(merged.to_pylist()))

    @classmethod
    def from_series(cls, cells: pd.Series) -> Self:
        try:
            return cls.of(pa.array(cells, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # Mixed, nested or very long values.
            return cls.of(pa.array(cells.astype(object).map(cell_text, na_action="ignore").astype("str")))

    @classmethod
    def empty(cls, rows: int) -> Self:
        return cls(np.full(rows, -1, np.int32), pa.array([], pa.string()))

    @classmethod
    def repeated(cls, text: str, rows: int) -> Self:
        return cls(np.zeros(rows, np.int32), pa.array([text], pa.string()))

    @classmethod
    def stacked(cls, columns: Sequence["Column"]) -> Self:
        """Return the texts of the columns, one below the other."""
        texts = [column.text() for column in columns]
        offsets = np.cumsum([0, *(len(text.values) for text in texts)], dtype=np.int32)
        codes = [np.where(text.filled, text.codes + offset, -1) for text, offset in zip(texts, offsets, strict=False)]
        return cls(np.concatenate(codes), pa.nulls(offsets[-1])).recode(pa.concat_arrays([one.values for one in texts]))

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.values.type)

    @property
    def filled(self) -> Array:
        return self.codes >= 0

    def spread(self, per_value: Array, empty: Any) -> Array:
        """Return, for each row, the result for its value."""
        return np.append(per_value, np.array(empty, per_value.dtype))[self.codes]

    def recode(self, values: pa.Array) -> Self:
        """Return the column with each value replaced, by one that may be null or equal another."""
        if not values.null_count and values.equals(self.values):
            return self
        encoded = values.dictionary_encode()
        return type(self)(self.spread(encoded.indices.fill_null(-1).to_numpy(), -1), encoded.dictionary)

    def take(self, rows: Array) -> Self:
        """Return these rows (-1 gives an empty cell) with only the values that they use."""
        codes = np.append(self.codes, np.int32(-1))[rows]
        used = np.zeros(len(self.values) + 1, bool)
        used[codes] = True
        if used[:-1].all():
            return replace(self, codes=codes)
        renumbered = np.append(np.cumsum(used[:-1], dtype=np.int32) - 1, np.int32(-1))
        return type(self)(renumbered[codes], self.values.filter(used[:-1]))

    def text(self) -> Self:
        if self.is_text:
            return self
        values = self.values
        if pa.types.is_floating(values.type) and (np.abs(numbers := values.to_numpy()) < 2**63).all():
            values = pa.array(numbers.astype(np.int64)) if (numbers % 1 == 0).all() else values
        return self.recode(values.cast(pa.string()))

    def where(self, keep: Array, other: Self | None = None) -> Self:
        """Return the column with the other's cells, or empty ones, in the rows that are not kept."""
        rows = np.arange(len(keep))
        if other is None:
            return self.take(np.where(keep, rows, -1))
        return self.stacked([self, other]).take(np.where(keep, rows, rows + len(keep)))

    def counts(self) -> pd.Series:
        """Return how many rows each text has, the commonest first."""
        text = self.text()
        counts = np.bincount(text.codes[text.filled], minlength=len(text.values))
        return pd.Series(counts, text.values.to_pandas()).sort_values(ascending=False, kind="stable")

    def joined(self, other: Self, separator: str) -> Self:
        """Return both texts in one, or just this one where the other is empty."""
        first, second = self.text(), other.text()
        width = len(second.values) + 1
        codes, pairs = pd.factorize((first.codes.astype(np.int64) + 1) * width + second.codes + 1)
        left, right = (
            column.values.take(pa.array(positions - 1, mask=positions == 0))
            for column, positions in ((first, pairs // width), (second, pairs % width))
        )
        both = pc.coalesce(pc.binary_join_element_wise(left, right, separator), left)
        return type(self)(codes.astype(np.int32), pa.nulls(len(pairs))).recode(both)

    def without(self, placeholders: str) -> Self:
        """Return the column with the cells that match this regular expression emptied."""
        if not self.is_text:
            return self
        return self.recode(pc.if_else(pc.match_substring_regex(self.values, placeholders), None, self.values))

    def rewritten(self, regex: str, replacement: str) -> Self:
        column = self.text()
        return column.recode(pc.replace_substring_regex(column.values, regex, replacement))

    def categorical(self) -> pd.Categorical:
        """Return the text with sorted categories, so that the order of the rows leaves no trace."""
        column = self.text()
        order = pc.sort_indices(column.values).to_numpy()
        categories = pd.Index(column.values.take(order).to_pandas(), dtype="str")
        return pd.Categorical.from_codes(column.spread(np.argsort(order).astype(np.int32), -1), categories)

    def matches(self, pattern: str) -> Array:
        """Return the rows that match a pattern with * ? and |, whatever their case."""
        globs = [
            re.sub(r"([^\w\s*?\x80-\U0010ffff])", r"\\\1", glob.strip()) for glob in (pattern, *pattern.split("|"))
        ]
        regex = "|".join(glob.replace("*", ".*").replace("?", ".") for glob in globs)
        column = self.text()
        found = matching(column.values, f"(?s)^({regex})$", ignore_case=True)
        return column.spread(found, "" in globs or "*" in globs)

    def cell(self, row: int) -> str:
        return "" if self.codes[row] < 0 else str(self.values[int(self.codes[row])].as_py())


def _plain(cells: pa.Array) -> pa.Array:
    """Return cells as text, numbers or times."""
    kind = cells.type
    if pa.types.is_decimal(kind):  # Whole ones may be ids, with more digits than a float holds.
        text = cells.cast(pa.string())
        whole = pc.replace_substring_regex(text, r"^(-?\d+)\.0*$|^(0)E-\d+$", r"\1\2")
        return whole if matching(whole.drop_null(), r"^-?\d+$").all() else _plain(text.cast(pa.float64()))
    if isinstance(kind, pa.UuidType) or kind == pa.binary(16):
        return pa.array([value and str(UUID(bytes=value)) for value in cells.cast(pa.binary()).to_pylist()], "string")
    if pa.types.is_floating(kind):
        numbers = cells.cast(pa.float64())
        return pc.if_else(pc.less_equal(pc.abs(numbers), MAX_NUMBER), numbers, None)
    if pa.types.is_duration(kind):
        return pc.divide(cells.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    return cells if pa.types.is_integer(kind) or pa.types.is_timestamp(kind) else cells.cast(pa.string())


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects of one type, with an entry for each event that each is involved in."""

    rows: Array
    ids: Column
    values: pd.DataFrame | None = None
    """Their attributes: id, name, value, and the instant `since` when it holds."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, Column]
    numbers: Array
    """Each row's number as the user would count it in the file."""
    source: dict[str, str]
    decimal: DecimalMark | None = "."
    """What the format suggests, for numbers that do not tell."""
    findings: Findings = field(default_factory=Findings)
    roles: dict[str, str] = field(default_factory=dict)
    """The roles that the format or the shape settles, unless the user says otherwise. "" is for no column."""
    strings: frozenset[str] = frozenset()
    """The columns that the format declares to be text."""
    unused: frozenset[str] = frozenset()
    """The columns that filters may name, but that are no attributes."""
    objects: Mapping[str, Objects] = field(default_factory=dict)
    """Of an object-centric log, by their type."""
    other_sheets: Mapping[str, Callable[[], "Table"]] = field(default_factory=dict)
    """Each reads a further sheet of the workbook."""
    merged: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each column's `merged` values, as they were read."""
    agreement: Agreement = field(default_factory=Agreement)
    """With the other partitions of its file, if there are any."""

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        columns: Sequence[Column],
        numbers: Array,
        source: dict[str, str],
        idle: Collection[int] | None = None,
    ) -> Self:
        """Return the table with a distinct name for each column, less the `idle_columns` of these rows or as given."""
        check_columns(len(names))
        idle = idle_columns(names, columns) if idle is None else idle
        named = {name: columns[position] for name, position in column_positions(names, idle).items()}
        return cls(named, numbers, source, merged={name: column.merged for name, column in named.items()})

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: dict[str, str]) -> Self:
        check_columns(frame.shape[1])
        columns = [Column.from_series(cells) for _, cells in frame.items()]
        return cls.of([str(name) for name in frame.columns], columns, np.arange(1, len(frame) + 1), source)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.resolve(name)]

    def find(self, name: str) -> str | None:
        """Return the column that a name means: itself, in another case, or joined to its date or time."""
        if name in self.columns:
            return name
        wanted = name.strip().casefold()
        for known in self.columns:
            if wanted in (known.casefold(), f"case:{known.casefold()}", *known.casefold().split(" + ")):
                return known
        return None

    def with_columns(self, columns: Mapping[str, Column]) -> Self:
        return replace(self, columns={**self.columns, **columns})

    def resolve(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise InputError(f"The file has no column {name!r}. {suggest(name, self.columns)}")
        return found

    def take(self, rows: Array) -> Self:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def head(self, rows: int) -> Self:
        return self.take(np.arange(min(rows, len(self))))

    def matches(self, condition: str) -> Array:
        """Return the rows that meet COLUMN=PATTERN."""
        if "=" not in condition:
            raise InputError(f"The condition {condition!r} should look like COLUMN=PATTERN, such as Country=DE|FR.")
        cuts = [position for position, letter in enumerate(condition) if letter == "="]
        cut = next((cut for cut in cuts if self.find(condition[:cut])), cuts[0])
        return self[condition[:cut]].matches(condition[cut + 1 :])

    def note(self, kind: str, rows: Array, message: str, *shown: str) -> None:
        """Record a finding about these rows, quoting the named columns, or else the first few."""
        self.findings.add(kind, len(rows), message, self.quote(rows, *shown))

    def quote(self, rows: Array, *shown: str) -> Iterator[str]:
        for row in rows[np.argsort(self.numbers[rows], kind="stable")[:EXAMPLES]]:
            cells = (self.columns[name].cell(row) for name in shown or list(self.columns)[:4])
            yield f"row {self.numbers[row]} ({', '.join(filter(None, cells)) or 'empty'})"


def idle_columns(names: Sequence[str], columns: Sequence[Column]) -> set[int]:
    """Return the positions of those that hold nothing of the user's: unnamed, and empty or a mere index."""
    return {
        position
        for position, (name, column) in enumerate(zip(names, columns, strict=True))
        if re.fullmatch(r"|Unnamed: \d+|@@\w*index|__index_level_\d+__", _heading(name))
        and len(column.values) in (0, len(column.codes))
    }


def column_positions(names: Sequence[str], idle: Collection[int]) -> dict[str, int]:
    kept = [position for position in range(len(names)) if position not in idle]
    return dict(zip(distinct_names(_heading(names[at]) or f"Column {at + 1}" for at in kept), kept, strict=True))


def _heading(name: str) -> str:
    return name.replace("\0", "").strip().lstrip("\ufeff")


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the position of the row, among the first that are about as wide as the table, that names columns."""
    rows = rows[:HEADER_SEARCH_ROWS]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(widths):
        raise NoEvents("The file is empty. Export the log again.")
    usual = sorted(widths)[-2] if len(widths) > 3 else max(widths)
    wide = [position for position, width in enumerate(widths) if width >= max(min(3, max(widths)), 0.75 * usual)]
    # Only a row that clearly names columns displaces the first that could, since data may hold such words too.
    plausible = [position for position in wide[:10] if _likeness_to_header(rows[position]) >= 0]
    clear = [position for position in plausible if _likeness_to_header(rows[position]) >= 2]
    if not plausible:
        raise InputError("The file has no header row. Add a first row that names the columns.")
    return (clear or plausible)[0]


def _likeness_to_header(row: Sequence[str]) -> int:
    names = sum(
        bool(re.search(HEADER_WORDS, words(cell))) and len(cell) < 40 for cell in row if not re.search(r"\d", cell)
    )
    has_time = any(re.match(rf"{DATE_LIKE}|\d{{5}}", cell.strip()) for cell in row)
    return names - 3 * has_time
