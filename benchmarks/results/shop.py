"""A simulated shop whose orders may be cancelled, and in which it is known what each would have done without a call.

It sets both traps for a plain comparison. Risky orders get the calls, and orders that will be cancelled stay open
longer, which gives them more days on which to be called.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

START = pd.Timestamp("2025-01-06 06:00", tz="UTC")
CANCELLED, DELIVERED, REFUNDED = "Cancel order", "Deliver order", "Refund fee"
RISK_AFTER_CALL = 0.6
"""A call multiplies the chance of cancelling by this. Refunds go with the same risk, and no call changes them."""


def draw_orders(count: int, days: tuple[float, float], random: np.random.Generator) -> pd.DataFrame:
    """Return orders that arrive between two days after `START`, with all their times in such days."""
    score, complains = random.normal(size=count).round(1), random.random(count) < 0.3
    opened = np.sort(random.uniform(*days, count))
    checked = opened + random.uniform(0.5, 3, count)
    packed = checked + random.uniform(1, 5, count)
    risk, luck = expit(score + 1.5 * complains - 1.2), random.random(count)
    orders = {
        "score": score,
        "opened": opened,
        "checked": checked,
        "complained": np.where(complains, random.uniform(checked, packed), np.nan),
        "packed": packed,
        "ended": packed + random.gamma(2, np.where(luck < risk, 2.0, 1.0)),
        "cancels": luck < risk,
        "cancels_if_called": luck < risk * RISK_AFTER_CALL,
        "refunded": random.random(count) < risk,
    }
    return pd.DataFrame(orders, index=pd.Index([f"O{number:05}" for number in range(count)], dtype="str"))


def export(orders: pd.DataFrame, called: set[str], since: float, until: float) -> pd.DataFrame:
    """Return the events between two days."""
    cancels = orders["cancels_if_called"].where(orders.index.isin(called), orders["cancels"])
    steps = {
        "Place order": orders["opened"],
        "Check order": orders["checked"],
        "Receive complaint": orders["complained"],
        "Pack order": orders["packed"],
        REFUNDED: orders["ended"][orders["refunded"]] - 0.001,
        CANCELLED: orders["ended"][cancels],
        DELIVERED: orders["ended"][~cancels],
    }
    events = pd.concat(steps, names=["Activity", "Case"]).rename("day").reset_index()
    events = events[events["day"].between(since, until, "right")].sort_values("day")
    return events.assign(Time=at(events.pop("day")), Score=orders["score"][events["Case"]].to_numpy())


def at(days: pd.Series) -> pd.Series:
    return (START + pd.to_timedelta(days, "D")).dt.floor("s").dt.as_unit("us")
