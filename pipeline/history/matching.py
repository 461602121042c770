"""Risk-set matching (Li, Propert and Rosenbaum, 2001): for each action, cases that stood where its case stood.

They are drawn from the run that the action was taken on, by what was known then. Choosing among cases that never got
the action would favour those that ended soon (immortal time), and ignoring the forecast, those at little risk.
"""

import numpy as np
import pandas as pd

from pipeline.core.arrays import ranges, to_instant
from pipeline.history.following import positions
from pipeline.history.tables import MATCHES, RUNNING, joined

CONTROLS = 8
"""For each action. Endless controls would narrow a range by only 6% more."""
RISK_BANDS = 10
LIVE_WITHIN = pd.Timedelta(days=7)
"""An action that is recorded longer after its run's clock, and after the next run's, belongs to a replay."""


def match(cases: pd.DataFrame, handlings: pd.DataFrame, run_id: str, next_clock: pd.Timestamp) -> pd.DataFrame:
    """Return the `MATCHES` of the actions on one run, given one KPI's `CASES` as that run left them.

    A control is at the same step and in the same tenth of risk, and like the case had or had not been handled before.
    """
    is_new = handlings["run_id"] == run_id
    if not is_new.any():
        return joined([], MATCHES)
    at_risk = cases[(cases["state"] == RUNNING) & cases["settled_at"].isna() & (cases["last_status"] != "over")]
    at_risk = at_risk[["case_id", "kpi", "last_activity", "last_chance"]].dropna().reset_index(drop=True)

    def has(actions: pd.DataFrame) -> np.ndarray:
        return positions(at_risk["case_id"], actions["case_id"]) >= 0

    band = np.minimum(at_risk["last_chance"] * RISK_BANDS, RISK_BANDS - 1).astype(int)
    stratum = at_risk.groupby([at_risk["last_activity"], band, has(handlings[~is_new])]).ngroup().to_numpy()
    shuffled = np.random.default_rng(abs(to_instant(next_clock))).permutation(len(at_risk))
    shuffled = shuffled[np.argsort(stratum[shuffled], kind="stable")]

    actions = handlings[is_new].assign(place=positions(handlings["case_id"][is_new], at_risk["case_id"]))
    parts = []
    for name, named in actions[actions["place"] >= 0].groupby("name"):
        free = shuffled[~has(handlings[is_new | (handlings["name"] == name)])[shuffled]]
        own = stratum[named["place"]]
        first = np.searchsorted(stratum[free], own)
        size = np.searchsorted(stratum[free], own, side="right") - first
        count = np.clip(size, 1, CONTROLS)
        # The actions of a stratum deal its cases out in turn, so that as many as can be are used.
        dealt = pd.Series(own).groupby(own).cumcount().to_numpy() * CONTROLS
        action = np.repeat(np.arange(len(named)), count)
        turn = first[action] + ranges(dealt, dealt + count) % np.maximum(size[action], 1)
        controls = at_risk.reindex(np.append(free, -1)[np.where(size[action] > 0, turn, -1)]).reset_index(drop=True)
        rows = at_risk.take(named["place"].to_numpy()[action]).reset_index(drop=True)
        rows = rows.assign(action_id=named["id"].array[action], taken_at=_taken_at(named, next_clock).array[action])
        parts.append(
            rows.assign(
                chance=rows["last_chance"], control_id=controls["case_id"], control_chance=controls["last_chance"]
            )
        )
    return joined(parts, MATCHES)


def _taken_at(actions: pd.DataFrame, next_clock: pd.Timestamp) -> pd.Series:
    """Return when each action was taken by the project's clock, which is real time unless the log is replayed."""
    recorded, clock = actions["created_at"], actions["clock"]
    is_live = (recorded <= next_clock) | (recorded - clock <= LIVE_WITHIN)
    taken = actions["taken_at"].fillna(recorded.where(is_live, clock))
    return taken.where(taken > clock, clock)
