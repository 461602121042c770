"""The table of what to do with running cases."""

import pyarrow as pa

from pipeline.results.table import Table

ADVICE = pa.schema(
    [
        ("case_id", pa.string()),
        ("lever", pa.string()),
        ("action", pa.string()),
        ("gain", pa.float64()),
        ("low", pa.float64()),
        ("high", pa.float64()),
        ("column", pa.string()),
        ("instead_of", pa.string()),
    ]
)
"""A row for each case and lever with advice. `action` is an activity, or a value of `column` if that is not empty.
`gain` is in the KPI's unit and net of costs, and more is better. It is measured against the action `instead_of`, or
against not taking the step if that is empty. `low` and `high` bound its 90% interval."""

NO_ADVICE = Table(ADVICE.empty_table())
