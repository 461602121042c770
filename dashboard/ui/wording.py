"""How times, counts and each kind of KPI are put into words."""

from datetime import datetime
from typing import Any

import pandas as pd

from pipeline.core.units import Unit, write_value
from pipeline.kpis import Kpi, Quantity
from pipeline.kpis.times import Late

MISSING = "–"


def write_date(time: datetime | None, timezone: str) -> str:
    if pd.isna(time):
        return MISSING
    local = pd.Timestamp(time).tz_convert(timezone)
    return f"{local.day} {local:%b %Y}"


def write_time(time: datetime | None, timezone: str) -> str:
    if pd.isna(time):
        return MISSING
    return f"{write_date(time, timezone)} {pd.Timestamp(time).tz_convert(timezone):%H:%M}"


def write_days(days: float | None) -> str:
    return write_value(days, Unit.DAYS)


def write_share(share: float) -> str:
    return write_value(share, Unit.PROBABILITY)


def write_cell(value: object, timezone: str) -> str:
    """Return a value of one of the user's columns."""
    if pd.isna(value):
        return MISSING
    if isinstance(value, datetime):
        return write_time(value, timezone)
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def count_of(count: int, noun: str = "case") -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def lower_title(kpi: Kpi) -> str:
    return kpi.title[0].lower() + kpi.title[1:]


def subject(kpi: Kpi, label: str = "") -> str:
    """Return what an influencer raises or lowers. With several classes, `label` names the one."""
    if kpi.classes:
        return f"the chance of {label or 'the predicted outcome'}"
    return f"the expected {lower_title(kpi)}" if isinstance(kpi, Quantity) else f"the {lower_title(kpi)}"


def effect_phrase(kpi: Kpi, effect: float, label: str = "") -> str:
    """Return "raises the expected total cost by €2.10"."""
    return f"{'raises' if effect > 0 else 'lowers'} {subject(kpi, label)} by {write_size(kpi, effect)}"


def write_size(kpi: Kpi, change: float) -> str:
    """Return a change without its sign."""
    return kpi.write_change(abs(change)).removeprefix("+")


def tone(kpi: Kpi, change: float) -> str:
    """Return the colour of a change. Among several classes, none is better or worse."""
    if kpi.classes:
        return "likelier" if change > 0 else "unlikelier"
    return "worse" if change * kpi.worse > 0 else "better"


def status_names(kpi: Kpi, is_running: bool = True) -> dict[str, str]:
    if not isinstance(kpi, Quantity):
        over = "Already late" if isinstance(kpi, Late) else "Already happened"
        return {"heading": "At risk" if is_running else "Flagged", "over": over, "ok": "On track"}
    side = "below" if kpi.higher_is_better else "over"
    heading = f"{'Heading' if is_running else 'Forecast'} {side} target"
    return {"heading": heading, "over": f"Already {side} target", "ok": "On track"}


def target_name(kpi: Kpi) -> str:
    """Nobody aims at a probability."""
    return "target" if isinstance(kpi, Quantity) else "warning level"


def target_meaning(kpi: Kpi) -> str:
    """Return what "vs target" compares."""
    if kpi.unit is Unit.DAYS:
        return (
            f"How much later (+) or earlier (−) than its target the case is expected. The target is {kpi.target_text}."
        )
    return f"The forecast minus the {target_name(kpi)}. The {target_name(kpi)} is {kpi.target_text}."


def write_range(kpi: Kpi, case: pd.Series) -> str:
    return f"{kpi.write(case['low'])} – {kpi.write(case['high'])}"


def write_actual(kpi: Kpi, case: pd.Series) -> str:
    if pd.isna(case["actual"]):
        return "Not known yet"
    if kpi.classes:
        return case["actual_label"]
    # Averaged over a case's stages, "it comes later" is true for as long as it has not come.
    return kpi.write(case["actual"]) if isinstance(kpi, Quantity) else "Yes" if case["actual"] > 0 else "No"


def move_label(move: Any) -> str:
    """Return "Channel = Broker (was Online)" for a row of `pipeline.analysis.moves`."""
    before, after = move.influencer_before, move.influencer_after
    if not before or not after or before == after:
        return after or f"No longer: {before}"
    return f"{after} (was {move.value_before})"
