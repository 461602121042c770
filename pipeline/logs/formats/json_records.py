"""JSON and JSON lines: a row for each record. Nested objects become columns, and a nested list of them, rows."""

import glob
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core.errors import InputError
from pipeline.logs.limits import check_columns
from pipeline.logs.table import THREE_DECIMALS, Column, Table, cell_text, matching

SOURCE = {"format": "JSON"}
AS_WRITTEN = """FROM read_json($file, records = true, maximum_depth = 1, sample_size = -1, compression = uncompressed,
    map_inference_threshold = -1, field_appearance_threshold = 0)"""
"""Each value stays JSON text, so that no time or id is converted on a guess."""


def read_json(path: Path, head_bytes: int | None) -> Table:
    """Read flat records with DuckDB, which is several times faster, and all others with Python."""
    try:
        if head_bytes and (head := _first_lines(path, head_bytes)):
            return _nested_table(head)
        return _flat_table(path) or _nested_table(_documents(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise InputError(f"The JSON file is cut off or damaged ({error}). Export or download it again.") from None


def _flat_table(path: Path) -> Table | None:
    with suppress(duckdb.Error, ValueError), duckdb.connect(config={"autoload_known_extensions": False}) as database:
        database.execute("SET enable_progress_bar = false")
        cells = database.sql(AS_WRITTEN, params={"file": glob.escape(str(path))}).to_arrow_table()
        columns = [Column.of(column.cast(pa.string())) for column in cells.columns]
        if len(cells) and not any(matching(column.values, r"^(\[\s*)?\{").any() for column in columns):
            return Table.of(cells.column_names, list(map(_decoded, columns)), np.arange(1, len(cells) + 1), SOURCE)
    return None


def _first_lines(path: Path, head_bytes: int) -> list[Any]:
    """Return the first records of a long file of JSON lines, and none of any other file."""
    with path.open("rb") as file, suppress(ValueError, RecursionError):
        *lines, _ = file.read(head_bytes).split(b"\n")
        return [json.loads(line) for line in lines if line.strip()] if file.read(1) else []
    return []


def _decoded(column: Column) -> Column:
    """Return JSON texts as cells, in the way of `cell_text`."""
    text, is_string = column.values, pc.starts_with(column.values, '"')
    text = pc.replace_with_mask(text, pc.invert(is_string), _numbers(text.filter(pc.invert(is_string))))
    text = pc.if_else(is_string, pc.binary_slice(text.view(pa.binary()), 1, -1).view(pa.string()), text)
    escaped = pc.and_(is_string, pc.match_substring(text, "\\"))
    plain = pa.array([json.loads(value) for value in column.values.filter(escaped).to_pylist()], pa.string())
    codes = pa.array(column.codes, mask=~column.filled)
    return Column.of(pa.DictionaryArray.from_arrays(codes, pc.replace_with_mask(text, escaped, plain)))


def _numbers(text: pa.Array) -> pa.Array:
    whole = pc.replace_substring_regex(text, r"^(-?\d+)\.0$|^(null|\[\])$", r"\1")
    return pc.replace_substring_regex(whole, f"^{THREE_DECIMALS}$", r"\0e0")


def _documents(data: bytes) -> list[Any]:
    text = data.decode(json.detect_encoding(data)).strip()
    decoder, documents, position = json.JSONDecoder(), [], 0
    while position < len(text):
        document, position = decoder.raw_decode(text, position)
        documents.append(document)
        while text[position : position + 1].isspace():
            position += 1
    return documents


def _nested_table(documents: list[Any]) -> Table:
    records = [record for document in documents for record in (document if isinstance(document, list) else [document])]
    if not all(isinstance(record, dict) for record in records):
        raise InputError("The JSON file holds something other than records. Export each event as an object.")
    # One object around everything is an envelope, whose counts and links describe the export.
    if len(records) == 1 and (lists := dict(_lists(records[0]))):
        records = max(lists.values(), key=len)
    cells: defaultdict[str, dict[int, str]] = defaultdict(dict)
    count = 0
    for count, row in enumerate(_rows(records), 1):
        for name, value in row.items():
            cells[name][count - 1] = "" if value is None or value == [] else cell_text(value)
        check_columns(len(cells))
    columns = [Column.of(pa.array(map(column.get, range(count)), pa.string())) for column in cells.values()]
    return Table.of(list(cells), columns, np.arange(1, count + 1), SOURCE)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        yield from _leaves(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _lists(record: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in _leaves(record):
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            yield name, value


def _rows(records: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Return the records, each repeated for the items of the list that is the longest over all of them."""
    while True:
        lengths: defaultdict[str, int] = defaultdict(int)
        for record in records:
            for name, items in _lists(record):
                lengths[name] += len(items)
        if not lengths:
            break
        longest = max(lengths, key=lengths.__getitem__)
        records = [row for record in records for row in _repeated(dict(_leaves(record)), longest, set(lengths))]
    return (dict(_leaves(record)) for record in records)


def _repeated(record: dict[str, Any], longest: str, lists: set[str]) -> Iterator[dict[str, Any]]:
    """Return a row for each item. An item's `id` stays apart from the record's, as `events.id`."""
    items = record.get(longest)
    outer = {name: value for name, value in record.items() if name not in lists}
    for item in items if isinstance(items, list) and items else [{}]:
        inner = _leaves(item) if isinstance(item, dict) else ()
        yield outer | {f"{longest}.{name}" if name in outer else name: value for name, value in inner}
