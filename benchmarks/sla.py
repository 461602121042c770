"""python -m benchmarks.sla: whether the chances of a breach come true in replays."""

import numpy as np
import pandas as pd
import typer

from benchmarks.datasets import load
from benchmarks.tables import show
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions, Sla, define_kpis
from pipeline.models.fitting import LearningOptions, fit, plan_features
from pipeline.quality.evaluation import clock_at

AWAITING = [f"Awaiting {what}" for what in ("User Info", "Vendor", "Problem", "Evidence")]
RESOLVED, OFFICE = {"stops_at": "Resolved"}, {"working_hours": "Mon-Fri 08:00-18:00", "target": ["3d"]}
SLAS = {
    ("ServiceNow", "5 days"): RESOLVED | {"target": ["5d"]},
    ("ServiceNow", "3 working days"): RESOLVED | OFFICE,
    ("ServiceNow", "3 working days, pauses"): RESOLVED | OFFICE | {"pauses_during": AWAITING},
    ("BPIC 2013 teams", "3 working days, pauses"): RESOLVED | OFFICE | {"pauses_during": ["Wait - User", "Wait"]},
}
CUTS, DAYS = (0.5, 0.7, 0.9), 5
BANDS = ("0-20%", "20-40%", "40-60%", "60-80%", "80-100%")


def replayed(log: EventLog, sla: Sla, clock: pd.Timestamp) -> pd.DataFrame:
    """Train at the clock, and forecast the cases that can still be saved on the next days, each at another hour."""
    kpi = define_kpis(sla.applied_to({"late": KpiOptions()}), history := log.as_of(clock))["late"]
    plan = plan_features(history, kpi, LearningOptions())[0]
    forecaster, days = fit(history, clock, plan, "catboost", "standard", 0).forecaster, []
    for day in pd.date_range(clock, periods=DAYS, freq="31h"):
        running = Moments.running(log, day)
        running = running[kpi.applies(running) & ~kpi.certain(running)]
        chances = forecaster.forecast(running).values
        unpaused = chances / forecaster.unsaved(running)
        days.append(pd.DataFrame({"chance": chances, "unpaused": unpaused, "missed": kpi.truth(running)}))
    return pd.concat(days).dropna()


def calibration(name: str, title: str, sla: Sla) -> dict[str, object]:
    log = load(name)
    cases = pd.concat([replayed(log, sla, clock_at(log, cut)) for cut in CUTS], ignore_index=True)
    bands = cases.groupby(pd.cut(cases["chance"], np.linspace(0, 1, 6), labels=BANDS), observed=False)["missed"]
    return {
        "Log": name,
        "SLA": title,
        "Forecasts": len(cases),
        "Mean chance": f"{cases['chance'].mean():.0%}",
        "Missed": f"{cases['missed'].mean():.0%}",
        **{band: f"{missed.mean():.0%}" if len(missed) >= 30 else "" for band, missed in bands},
        "Brier": np.mean((cases["chance"] - cases["missed"]) ** 2),
        "Ignoring pauses": np.mean((cases["unpaused"] - cases["missed"]) ** 2),
        "Constant": cases["missed"].var(ddof=0),
    }


def main() -> None:
    slas = {names: Sla.model_validate(given) for names, given in SLAS.items()}
    show("Share that missed, by chance", pd.DataFrame([calibration(*names, sla) for names, sla in slas.items()]))


if __name__ == "__main__":
    typer.run(main)
