"""Whether the running cases, and the latest errors, still look like those at training."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pipeline.core.arrays import NEVER
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.influencers import Explainer
from pipeline.features import catalogue
from pipeline.features.feature import read_table, without_lags
from pipeline.features.keys import label_of
from pipeline.models.forecaster import Forecaster
from pipeline.targets.examples import draw_moments, known_examples

ENOUGH_CASES = 30
MIN_SHIFT = 0.2
"""In the share of cases with some value; it must also be some STANDARD_ERRORS."""
STANDARD_ERRORS = 4
MIN_SHARE = 0.01
"""Rarer values are stored as absent."""
WORSE_ERROR = 1.5
REMEMBERED_CASES = 300
MAX_SENTENCES = 3


class Errors(BaseModel, frozen=True):
    """The mean error over the whole lives of some finished cases."""

    cases: int = 0
    error: float = 0.0

    @classmethod
    def of(cls, forecaster: Forecaster, log: EventLog) -> Self:
        kpi, log = forecaster.kpi, log.where(log.finished).sample(1000)
        moments = draw_moments(log, -NEVER, NEVER, 3000, np.random.default_rng(0))
        if not len(moments := known_examples(kpi, moments).moments):
            return cls()
        errors = kpi.errors(forecaster.forecast(moments).answers, kpi.truth(moments))
        return cls(cases=len(np.unique(moments.case)), error=errors.mean())

    def then(self, later: Self) -> Self:
        """Return the errors of both, with these fading as later cases come."""
        earlier = min(self.cases, max(REMEMBERED_CASES - later.cases, 0))
        cases = earlier + later.cases
        return type(self)(cases=cases, error=(earlier * self.error + later.cases * later.error) / max(cases, 1))


class DriftReference(BaseModel, frozen=True):
    """How things were at training."""

    shares: dict[str, float]
    """Of the cases that were open in the time before the training, by the key of each value and range of age."""
    shares_at_clock: dict[str, float] | None = None
    """Of those that were open at its very clock, which the model has seen too. Format 1 lacks them."""
    cases: int
    errors: Errors

    @classmethod
    def of(cls, explainer: Explainer, recent: Moments, running: Moments, errors: Errors) -> Self:
        def kept(moments: Moments) -> dict[str, float]:
            shares = _shares(explainer, moments)
            return shares[shares >= MIN_SHARE].to_dict()

        recent = recent[recent.waiting_days > 0]
        at_clock = kept(running) if len(running) else None
        return cls(shares=kept(recent), shares_at_clock=at_clock, cases=len(np.unique(recent.case)), errors=errors)

    def changes(self, explainer: Explainer, running: Moments, latest: Errors) -> tuple[str, ...]:
        """Return a sentence for each clear change, the gravest first."""
        sentences = [*self._worse_errors(latest)]
        if len(running) >= ENOUGH_CASES:
            sentences += [*_new_activities(explainer, running), *self._shifts(explainer, running)]
        return tuple(sentences[:MAX_SENTENCES])

    def _worse_errors(self, latest: Errors) -> list[str]:
        usual = self.errors
        if (
            min(latest.cases, usual.cases) < ENOUGH_CASES
            or latest.error <= WORSE_ERROR * usual.error
            or not usual.error
        ):
            return []
        return [
            f"Errors on the {latest.cases:,} latest finished cases are {latest.error / usual.error:.1f} times as large."
        ]

    def _shifts(self, explainer: Explainer, running: Moments) -> list[str]:
        """One day's open cases may differ from those of a whole period, so a share must have left the span of both."""
        known = {"period": self.shares, "clock": self.shares_at_clock or self.shares}
        shares = pd.DataFrame({"now": _shares(explainer, running).to_dict(), **known}, dtype=float).fillna(0)
        now = shares.pop("now")
        then = now.clip(shares.min(axis=1), shares.max(axis=1))
        pooled, shift = (now + then) / 2, (now - then).abs()
        noise = np.sqrt(pooled * (1 - pooled) * (1 / len(running) + 1 / max(self.cases, 1)))
        shifted = shift[(shift >= MIN_SHIFT) & (shift >= STANDARD_ERRORS * noise)].sort_values(ascending=False).index
        return [
            f"{now[key]:.0%} of the running cases have {label_of(key)}, against {then[key]:.0%} at training."
            for key in shifted
        ]


def _shares(explainer: Explainer, moments: Moments) -> pd.Series:
    """Leaves out the other derived features, which swing with the hour and the weekday."""
    known = explainer.forecaster.predictor.features
    features = without_lags(
        [feature for feature in known if not feature.key.is_derived or feature is catalogue.ELAPSED]
    )
    shares: dict[str, float] = {}
    for feature, values in zip(features, read_table(features, moments), strict=True):
        positions, found = explainer.influencers_in(feature, values, moments)
        shares |= dict(
            zip(map(str, found), np.bincount(positions, minlength=len(found)) / max(len(moments), 1), strict=True)
        )
    return pd.Series(shares, dtype=float)


def _new_activities(explainer: Explainer, running: Moments) -> list[str]:
    activities = running.log.events["activity"]
    rows = running.last_row(~activities.isin(explainer.forecaster.predictor.plan.activities).to_numpy())
    if (share := (rows >= 0).mean()) < MIN_SHIFT / 2:
        return []
    example = activities.take(rows[rows >= 0]).mode().iloc[0]
    return [f"{share:.0%} of the running cases contain an activity that is new since training, such as {example}."]
