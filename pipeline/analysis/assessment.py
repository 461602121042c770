"""All that is known about how good one run's forecasts are."""

from datetime import datetime

import pandas as pd

from pipeline.kpis import Choice, Kpi, Quantity
from pipeline.quality.report import Flagging, Quality, Replay
from pipeline.quality.verdict import verdict
from pipeline.results.forecast_set import ForecastSet


class Assessment(Quality, frozen=True):
    """The error to expect on the cases that are open at the clock, and in a replay the real one. Times are in days."""

    kpi: str
    model: str
    clock: datetime
    open_cases: int
    replay: Replay | None
    verdict: tuple[str, ...]
    """In words, the answer first."""
    drift: tuple[str, ...]
    """How the process has changed since training, if it has."""

    def table(self) -> pd.DataFrame:
        """Return the main figures as one row."""
        names = ["error", "error_low", "error_high", "baseline_error", "coverage", "naive_error"]
        figures = {name: getattr(self, name) for name in names} | {"real_error": self.replay and self.replay.error}
        about = self.model_dump(include={"kpi", "model", "metric", "clock", "open_cases", "weakness"})
        return pd.DataFrame([figures], dtype=float).assign(**about)


def assess(forecast_set: ForecastSet, shown_as: Kpi | None = None) -> Assessment:
    """The sentences speak of the KPI as it is `shown_as`, or else in the log's names."""
    info, quality = forecast_set.info, forecast_set.quality
    replay = _replay(forecast_set) if info.replay else None
    return Assessment(
        **dict(quality),
        kpi=info.kpi.spec,
        model=info.model,
        clock=info.clock,
        open_cases=info.running_cases,
        replay=replay,
        verdict=tuple(verdict(shown_as or info.kpi, quality, info.running_cases, replay)),
        drift=info.drift,
    )


def _replay(forecast_set: ForecastSet) -> Replay:
    kpi = forecast_set.info.kpi
    cases = forecast_set.running.cases.read(["prediction", "low", "high", "target", "status", "actual", "elapsed_days"])
    known = cases[cases["actual"].notna()]
    if known.empty:
        return Replay(cases=len(cases), known=0)
    if isinstance(kpi, Choice):  # Its `actual` says whether the predicted class came true.
        return Replay(cases=len(cases), known=len(known), error=1 - known["actual"].mean())
    savable = known[known["status"] != "over"]
    flags = Flagging.of(
        flagged=(savable["status"] == "heading").to_numpy(),
        wrong=(kpi.worse * (savable["actual"] - savable["target"]) > 0).to_numpy(),
        ages=savable["elapsed_days"].to_numpy(),
    )
    return Replay(
        cases=len(cases),
        known=len(known),
        error=kpi.errors(known["prediction"].to_numpy(), known["actual"].to_numpy()).mean(),
        coverage=known["actual"].between(known["low"], known["high"]).mean() if isinstance(kpi, Quantity) else None,
        flags=flags if flags.cases else None,
    )
