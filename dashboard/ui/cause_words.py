"""Causes in sentences."""

import pandas as pd

from dashboard.ui.averages import mean_days, write_difference, write_mean
from dashboard.ui.wording import count_of, write_date, write_share
from pipeline.analysis.causes import Causes
from pipeline.causes.breakdown import by_step, variants
from pipeline.causes.cohort import Cohort
from pipeline.causes.search import Cause
from pipeline.core.units import Unit
from pipeline.kpis.amounts import TotalCost
from pipeline.kpis.times import TimeLeft

FINDINGS = 3
PERIOD_NAMES = {"D": "day", "W": "week", "M": "month", "Q": "quarter", "Y": "year"}


def measure_name(causes: Causes) -> str:
    """Return "Duration": a whole case has no time remaining."""
    kpi = causes.cohort.kpi
    if causes.outcome:
        return f"Chance of {kpi.name_class(causes.outcome, causes.names)}"
    return "Duration" if isinstance(kpi, TimeLeft) and not kpi.milestones else causes.names.within(kpi.title)


def measure_in_words(causes: Causes) -> str:
    name = measure_name(causes)
    return name[0].lower() + name[1:]


def average_sentence(causes: Causes) -> str:
    kpi = causes.cohort.kpi
    average = write_mean(kpi, causes.values.mean())
    if isinstance(kpi, TimeLeft):
        clock = kpi.deadline.clock
        steps, counts_all = kpi.milestones or clock.stops_at, clock.without_stop.is_plain
        to_reach = f" to reach {' or '.join(causes.names.route(steps))}" * bool(steps)
        uncounted = "" if counts_all else ", including time that the SLA does not count"
        return f"The average case takes {average}{to_reach}{uncounted}."
    if kpi.unit is Unit.MONEY:
        return f"The average case costs {average}."
    return f"The {measure_in_words(causes)} is {average}{' on average' * (kpi.unit is Unit.NUMBER)}."


def saving_sentence(causes: Causes, cause: Cause) -> str:
    direction = "falls" if cause.effect > 0 else "rises"
    size = write_difference(causes.cohort.kpi, abs(cause.saving)).removeprefix("+")
    subject = "chance" if causes.cohort.kpi.unit is Unit.PROBABILITY else "average"
    return f"Without it the {subject} {direction} by {size}"


def cause_sentence(causes: Causes, cause: Cause) -> str:
    kpi, share = causes.cohort.kpi, write_share(cause.cases / len(causes.cohort))
    text = cause.condition.worded(causes.names)
    masked = f", but {write_difference(kpi, cause.effect)} among cases that are otherwise alike" * cause.is_masked
    return (
        f"{text} in {count_of(cause.cases)} ({share}): {write_mean(kpi, cause.mean_with)} against "
        f"{write_mean(kpi, cause.mean_without)} for the others{masked}. {saving_sentence(causes, cause)}."
    )


def largest_step_sentence(causes: Causes) -> str | None:
    """Return where most of the time or money goes. A wait that all cases share is no cause, but matters as much."""
    cohort = causes.cohort
    steps = by_step(cohort).rename(index=causes.names.activity)
    if (total := steps["amount"].sum()) <= 0:
        return None
    if isinstance(cohort.kpi, TotalCost):
        activity, cost = steps.index[0], steps["amount"].iloc[0]
        return f"{write_share(cost / total)} of all cost arises at {activity}: {cohort.kpi.write(cost)} a case."
    parts = steps[["waiting", "working"]].stack()
    (activity, part), days = parts.idxmax(), parts.max()
    place = "in" if part == "working" else "waiting before" if steps["working"].any() else "getting to"
    return f"{write_share(days / total)} of all time is spent {place} {activity}: {mean_days(days)} a case."


def findings(causes: Causes) -> list[str]:
    """Return the three things that a manager should hear first."""
    cohort = causes.cohort
    harmful, helpful = ([cause_sentence(causes, cause) for cause in some] for some in (causes.harmful, causes.helpful))
    step, commonest = largest_step_sentence(causes), variants(cohort, causes.values, 1).iloc[0]
    route = (
        f"{write_share(commonest['cases'] / len(cohort))} of the cases take the commonest route, "
        f"one of {count_of(cohort.variants.max() + 1, 'variant')}."
    )
    ranked = [*harmful[:2], step if cohort.accrues else None, *harmful[2:], *helpful, step, route]
    return list(dict.fromkeys(filter(None, ranked)))[:FINDINGS]


def cohort_sentence(cohort: Cohort) -> str:
    coverage, timezone = cohort.coverage, cohort.log.schema.timezone
    if not coverage.started_by and coverage.eligible < coverage.finished:
        return (
            f"From the {count_of(coverage.eligible)} that finished last. Train again to use all {coverage.finished:,}."
        )
    which = count_of(coverage.eligible, "finished case")
    if coverage.eligible < coverage.finished:
        which += f" that started by {write_date(coverage.started_by, timezone)}"
    sampled = f"a random {len(cohort.whole.cases):,} of " * (len(cohort.whole.cases) < coverage.eligible)
    sentences = [f"From {sampled}the {which}."]
    if coverage.eligible < coverage.finished:
        sentences.append("Of later ones only the quick have ended, so they are left out.")
    if coverage.still_open:
        sentences.append(f"Not counted: {count_of(coverage.still_open)} as old that have not ended.")
    return " ".join(sentences)


def coverage_sentence(cohort: Cohort) -> str:
    lacking = len(cohort.whole.cases) - len(cohort)
    return cohort_sentence(cohort) + f" Not counted: {count_of(lacking)} without a value of this KPI." * bool(lacking)


def period_name(period: pd.Period) -> str:
    return PERIOD_NAMES[period.freqstr[0]]


def write_period(period: pd.Period) -> str:
    start = period.start_time
    day = f"{start.day} {start:%b %Y}"
    names = {
        "day": day,
        "week": f"week of {day}",
        "month": f"{start:%b %Y}",
        "quarter": f"Q{start.quarter} {start.year}",
    }
    return names.get(period_name(period), str(start.year))
