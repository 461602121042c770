"""The filtered table with its influencers, for a spreadsheet."""

from collections.abc import Iterator

import pandas as pd

from pipeline.analysis.cases import AnySort, Cases, order_by
from pipeline.core.arrays import Array
from pipeline.core.units import Unit
from pipeline.logs.table import distinct_names
from pipeline.results.table import Table

NAMED_INFLUENCERS = 5
CASES_AT_ONCE = 10_000
STATUSES = {"heading": "heading for a miss", "over": "already missed", "ok": "on track"}


def export_batches(cases: Cases, sort: AnySort = "urgency", descending: bool = False) -> Iterator[pd.DataFrame]:
    """Yield a row for each case, in at least one batch."""
    order = cases.query(f"SELECT row FROM chosen ORDER BY {order_by(cases.column_of(sort), descending)}")["row"]
    empty = empty_columns(cases)
    for first in range(0, max(len(order), 1), CASES_AT_ONCE):
        yield export_rows(cases, order[first : first + CASES_AT_ONCE].to_numpy(), empty)


def empty_columns(cases: Cases) -> set[str]:
    counts = cases.query("SELECT count(COLUMNS(*)) FROM chosen").iloc[0]
    return set(counts.index[counts == 0]) if counts["row"] else set()


def export_rows(cases: Cases, wanted: Array, empty: set[str]) -> pd.DataFrame:
    """Return these rows of the view, in each of which the typical case and the effects add up to the forecast."""
    info, kpi = cases.forecast_set.info, cases.forecast_set.info.kpi
    unit = {Unit.DAYS: " (days)", Unit.PROBABILITY: " (probability)"}.get(kpi.unit, "")
    unit = f" ({kpi.currency})" if kpi.unit is Unit.MONEY and kpi.currency else unit
    batch = Table.of(pd.DataFrame({"row": wanted}))
    rows = cases.query("FROM cases SEMI JOIN batch USING (row)", batch=batch).set_index("row").loc[wanted]
    strongest = cases.query(
        """SELECT row, influencer, effect, place FROM (
            SELECT row, player, effect * share AS effect,
                row_number() OVER (PARTITION BY row ORDER BY abs(effect * share) DESC, player) AS place
            FROM effects SEMI JOIN batch USING (row) QUALIFY place <= $named
        ) JOIN players USING (player)""",
        named=NAMED_INFLUENCERS,
        batch=batch,
    ).set_index("row")

    facts = {
        "Case": rows["case_id"],
        "Last activity": rows["last_activity"],
        "Started": rows["started"],
        "Waiting (days)": rows["waiting_days"],
        f"So far{unit}": rows["so_far"],
        "Predicted": rows["label"],
        f"Forecast{unit}": rows["prediction"],
        f"Low{unit}": rows["low"],
        f"High{unit}": rows["high"],
        "Expected end": rows["expected_end"],
        f"Target{unit}": rows["target"],
        "Status": rows["status"].map(STATUSES).where(rows["target"].notna()).rename("target"),
        f"Actual{'' if kpi.classes else unit}": rows["actual_label" if kpi.classes else "actual"],
    }
    columns = {name: column for name, column in facts.items() if column.name not in empty}
    columns[f"Typical case{unit}"] = rows["base"]
    for place in range(1, NAMED_INFLUENCERS + 1):
        named = strongest[strongest["place"] == place].reindex(rows.index)
        columns |= {f"Influencer {place}": named["influencer"], f"Effect {place}{unit}": named["effect"]}
    named_total = strongest["effect"].groupby("row").sum().reindex(rows.index, fill_value=0)
    columns[f"All other influencers{unit}"] = rows["prediction"] - rows["base"] - named_total

    attributes = rows[[f"a{number}" for number in range(len(info.attributes))]]
    table = pd.concat([pd.DataFrame(columns), attributes], axis=1).reset_index(drop=True)
    return table.set_axis(distinct_names([*columns, *info.attributes]), axis=1)
