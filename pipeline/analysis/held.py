"""The stored tables that are asked about most, kept in memory within a budget. They never change."""

import threading
from collections import OrderedDict

import pyarrow as pa

from pipeline.results.table import Table

BUDGET_BYTES = 300 * 2**20
"""Three KPIs of 100,000 running cases fit."""
CELL_BYTES = 12
"""A guess, for a table that has not been read yet."""

_tables: OrderedDict[Table, pa.Table] = OrderedDict()
_lock = threading.Lock()


def held(table: Table, columns: list[str] | None = None) -> Table:
    """Return a table in memory, or as it is stored if it would take over half the budget. Whoever asks for one table
    must ask for the same columns."""
    if isinstance(table.source, pa.Table):
        return table
    with _lock:  # Visitors who come together share one reading.
        if table not in _tables:
            if len(table) * len(columns or table.dataset.schema) * CELL_BYTES > BUDGET_BYTES / 2:
                return table
            _tables[table] = table.arrow(columns).combine_chunks()
            while len(_tables) > 1 and sum(one.nbytes for one in _tables.values()) > BUDGET_BYTES:
                _tables.popitem(last=False)
        _tables.move_to_end(table)
        return Table(_tables[table])
