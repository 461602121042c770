"""How times, counts and effects are put into words."""

from datetime import datetime
from typing import Any

import pandas as pd

from dashboard.ui.kpi_words import words
from pipeline.core.units import Unit, write_value
from pipeline.kpis import Kpi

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


def effect_phrase(kpi: Kpi, effect: float, label: str = "") -> str:
    """Return "raises the expected total cost by €2.10"."""
    return change_phrase(kpi, effect, words(kpi).subject(label))


def change_phrase(kpi: Kpi, effect: float, subject: str) -> str:
    """An effect that rounds to nothing has no direction."""
    if (size := write_size(kpi, effect)) == write_size(kpi, 0):
        return f"hardly moves {subject}"
    return f"{'raises' if effect > 0 else 'lowers'} {subject} by {size}"


def write_size(kpi: Kpi, change: float) -> str:
    """Return a change without its sign."""
    return kpi.write_change(abs(change)).removeprefix("+")


def tone(kpi: Kpi, change: float) -> str:
    return words(kpi).tone(change)


def write_range(kpi: Kpi, case: pd.Series) -> str:
    """A probability has none, but may be that of something happening again."""
    if pd.isna(case["low"]):
        return words(kpi).repeat(case["status"])
    return f"{kpi.write(case['low'])} – {kpi.write(case['high'])}"


def write_chance(chance: float) -> str:
    """Only what has happened is certain."""
    return write_share(min(max(chance, 0.001), 0.999))


def write_chance_over(case: pd.Series) -> str:
    return "missed" if case["status"] == "over" else f"{write_chance(case['chance_over'])} risk"


def write_actual(kpi: Kpi, case: pd.Series) -> str:
    if pd.isna(case["actual"]):
        return "Not known yet"
    if again := words(kpi).repeat(case["status"]):
        return f"Yes, {again}" if case["actual"] > 0 else f"Not {again}"
    return words(kpi).outcome(case["actual"]) if pd.isna(case["actual_label"]) else case["actual_label"]


def move_label(move: Any) -> str:
    """Return "Channel = Broker (was Online)" for a row of `pipeline.analysis.moves`."""
    before, after = move.influencer_before, move.influencer_after
    if not before or not after or before == after:
        return after or f"No longer: {before}"
    return f"{after} (was {move.value_before})"


def usual_wait(case: pd.Series) -> str:
    """Return the median wait of finished cases at the case's step, if enough of them waited there."""
    days = case.get("usual_wait_days")
    return "" if pd.isna(days) else f"usually {write_days(days)}"
