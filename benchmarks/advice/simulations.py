"""Processes in which risky cases get the treatment, so that the plain difference has the wrong sign.

Each case is opened, assessed, reviewed after a wait, and closed. The lever comes between assessment and review.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy.special import expit

from pipeline.core.arrays import Array, to_instant
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.kpis import KpiOptions, define_kpi
from pipeline.levers.effects import LeverEffect, estimate_effect
from pipeline.levers.judging import judge
from pipeline.levers.lever import define_lever
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.reading import read_log
from pipeline.models.fitting import LearningOptions, plan_features

Design = Literal["step", "step at any time", "step, yes or no", "choice", "value"]
"""A call an hour after the assessment; one that may come at any time of the wait, and so comes more often to slow
cases; the same against cancellation; one of two routes; and a priority that is set on routing."""
DESIGNS: tuple[Design, ...] = get_args(Design)
LEVERS = {"choice": "Standard route|Fast route", "value": "Priority@Route"}
HELPED = "Retail"
"""The segment that gains. The others gain nothing."""
GAIN_DAYS, GAIN_CHANCE = 4.0, 0.25
START, DAYS = pd.Timestamp("2024-01-01", tz="UTC"), 150
CLOCK = START + pd.Timedelta(days=DAYS)


@dataclass(frozen=True, eq=False)
class Simulation:
    events: pd.DataFrame
    """With what happens after the clock."""
    cases: pd.DataFrame
    """By id: the attributes, whether it was `treated`, its `outcome` and its true `gain`."""
    lever: str
    kpi: str

    @property
    def log(self) -> EventLog:
        """As it stands at the clock, when about a tenth of the cases are open."""
        log = read_log(self.events).log
        endings = learn_endings(
            log, EndingOptions(end_activities=tuple({"Close", "Cancel"} & {*self.events["Activity"]}))
        )
        return mark_endings(log, endings)[0].as_of(CLOCK)


def simulate(design: Design, cases: int, seed: int, strength: float = 1) -> Simulation:
    rng = np.random.default_rng(seed)
    risk, segment = rng.random(cases).round(3), rng.choice([HELPED, "Business", "Public"], cases)
    table = pd.DataFrame({"Risk": risk, "Segment": segment, "Region": rng.choice(list("NESW"), cases)})
    table = table.assign(Amount=rng.lognormal(8, 1, cases).round()).set_axis([f"C{n:05}" for n in range(cases)])

    opened = rng.uniform(0, DAYS, cases)
    assessed, wait = opened + rng.exponential(0.5, cases), 0.1 + rng.exponential(1 + 4 * risk)
    if design in ("step at any time", "step, yes or no"):
        delay = rng.exponential(1 / (0.04 + 0.3 * risk))
    else:
        delay = np.where(rng.random(cases) < expit(4 * risk - 2.3), 1 / 24, np.inf)
    treated, helps = delay < wait, strength * (segment == HELPED)
    rest = 5 + 12 * risk + rng.gamma(2, 1.5, cases)
    if is_yes_no := design == "step, yes or no":
        gain = GAIN_CHANCE * helps
        outcome = rng.random(cases) < 0.25 + 0.6 * risk - gain * treated
    else:
        gain = GAIN_DAYS * helps
        outcome = wait + (rest := rest - gain * treated)

    def step(activity: str | Array, days: Array, **attributes: Array) -> pd.DataFrame:
        times = (START + pd.to_timedelta(days, unit="D")).floor("s")
        return table.assign(Activity=activity, Timestamp=times, **attributes)

    if design == "choice":
        lever = step(np.where(treated, "Fast route", "Standard route"), assessed + 1 / 24)
    elif design == "value":
        others = rng.choice(["Low", "Normal"], cases)
        lever = step("Route", assessed + 1 / 24, Priority=np.where(treated, "Urgent", others))
    else:
        lever = step("Call", assessed + np.minimum(delay, wait))[treated]
    ending = np.where(is_yes_no & (outcome > 0), "Cancel", "Close")
    steps = [step("Open", opened), step("Assess", assessed), lever, step("Review", assessed + wait)]
    return Simulation(
        events=pd.concat([*steps, step(ending, assessed + wait + rest)]).reset_index(names="Case"),
        cases=table.assign(treated=treated, outcome=outcome.astype(float), gain=gain),
        lever=LEVERS.get(design, "Call"),
        kpi="occurs:Cancel" if is_yes_no else "remaining-time",
    )


def estimate(simulation: Simulation) -> tuple[LeverEffect, pd.DataFrame]:
    """Return the lever's effect, and the judgement of every assessed case as it stood then, beside its true gain."""
    log = simulation.log
    kpi = define_kpi(simulation.kpi, log, KpiOptions())
    lever, plan = define_lever(simulation.lever, log), plan_features(log, kpi, LearningOptions())[0]
    effect = estimate_effect(lever, (0,) * len(lever.options), plan, log, to_instant(CLOCK))
    moments = Moments.after(log, log.rows_of("Assess"))
    truth = simulation.cases.rename(columns={"gain": "gain_true"})
    return effect, judge(effect, kpi, moments).set_axis(moments.case_ids).join(truth)
