"""Finds the columns of a change history: by their names, or by each old value being the new value before it."""

import re
from itertools import permutations

import numpy as np

from pipeline.logs.columns.numerals import Numerals
from pipeline.logs.columns.roles import STATUS, named_like
from pipeline.logs.options import ReadOptions
from pipeline.logs.shapes.sample import MAX_COLUMNS, Sample
from pipeline.logs.table import Column, Table, words

FIELD = (
    r"^(changed )?(field|attribute|property|feld|champ|campo|veld|pole|fname)( ?(name|label|id|event|modifié))?$|"
    r"^(nom du champ|nombre del campo|nome (do )?campo|geändertes feld|veldnaam)$"
)
_VALUE = r" ?(value|val|string|wert|valeur|valor|valore|waarde)?"
NEW = rf"^(original )?(new|to|after|neu\w*|nouve\w+|nuev[oa]|nuov[oa]|nov[oa]|nieuwe?)?{_VALUE}( (new|nuevo))?$"
OLD = rf"^(original )?(old|from|before|prev(ious)?|alt\w*|ancien\w*|vecchio|oude?){_VALUE}$|^{_VALUE} (old|anterior)$"
STATUS_FIELDS = (
    rf"^({STATUS})$",
    rf"^\w+ ({STATUS})$|^({STATUS}|stage|phase|étape|etapa|fase) ?(name|code|id|chang\w+)?$",
)
"""From the surest to the weakest."""
MIN_LINKED = 0.7
"""The share of changes whose old value is the new value of the change before. Exports omit some changes."""
MAX_FIELDS = 50
"""The commonest become attributes."""


def recognise(sample: Sample, roles: dict[str, str], options: ReadOptions) -> dict[str, str] | None:
    """Return the options `field`, `old_value` and `activity`, if the table has such columns."""
    table = sample.table
    names = [name for name in table.columns if name not in (roles["case"], roles["timestamp"])][:MAX_COLUMNS]
    # Beside a column named Activity, only changes of a field named Status, old and new, make a history.
    is_doubtful = not options.shape and bool(named_like("activity", [roles.get("activity", "")]))
    if is_doubtful and not any(named_status(table[name]) for name in names if len(table[name].values) < MAX_FIELDS):
        return None
    pairs = _old_and_new(sample, names)
    if options.field is None:
        field = _field_column(sample, [name for name in names if not any(name in pair for pair in pairs)], pairs)
    else:
        field = options.field and table.resolve(options.field)
    if field:
        names = [name for name in names if name != field]
        status = options.status_field or named_status(table[field])
        if status and (is_status := table[field].matches(status)).any():
            sample = sample.take(np.flatnonzero(is_status))
    linked = {new: old for old, new in pairs if _linked(sample, field, old, new) >= MIN_LINKED}
    candidates = list(linked)
    if is_doubtful and not (field and linked and len(sample.table[roles["activity"]].values) <= 2):
        return None
    if field and not linked:
        is_named = options.shape or with_name(FIELD, [field])
        candidates = [*with_name(NEW, names if is_named else []), *_only_of_status(table, field, names)]
    if options.activity:
        given = table.resolve(options.activity)
        candidates = [given] if given in candidates or options.shape else []
    if not (candidates := [name for name in candidates if len(sample.table[name].values)]):
        return None
    # Beside the names of statuses there may be their ids, or their few categories.
    new = max(candidates, key=lambda name: (not _is_numeric(sample.table[name]), len(sample.table[name].values)))
    return {"field": field, "old_value": linked.get(new) or next(iter(with_name(OLD, names)), ""), "activity": new}


def other_values(sample: Sample, history: dict[str, str]) -> set[str]:
    """Return the columns that say the old and new values over again, as ids or as categories."""
    names = [name for name in sample.table.columns if name != history["activity"]]
    pairs = _old_and_new(sample, names[:MAX_COLUMNS])
    linked = (pair for pair in pairs if history["field"] and _linked(sample, history["field"], *pair) >= MIN_LINKED)
    fields = (name for name in names if re.match(r"(field|data) ?(type|id)$", words(name)))
    return {*(name for pair in linked for name in pair), *with_name(f"{OLD}|{NEW}", names), *fields}


def with_name(pattern: str, names: list[str]) -> list[str]:
    return [name for name in names if words(name) and re.search(pattern, words(name))]


def _is_numeric(column: Column) -> bool:
    return bool(Numerals.of(column.text().values).numeric.all())


def named_status(field: Column, patterns: tuple[str, ...] = STATUS_FIELDS) -> str:
    fields = field.counts().index[: 10 * MAX_FIELDS].tolist()
    return next((name for pattern in patterns for name in with_name(pattern, fields)), "")


def _old_and_new(sample: Sample, names: list[str]) -> list[tuple[str, str]]:
    """Return the pairs of columns that hold the same values in different rows."""
    codes = sample.comparable([name for name in names if not sample.is_constant(name)])
    size = max((int(column.max()) for column in codes.values()), default=0) + 1
    held = {name: np.bincount(column[column >= 0], minlength=size) > 0 for name, column in codes.items()}
    return [
        (old, new)
        for old, new in permutations(codes, 2)
        if (filled := codes[old] >= 0).any()
        and (held[new][codes[old][filled]] & (codes[old] != codes[new])[filled]).mean() > 0.2
    ]


def _linked(sample: Sample, field: str, old: str, new: str) -> float:
    """Return the share of changes whose old value is what the case's previous change of that field set."""
    fields = sample.table[field].codes if field else np.zeros(len(sample.case), int)
    order = np.lexsort((fields, sample.case))
    before, after = (codes[order] for codes in sample.comparable([old, new]).values())
    # Rows of one time may be listed in any order.
    follows = (np.diff(sample.case[order]) == 0) & (np.diff(fields[order]) == 0) & (before[1:] >= 0)
    follows &= np.diff(sample.instants[order]) > 0
    return float((before[1:] == after[:-1])[follows].sum() / (follows.sum() + 1))


def _field_column(sample: Sample, names: list[str], pairs: list[tuple[str, str]]) -> str:
    """Return the column that names a status among its values, or is named as a field, or best links the changes."""
    table = sample.table
    labels = [name for name in names if table[name].filled.mean() > 0.9 and len(table[name].values) < 10 * MAX_FIELDS]
    patterns = STATUS_FIELDS if pairs else STATUS_FIELDS[:1]
    with_status = [name for name in labels if named_status(table[name], patterns)]
    named = with_name(FIELD, labels) if with_status or pairs or with_name(NEW, names) else []
    if sure := [name for name in with_status if name in named or not sample.is_constant(name)] or named:
        return next((name for name in sure if name in named), sure[0])
    changing = ["", *(name for name in labels if not sample.is_constant(name))]
    links = {field: max((_linked(sample, field, *pair) for pair in pairs[:6]), default=0) for field in changing}
    return max(links, key=lambda field: links[field] - 0.02 * bool(field)) if max(links.values()) >= MIN_LINKED else ""


def _only_of_status(table: Table, field: str, names: list[str]) -> list[str]:
    """Return the columns whose few values in changes of the status occur in no other change."""
    is_status = table[field].matches(named_status(table[field]) or "|")
    if is_status.all() or not is_status.any():
        return []
    values = {name: np.unique(table[name].codes[is_status]) for name in names}
    few = [name for name in names if values[name][0] >= 0 and 1 < len(values[name]) <= min(30, is_status.sum() / 3)]
    return [name for name in few if np.isin(table[name].codes[~is_status], values[name]).mean() < 0.05]
