"""What is predicted: true values, unit, target, and which direction is bad."""

from pipeline.kpis.agreement import Sla
from pipeline.kpis.base import Choice, Kpi, Quantity, YesNo
from pipeline.kpis.definition import AnyKpi, define_kpi, define_kpis
from pipeline.kpis.rates import Rates
from pipeline.kpis.request import KpiOptions, KpiRequest
from pipeline.kpis.times import Timed, TimeLeft

__all__ = [
    "AnyKpi",
    "Choice",
    "Kpi",
    "KpiOptions",
    "KpiRequest",
    "Quantity",
    "Rates",
    "Sla",
    "TimeLeft",
    "Timed",
    "YesNo",
    "define_kpi",
    "define_kpis",
]
