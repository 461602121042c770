"""Averages of finished cases in figures. They are estimates, so a time gets one unit and about two digits."""

import math

from dashboard.ui.wording import MISSING
from pipeline.core.units import MINUS, Unit
from pipeline.kpis import Kpi

UNITS_IN_A_DAY = {"d": 1, "h": 24, "min": 1440, "s": 86_400}


def mean_days(days: float) -> str:
    """Return "24 d", "9.8 d" or "44 min"."""
    if math.isnan(days):
        return MISSING
    for unit, per_day in UNITS_IN_A_DAY.items():
        if (size := abs(days) * per_day) >= 0.995:
            digits = f"{size:,.0f}" if size >= 9.95 else f"{size:.1f}".removesuffix(".0")
            return (MINUS if days < 0 else "") + f"{digits} {unit}"
    return "0"


def days_change(days: float) -> str:
    text = mean_days(days)
    return f"+{text}" if days > 0 and text != "0" else text


def write_mean(kpi: Kpi, value: float) -> str:
    return mean_days(value) if kpi.unit is Unit.DAYS else kpi.write(value)


def write_difference(kpi: Kpi, change: float) -> str:
    return days_change(change) if kpi.unit is Unit.DAYS else kpi.write_change(change)
