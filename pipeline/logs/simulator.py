"""A bank's loan process, simulated, with effects that are known so that explanations can be checked."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.logs.endings import learn_endings, mark_endings
from pipeline.logs.reading import read_log

CUT_OFF = pd.Timestamp("2025-06-27 14:00", tz="UTC")
"""When the export is taken: a Friday afternoon."""

OPENING_HOUR, HOURS_A_DAY = 8, 9

PAID_OUT, DECLINED, CANCELLED = OUTCOMES = ("Pay out loan", "Decline application", "Cancel application")


class PlantedEffect(NamedTuple):
    attribute: str
    """A column of the export. With "Activity", the value is an activity that the case has been through."""
    value: str
    kpi: str
    sign: int


PLANTED_EFFECTS = (
    PlantedEffect("Loan type", "Mortgage", "remaining-time", +1),
    PlantedEffect("Loan type", "Mortgage", "total-cost:Cost", +1),
    PlantedEffect("Loan type", "Personal", "remaining-time", -1),
    PlantedEffect("Loan type", "Personal", "total-cost:Cost", -1),
    PlantedEffect("Channel", "Broker", "remaining-time", +1),
    PlantedEffect("Channel", "Online", "remaining-time", -1),
    PlantedEffect("Activity", "Correct application", "total-cost:Cost", +1),
    PlantedEffect("Activity", "Refuse better terms", f"occurs:{CANCELLED}", +1),
)

NO_EFFECT = "Campaign"
"""A case attribute that changes nothing."""

DECISIVE_STRETCH = ("Receive competing offer", "Review pricing", "Refuse better terms")
"""Nine in ten cases that go through it are cancelled a few steps later; of the others, one in twenty."""

CHANGE_POINTS = ("Check credit history", "Create offer", "Prepare contract")
"""The activities that open the assessment, offer and contract phases. Each occurs at most once in a case."""

CALL = "Call customer"
"""The planted lever. Slow kinds of case get more calls, so called cases take longer, although no call does harm."""
CALL_HELPS = ("Channel", "Broker")
"""A call reaches these customers past their broker, and shortens all later waits. For the others it changes nothing."""
WAIT_AFTER_CALL = 0.45
CALLS_AN_HOUR = 0.005
"""The hazard of a call while a case waits, until the offer is made. It doubles for brokers and again for mortgages."""


class Step(NamedTuple):
    """The times are means, in working hours."""

    role: str
    wait: float
    work: float
    fee: float


STEPS = {
    "Submit application": Step("Clerk", 0, 0.3, 5),
    "Check documents": Step("Clerk", 5, 0.7, 5),
    "Request documents": Step("Clerk", 2, 0.3, 5),
    "Correct application": Step("Clerk", 24, 2.0, 260),
    "Check credit history": Step("Analyst", 8, 0.6, 25),
    "Verify income": Step("Analyst", 7, 1.2, 5),
    "Appraise property": Step("Appraiser", 26, 3.0, 220),
    "Assess risk": Step("Underwriter", 12, 1.6, 10),
    "Create offer": Step("Adviser", 8, 1.0, 5),
    "Discuss offer": Step("Adviser", 20, 0.7, 0),
    "Receive competing offer": Step("Adviser", 12, 0.3, 0),
    "Review pricing": Step("Underwriter", 9, 1.0, 0),
    "Refuse better terms": Step("Adviser", 4, 0.3, 0),
    "Grant better terms": Step("Adviser", 4, 0.4, 15),
    "Prepare contract": Step("Legal officer", 12, 1.5, 20),
    "Send contract": Step("Clerk", 5, 0.3, 8),
    "Send reminder": Step("Clerk", 27, 0.2, 3),
    "Sign contract": Step("Adviser", 22, 0.6, 10),
    PAID_OUT: Step("Treasurer", 12, 0.4, 15),
    DECLINED: Step("Underwriter", 6, 0.3, 0),
    CANCELLED: Step("Clerk", 25, 0.2, 0),
}
CODES = {name: code for code, name in enumerate(STEPS)}
CALL_STEP = Step("Adviser", 0, 0, 15)

HOURLY_RATES = {
    "Clerk": 32,
    "Analyst": 48,
    "Appraiser": 70,
    "Underwriter": 75,
    "Adviser": 52,
    "Legal officer": 85,
    "Treasurer": 58,
}
TEAM_SIZE = 8

# Each value has its share of the cases, then factors on the waits and on the work.
LOAN_TYPES = {
    "Personal": (0.33, 0.55, 0.5),
    "Car": (0.25, 1.0, 1.0),
    "Home improvement": (0.2, 1.05, 1.1),
    "Mortgage": (0.22, 1.6, 1.8),
}
CHANNELS = {"Online": (0.4, 0.65, 1.0), "Branch": (0.35, 1.0, 1.0), "Broker": (0.25, 1.55, 1.0)}
REGIONS = {"North": (0.3, 1.0, 1.0), "South": (0.25, 1.1, 1.0), "East": (0.2, 1.0, 1.05), "West": (0.25, 0.95, 1.0)}
CAMPAIGNS = dict.fromkeys(("Newsletter", "Radio", "Referral", "Search"), (0.25, 1.0, 1.0))
TRAITS = {"Loan type": LOAN_TYPES, "Channel": CHANNELS, "Region": REGIONS, NO_EFFECT: CAMPAIGNS}
TYPICAL_AMOUNTS = (8_000, 19_000, 32_000, 240_000)


@dataclass(frozen=True)
class _Applications:
    attributes: pd.DataFrame
    wait_factor: Array
    work_factor: Array


def simulate(cases: int, seed: int = 0, running_share: float = 0.1, *, calls: bool = False) -> pd.DataFrame:
    """Return the export of this many loan applications, taken at `CUT_OFF` while some of them run.

    With `calls`, the same applications may also get a `CALL`.
    """
    if cases < 1 or not 0 <= running_share < 1:
        raise InputError("Simulate at least one case, with a share of running cases from 0 up to, but not, 1.")
    random = np.random.default_rng(seed)
    applications = _draw_applications(cases, random)
    case, activity = _walk(applications.attributes, random)

    steps = pd.DataFrame((known := STEPS | {CALL: CALL_STEP} if calls else STEPS).values())
    wait = steps["wait"].to_numpy()[activity] * applications.wait_factor[case] * random.gamma(3, 1 / 3, len(case))
    work = steps["work"].to_numpy()[activity] * applications.work_factor[case] * random.gamma(6, 1 / 6, len(case))
    if calls:
        case, activity, wait, work = _with_calls(applications.attributes, case, activity, wait, work, random)
    role = pd.Categorical(steps["role"], list(HOURLY_RATES)).codes[activity]
    cost = steps["fee"].to_numpy()[activity] + np.array(list(HOURLY_RATES.values()))[role] * work
    person = role * TEAM_SIZE + random.integers(TEAM_SIZE, size=len(case), dtype=np.int8)

    elapsed = pd.Series(wait + work).groupby(case).cumsum()
    end = elapsed.to_numpy() + _arrivals(elapsed.groupby(case).last().to_numpy(), running_share, random)[case]
    start = end - work
    staff = [f"{name} {number}" for name in HOURLY_RATES for number in range(1, TEAM_SIZE + 1)]
    ids = "L" + pd.RangeIndex(1, cases + 1).astype(str).str.zfill(max(5, len(str(cases))))
    events = pd.DataFrame(
        {
            "Case ID": pd.Categorical.from_codes(case, ids),
            "Activity": pd.Categorical.from_codes(activity, list(known)),
            "Start": _on_calendar(start),
            "End": _on_calendar(end).where(end <= 0),
            "Resource": pd.Categorical.from_codes(person, staff),
            "Role": pd.Categorical.from_codes(role, list(HOURLY_RATES)),
            "Cost": np.where(end <= 0, cost.round(2), np.nan),
        }
    )
    export = pd.concat([events, applications.attributes.take(case).reset_index(drop=True)], axis=1)
    return export[start <= 0].reset_index(drop=True)


def simulated_log(cases: int, seed: int = 0, running_share: float = 0.1, *, calls: bool = False) -> EventLog:
    """Return a simulated export as it is read with no options."""
    log = read_log(simulate(cases, seed, running_share, calls=calls)).log
    return mark_endings(log, learn_endings(log))[0]


def _draw_applications(cases: int, random: np.random.Generator) -> _Applications:
    columns, factors = {}, np.ones((cases, 2))
    for name, values in TRAITS.items():
        table = np.array(list(values.values()))
        drawn = random.choice(len(values), cases, p=table[:, 0])
        columns[name] = pd.Categorical.from_codes(drawn, list(values))
        factors *= table[drawn, 1:]
    amount = np.array(TYPICAL_AMOUNTS)[columns["Loan type"].codes] * random.lognormal(0, 0.9, cases)
    columns["Amount"] = np.clip(amount.round(-2), 500, 900_000)
    columns["Credit score"] = np.clip(random.normal(680, 70, cases).round(), 350, 850)
    return _Applications(pd.DataFrame(columns), *factors.T)


def _walk(applications: pd.DataFrame, random: np.random.Generator) -> tuple[Array, Array]:
    """Return the case and the activity of every event, in case order."""
    everyone = np.ones(len(applications), bool)
    visits: list[tuple[Array, int]] = []

    def visit(cases: Array, *activities: str) -> None:
        visits.extend((np.flatnonzero(cases).astype(np.int32), CODES[name]) for name in activities)

    def some(cases: Array, chance: float | Array) -> Array:
        return cases & (random.random(len(cases)) < chance)

    visit(everyone, "Submit application", "Check documents")
    incomplete = some(everyone, 0.28)
    while incomplete.any():
        visit(incomplete, "Request documents", "Correct application", "Check documents")
        incomplete = some(incomplete, 0.25)

    score = applications["Credit score"].to_numpy()
    visit(everyone, "Check credit history", "Verify income")
    visit((applications["Loan type"] == "Mortgage").to_numpy(), "Appraise property")
    visit(everyone, "Assess risk")
    visit(some(everyone, np.where(score < 640, 0.3, 0.06)), "Verify income", "Assess risk")
    declined = some(everyone, 1 / (1 + np.exp((score - 575) / 28)))
    visit(declined, DECLINED)

    offered = ~declined
    visit(offered, "Create offer", "Discuss offer")
    haggling = some(offered, 0.36)
    visit(haggling, *DECISIVE_STRETCH[:-1])
    refused = some(haggling, 0.72)
    visit(refused, DECISIVE_STRETCH[-1])
    visit(haggling & ~refused, "Grant better terms")

    # The bank sends its contract either way, so a cancellation shows only some steps after its cause.
    visit(offered, "Prepare contract", "Send contract")
    cancelled = some(offered, np.where(refused, 0.9, 0.05))
    silent = some(offered, np.where(cancelled, 0.45, 0.3))
    while silent.any():
        visit(silent, "Send reminder")
        silent = some(silent, 0.25)
    visit(cancelled, CANCELLED)
    visit(offered & ~cancelled, "Sign contract", PAID_OUT)

    case = np.concatenate([cases for cases, _ in visits])
    activity = np.repeat(np.array([code for _, code in visits], np.int8), [len(cases) for cases, _ in visits])
    order = np.argsort(case, kind="stable")
    return case[order], activity[order]


def _with_calls(
    applications: pd.DataFrame, case: Array, activity: Array, wait: Array, work: Array, random: np.random.Generator
) -> tuple[Array, Array, Array, Array]:
    """Return the events with at most one call in each case, which falls into a wait and takes no time itself."""
    is_helped = (applications[CALL_HELPS[0]] == CALL_HELPS[1]).to_numpy()[case]
    hazard = CALLS_AN_HOUR * (1 + is_helped) * (1 + (applications["Loan type"] == "Mortgage").to_numpy()[case])
    delay = random.exponential(1 / hazard)
    rows = np.flatnonzero((delay < wait) & (activity <= CODES["Create offer"]))
    rows = rows[np.unique(case[rows], return_index=True)[1]]
    has_call = np.zeros(len(case), dtype=bool)
    has_call[rows] = True
    is_called = pd.Series(has_call).groupby(case).cummax().to_numpy()
    wait = (wait - has_call * delay) * np.where(is_called & is_helped, WAIT_AFTER_CALL, 1)
    return (
        np.insert(case, rows, case[rows]),
        np.insert(activity, rows, len(STEPS)),
        np.insert(wait, rows, delay[rows]),
        np.insert(work, rows, 0),
    )


def _arrivals(durations: Array, running_share: float, random: np.random.Generator) -> Array:
    """Return ascending working hours before the cut-off, spread so that this share of the cases outlasts it."""
    age = (np.arange(len(durations), 0, -1) - random.uniform(0, 0.9, len(durations))) / len(durations)
    if not running_share:
        return -durations.max() - age * durations.mean() * 10
    return -age * np.quantile(durations / age, 1 - running_share)


def _on_calendar(hours: Array) -> pd.DatetimeIndex:
    """Return the instants, to the second, that lie these working hours from the cut-off."""
    monday = CUT_OFF.normalize() - pd.Timedelta(days=CUT_OFF.weekday())
    since_monday = hours + CUT_OFF.weekday() * HOURS_A_DAY + CUT_OFF.hour - OPENING_HOUR
    days, seconds = np.divmod(np.floor(since_monday * 3600).astype(np.int64), HOURS_A_DAY * 3600)
    seconds += (days // 5 * 7 + days % 5) * 86_400 + OPENING_HOUR * 3600
    return pd.DatetimeIndex(monday.as_unit("us").asm8 + seconds.astype("timedelta64[s]"), tz="UTC")
