"""A service desk that works Monday to Friday, 09:00 to 17:00 UTC, and knows what its SLA clock counts."""

from functools import cache

import numpy as np
import pandas as pd

from pipeline.kpis import Sla
from tests.handmade import MONDAY

HOURS_ALLOWED = {"High": 16, "Low": 32}
SLA = Sla(
    stops_at="Resolved",
    pauses_during="Awaiting user",
    working_hours="Mon-Fri 09:00-17:00",
    target=("4d", "Priority=High:16h"),
)
CLOSES_AFTER = pd.Timedelta(days=5)


def working_hour(hours):
    """Return the instant at which so many hours have been worked since the first Monday."""
    days, hour = divmod(hours, 8)
    return (MONDAY + pd.Timedelta(days=days // 5 * 7 + days % 5, hours=9 + hour)).round("s")


@cache
def tickets(count, weeks=30, seed=0):
    """Return the rows, and for each ticket the working `hours` that count, when it was `resolved`, and if it `missed`.

    Hardware is twice the work. Access waits for the user far more often, which makes it slow but no more often late.
    """
    rng, rows, facts = np.random.default_rng(seed), [], {}
    for number, hour in enumerate(np.sort(rng.uniform(0, 40 * weeks, count))):
        ticket, counted = f"T{number:05}", 0
        priority, category = rng.choice(list(HOURS_ALLOWED)), rng.choice(["Hardware", "Software", "Access"])
        steps = ["New", "Active"]
        while rng.random() < (0.6 if category == "Access" else 0.15):
            steps += ["Awaiting user", "Active"]
        steps += ["Resolved", "Active"] * (rng.random() < 0.1)
        work = (20 if category == "Hardware" else 9) * rng.lognormal(0, 0.6) / steps.count("Active")
        for step in [*steps, "Resolved"]:
            rows.append((ticket, step, resolved := working_hour(hour), priority, category))
            usual = {"New": 3, "Active": work, "Awaiting user": 24, "Resolved": 6}[step]
            hour += (spent := usual * rng.lognormal(0, 0.6))
            counted += spent * (step in ("New", "Active"))
        rows.append((ticket, "Closed", resolved + CLOSES_AFTER, priority, category))
        facts[ticket] = (counted, resolved, counted > HOURS_ALLOWED[priority], priority, category)
    columns = ["hours", "resolved", "missed", "Priority", "Category"]
    return (
        pd.DataFrame(rows, columns=["Case", "Activity", "Timestamp", "Priority", "Category"]),
        pd.DataFrame.from_dict(facts, orient="index", columns=columns),
    )
