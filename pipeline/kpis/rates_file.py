"""Cost rates from a table with the columns kind, name and rate."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.core.errors import InputError, suggest
from pipeline.kpis.rates import Rates
from pipeline.logs.columns.attributes import type_attributes
from pipeline.logs.formats.files import read_table
from pipeline.logs.options import Kind, ReadOptions

COLUMNS: dict[str, Kind] = {"kind": "text", "name": "text", "rate": "number"}
FIELDS = {"activity": "activities", "resource": "resources", "role": "roles", "default": "default"}


def read_rates(path: Path) -> Rates:
    table = read_table(path, ReadOptions())
    found = {name: table.find(name) or "" for name in COLUMNS}
    if not all(found.values()):
        raise InputError(f"{path.name} needs the columns kind, name and rate, with rows such as: role,Clerk,32")
    frame = type_attributes(table, ReadOptions(), {found[name]: kind for name, kind in COLUMNS.items()}).frame
    rates: dict[str, Any] = {}
    for row, kind, name, rate in frame[list(found.values())].dropna(how="all").itertuples(name=None):
        where = f"{path.name}, row {table.numbers[row]}"
        field = FIELDS.get(str(kind).casefold())
        if field is None:
            raise InputError(f"{where}: there is no kind of rate {kind!r}. {suggest(str(kind), FIELDS)}")
        if pd.isna(rate) or (field != "default" and pd.isna(name)):
            raise InputError(f"{where}: a name or a number is missing. Fill it in, or remove the row.")
        holder, key = (rates, field) if field == "default" else (rates.setdefault(field, {}), name)
        if holder.setdefault(key, rate) != rate:
            raise InputError(f"{where}: an earlier row gives this {kind} another rate. Remove one of them.")
    return Rates(**rates)
