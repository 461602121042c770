"""A piece of advice in words."""

from pipeline.core.names import Names
from pipeline.core.units import Unit
from pipeline.kpis import Kpi


def action_text(action: str, column: str, names: Names) -> str:
    """The action is an activity, or a value of the column if there is one."""
    return f"Set {names.column(column)} to {names.value(column, action)}" if column else names.activity(action)


def gain_text(kpi: Kpi, gain: float) -> str:
    """Return "saves 3 d", "gains €40" or "12 points less likely". A gain is positive when the KPI gets better."""
    size, is_rise = kpi.write_change(abs(gain)).removeprefix("+"), (gain > 0) == kpi.higher_is_better
    if kpi.unit is Unit.PROBABILITY:
        return f"{size} {'more' if is_rise else 'less'} likely"
    verbs = ("gains", "loses") if kpi.higher_is_better else ("saves", "costs")
    return f"{verbs[gain < 0]} {size}"
