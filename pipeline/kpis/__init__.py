"""What is predicted: true values, unit, target, and which direction is bad."""

from pipeline.kpis.base import Kpi
from pipeline.kpis.definition import AnyKpi, KpiOptions, define_kpi, define_kpis
from pipeline.kpis.rates import Rates

__all__ = ["AnyKpi", "Kpi", "KpiOptions", "Rates", "define_kpi", "define_kpis"]
