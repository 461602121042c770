"""Risk-set matching (Li, Propert and Rosenbaum, 2001): for each action, cases that stood where its case stood.

They are drawn from the run that the action was taken on, by what was known then. Choosing among cases that never got
the action would favour those that ended soon (immortal time), and ignoring the forecast, those at little risk.
"""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, ranges, to_instant
from pipeline.history.following import positions
from pipeline.history.tables import MATCHES, RUNNING, joined

CONTROLS = 8
"""For each action. Endless controls would narrow a range by only 6% more."""
TENTHS, FIFTHS = 10, 5
LIVE_WITHIN = pd.Timedelta(days=7)
"""An action that is recorded longer after its run's clock, and after the next run's, belongs to a replay."""


def match(cases: pd.DataFrame, handlings: pd.DataFrame, run_id: str, next_clock: pd.Timestamp) -> pd.DataFrame:
    """Return the `MATCHES` of the actions on one run, given the `CASES` of all KPIs as that run left them.

    A control is at the same step, and like the case had or had not been handled before. It is in the same tenth of the
    risk that drove the team's choice, and in the same fifth of the KPI's own. A forecast of one KPI often knows
    something about another that that one's model has missed, so matching on the KPI's own risk is not enough.
    """
    is_new = (handlings["run_id"] == run_id).to_numpy()
    cases = cases[["case_id", "kpi", "state", "settled_at", "last_activity", "last_chance", "last_status"]]
    cases = cases[(cases["state"] == RUNNING) & cases["last_chance"].notna()]
    (case, ids), (kpi, kpis) = pd.factorize(cases["case_id"]), pd.factorize(cases["kpi"])
    risks, at_risk = np.zeros((len(kpis), len(ids))), np.zeros((len(kpis), len(ids)), dtype=bool)
    risks[kpi, case] = cases["last_chance"]
    at_risk[kpi, case] = cases["settled_at"].isna() & (cases["last_status"] != "over")
    place = positions(handlings["case_id"], pd.Series(ids))

    def has(actions: Array) -> Array:
        return np.bincount(place[actions & (place >= 0)], minlength=len(ids)) > 0

    stage = has(~is_new).astype(int)
    stage[case] = stage[case] + 2 * pd.factorize(cases["last_activity"])[0]
    shuffled = np.random.default_rng(abs(to_instant(next_clock))).permutation(len(ids))
    parts = []
    for name, named in handlings.assign(place=place)[is_new & (place >= 0)].groupby("name"):
        driver = _driver(risks, named["place"].to_numpy())
        is_free = ~has(is_new | (handlings["name"] == name).to_numpy())
        for number, risk in enumerate(risks):
            stratum = (stage * TENTHS + _band(driver, TENTHS)) * FIFTHS + _band(risk, FIFTHS)
            actions = named[at_risk[number, named["place"]]]
            action, control = _deal(
                stratum, actions["place"].to_numpy(), shuffled[(is_free & at_risk[number])[shuffled]]
            )
            own = actions["place"].to_numpy()[action]
            rows = {
                "action_id": actions["id"].array[action],
                "taken_at": _taken_at(actions, next_clock).array[action],
                "case_id": ids.array.take(own),
                "control_id": ids.array.take(control, allow_fill=True),
            }
            for column, values in (("chance", risk), ("driver", driver)):
                rows |= {column: values[own], f"control_{column}": np.where(control >= 0, values[control], np.nan)}
            parts.append(pd.DataFrame(rows).assign(kpi=kpis[number]))
    return joined(parts, MATCHES)


def _driver(risks: Array, chosen: Array) -> Array:
    """Return the risks of the KPI on which the chosen cases stand out most, in standard deviations."""
    return risks[np.argmax((risks[:, chosen].mean(axis=1) - risks.mean(axis=1)) / (risks.std(axis=1) + 1e-9))]


def _band(risk: Array, bands: int) -> Array:
    return np.clip(risk * bands, 0, bands - 1).astype(int)


def _deal(stratum: Array, treated: Array, free: Array) -> tuple[Array, Array]:
    """Return pairs of a position in `treated` and a free case of its stratum, or -1 where there is none.

    The treated of a stratum take its free cases in turn, so that as many as can be are used.
    """
    own = stratum[treated]
    free = free[np.isin(stratum[free], own)]
    free = free[np.argsort(stratum[free], kind="stable")]
    first = np.searchsorted(stratum[free], own)
    size = np.searchsorted(stratum[free], own, side="right") - first
    count, dealt = np.clip(size, 1, CONTROLS), pd.Series(own).groupby(own).cumcount().to_numpy() * CONTROLS
    action = np.repeat(np.arange(len(treated)), count)
    turn = first[action] + ranges(dealt, dealt + count) % np.maximum(size[action], 1)
    return action, np.append(free, -1)[np.where(size[action] > 0, turn, -1)]


def _taken_at(actions: pd.DataFrame, next_clock: pd.Timestamp) -> pd.Series:
    """Return when each action was taken by the project's clock, which is real time unless the log is replayed."""
    recorded, clock = actions["created_at"], actions["clock"]
    is_live = (recorded <= next_clock) | (recorded - clock <= LIVE_WITHIN)
    taken = actions["taken_at"].fillna(recorded.where(is_live, clock))
    return taken.where(taken > clock, clock)
