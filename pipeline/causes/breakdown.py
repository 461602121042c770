"""Where a cohort's time or money goes: by step, by rework and by variant."""

import numpy as np
import pandas as pd

from pipeline.causes.cohort import Cohort
from pipeline.core.arrays import Array


def by_step(cohort: Cohort, among: Array | None = None) -> pd.DataFrame:
    """Return for each activity its `cases` and `times`, and `waiting`, `working` and `amount` in the average case.

    The amounts, largest first, add up to the average cost if that is the KPI, and else to the average duration.
    """
    log, codes = cohort.log, cohort.activity_codes
    among = np.ones(len(cohort), dtype=bool) if among is None else among
    counted, activities = among[log.case_of], log.events["activity"].cat.categories

    def total(per_event: Array) -> Array:
        return np.bincount(codes, per_event * counted, len(activities))

    spent = {"waiting": cohort.spending["waiting"], "working": cohort.spending["working"], "amount": cohort.amounts}
    steps = pd.DataFrame({name: total(np.asarray(values)) / among.sum() for name, values in spent.items()}, activities)
    steps = steps.assign(times=total(np.ones(len(codes))).astype(int), cases=total(~cohort.repeats).astype(int))
    return steps[steps["times"] > 0].rename_axis("activity").sort_values("amount", ascending=False, kind="stable")


def rework(cohort: Cohort, values: Array) -> pd.DataFrame:
    """Return for each activity that is ever repeated: in how many `cases`, the `repeats`, their `amount` in the average
    case, and the mean KPI of the cases that did it `again` and `once`. The largest amount comes first."""
    log, rows = cohort.log, []
    for activity in log.events["activity"][cohort.repeats].unique():
        done = log.rows_of(activity)
        counts, repeats = cohort.counts(done), done[cohort.repeats[done]]
        means = (pd.Series(values[cases]).mean() for cases in (counts > 1, counts == 1))
        rows.append((activity, (counts > 1).sum(), len(repeats), cohort.amounts[repeats].sum() / len(cohort), *means))
    table = pd.DataFrame(rows, columns=["activity", "cases", "repeats", "amount", "again", "once"])
    return table.sort_values(["amount", "repeats"], ascending=False)


def variants(cohort: Cohort, values: Array, most: int) -> pd.DataFrame:
    """Return the commonest orders of activities: `route`, `cases`, their `mean` KPI, and an `example` case's id."""
    cases = pd.DataFrame({"value": values, "case": np.arange(len(cohort))}).groupby(cohort.variants)
    found = cases.agg(cases=("case", "size"), mean=("value", "mean"), case=("case", "first")).nlargest(most, "cases")
    examples = found.pop("case")
    return found.assign(route=list(map(cohort.route, examples)), example=cohort.log.cases["id"].take(examples).array)
