"""How much longer the open cases will take, learned from finished and open cases alike.

Instants at which cases ended are told apart from instants at which they went on, each seen from some earlier moment.
The classifier's odds are then the rate of ending, by moment and horizon, however the log was cut off.
"""

import numpy as np

from pipeline.core.arrays import DAY, NEVER, Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.features.feature import Feature
from pipeline.models.trees.boosting import TreeSettings, boost
from pipeline.models.trees.target_encoding import encode, fit_target_encodings
from pipeline.targets.examples import draw_instants

SETTINGS = TreeSettings(iterations=40, learning_rate=0.2, depth=5, l2_leaf_reg=30)
HORIZONS = 24
MIN_RATE = 0.8
"""Endings in the time that a case has taken so far, plus the typical age."""


class Survival:
    """For each of some moments, the chance of still going on after any number of days."""

    def __init__(self, days: Array, rates: Array) -> None:
        """`rates` holds a row for each moment, with the endings a day between each two of `days`."""
        self.days, self.rates = days, rates
        self.hazards = np.cumsum(np.column_stack([np.zeros(len(rates)), rates * np.diff(days)]), axis=1)

    def chance_of_lasting(self, which: Array, days: Array) -> Array:
        step = np.clip(np.searchsorted(self.days, days) - 1, 0, len(self.days) - 2)
        return np.exp(-self.hazards[which, step] - self.rates[which, step] * np.maximum(days - self.days[step], 0))

    def draw_days(self, which: Array, rng: np.random.Generator) -> Array:
        exponential_draw = rng.exponential(size=len(which))
        step = (self.hazards[which, 1:-1] < exponential_draw[:, None]).sum(axis=1)
        days = self.days[step] + (exponential_draw - self.hazards[which, step]) / self.rates[which, step]
        # Past the last horizon the log says nothing: the last rate goes on, but not for ever.
        return np.minimum(days, 2 * self.days[-1])


def watched_since(starts: Array, ends: Array) -> int:
    """Return from when on a log shows every ending.

    An export of the cases closed in some period reaches back through its slow cases alone, so that its starts thin out
    before its first endings. That earlier time would teach that cases never end.
    """
    if not (ends < NEVER).any():
        return int(starts.min())
    first_endings = int(np.quantile(ends[ends < NEVER], 0.02, method="lower"))
    leads = first_endings - starts[starts < first_endings]
    thins_out = len(leads) >= 20 and np.median(leads) < np.quantile(leads, 0.98) / 4
    return first_endings if thins_out else int(starts.min())


def typical_age_days(waiting: Moments) -> float:
    return max(float(np.median(waiting.elapsed_days)), 1 / 1440)


def learn_survival(
    log: EventLog, ends: Array, now: int, features: list[Feature], waiting: Moments, size: int, seed: int
) -> Survival:
    """Return the survival of the `waiting` moments, given each case's end, which is NEVER while it is open."""
    rng, since = np.random.default_rng(seed), watched_since(log.case_starts, ends)
    opened, closed = np.maximum(log.case_starts, since), np.minimum(ends, now)
    going_on, instants = draw_instants(opened, closed, size, rng)
    endings = np.flatnonzero((ends <= now) & (ends >= since) & (ends > log.case_starts))
    typical_age = typical_age_days(waiting)
    if not len(going_on) or not len(endings):
        return Survival(np.array([0, 4 * typical_age]), np.full((len(waiting), 1), np.log(2) / typical_age))

    ended = np.resize(rng.permutation(endings), size // 2)
    case, instants = np.concatenate([going_on, ended]), np.concatenate([instants, ends[ended]])
    labels, ages = (np.arange(len(case)) >= size).astype(float), (instants - log.case_starts[case]) / DAY
    usual_age = max(float(np.median(ages[:size])), 1 / 17_280)
    # Horizons are spread evenly on a log scale up to the case's age; the weights undo that older cases have more.
    scale = usual_age / 5
    reach = np.log1p(ages / scale) + 1e-9
    horizons = scale * np.expm1(rng.random(len(case)) * reach)
    clocks = np.maximum(instants - (horizons * DAY).astype(np.int64) - 1, log.case_starts[case])
    seen = Moments.at(log, case, clocks)
    codes, table = fit_target_encodings(features, seen, labels, reach)

    days = scale * np.expm1(np.linspace(0, np.log1p(np.quantile(ages, 0.98) / scale) + 1e-9, HORIZONS + 1))
    middles, asked = (days[1:] + days[:-1]) / 2, encode(features, codes, waiting)

    def odds(columns: list[int]) -> Array:
        trees = boost(_looking_ahead(table[:, columns], seen, horizons), labels, reach, "CrossEntropy", SETTINGS, seed)
        known = asked[:, columns]
        rows = (_looking_ahead(known, waiting, np.full(len(known), middle)) for middle in middles)
        return np.exp(np.column_stack([trees.predict(row, prediction_type="RawFormulaVal") for row in rows]))

    # An attribute can stand in for the calendar ("this year's cases have not ended"), so half the say goes to a
    # classifier that sees only the control flow.
    flow = [at for at, feature in enumerate(features) if feature.attribute in ("", log.schema.activity)]
    usual_rate = len(endings) / (np.maximum(closed - opened, 0) / DAY).sum()
    rates = (odds(list(range(len(features)))) + odds(flow)) / 2 * size / len(ended) * usual_rate
    # In a steady process the time left is spread like the ages. That guess rules until the log has been watched
    # for longer than the open cases are old.
    rates += np.log(2) / usual_age / (1 + ((now - since) / DAY / typical_age) ** 4)
    # A lull in the endings is no proof that cases never end.
    return Survival(days, np.maximum(rates, MIN_RATE / (waiting.elapsed_days[:, None] + middles + typical_age)))


def _looking_ahead(table: Array, moments: Moments, horizons: Array) -> Array:
    ahead = [horizons, moments.waiting_days + horizons, moments.elapsed_days + horizons]
    return np.concatenate([table.T, np.array(ahead, dtype=np.float32)]).T
