"""How the day's list is put into words."""

import pandas as pd

from dashboard.ui.kpi_words import words
from dashboard.ui.wording import MISSING, count_of, write_date, write_days, write_share
from pipeline.analysis.day_list import DayList
from pipeline.analysis.triage import FAR_OVER, HOPELESS, LISTED, WEEK_DAYS, has_due, least_chance
from pipeline.core.days import local_midnight
from pipeline.core.units import Unit, write_value
from pipeline.kpis import Kpi, Quantity, Timed, YesNo

PER = {"all": "in all", "team": "for each team", "owner": "for each owner"}
HOW_IT_WORKS = (
    "A case that is handled keeps its place until tomorrow, so the list gets shorter as you work. "
    "A snoozed one gives its place to the next in line."
)


def day_sentences(day: DayList, counts: pd.DataFrame, kpi: Kpi) -> list[str]:
    """Return what there is to do, and then how it was chosen. `counts` are the list's."""
    if kpi.classes:
        return ["None of this KPI's outcomes is better or worse, so it has no list. Choose another KPI."]
    listed, sizes = counts.reindex(LISTED).sum(), counts["cases"]
    size, done, waiting = int(listed["cases"]), sizes.get("done", 0), sizes.get("next", 0)
    if size:
        answer = f"{count_of(size)} to work on today{_due_today(int(listed['due_today']), size)}"
        if listed["amount"] and day.columns.amount:
            answer += f", with {write_amount(listed['amount'])} at stake ({day.names.column(day.columns.amount)})"
    elif done:
        answer = f"Today's list is done: {count_of(done)} handled"
    elif waiting:
        answer = "None of these cases is on today's list"
    else:
        apart = {"handled": "handled", "snoozed": "snoozed", "held": "held out"}
        others = " or ".join(text for section, text in apart.items() if section in sizes)
        answer = f"No open case is at risk and can still be saved{f', unless it is {others}' * bool(others)}"
    misses, pressing = round(listed["misses"]), _due_today(counts["due_today"].get("next", 0), waiting)
    late, marked = sizes.get("late", 0), sum(sizes.get(section, 0) for section in ("handled", "snoozed"))
    return [
        f"{answer}.",
        *[f"{done:,} more {'is' if done == 1 else 'are'} handled."] * bool(size and done),
        *[f"Going by past cases, about {misses:,} of the {size:,} would {_go_wrong(kpi)}."] * bool(size > 1 and misses),
        *[f"{count_of(waiting, 'other case')} {'is' if waiting == 1 else 'are'} next in line{pressing}."]
        * bool(waiting),
        *[words(kpi).already(f"another {late:,}" if size or waiting else count_of(late), late == 1)] * bool(late),
        *[f"These figures leave out {count_of(marked, 'handled or snoozed case')}."] * bool(marked and (size or late)),
    ]


def tab_names(kpi: Kpi, also: str = "") -> dict[str, str]:
    """Return the tabs that make sense for a KPI, and one that an address asks for."""
    late = "Already late" if has_due(kpi) else words(kpi).statuses()["over"]
    names = {"list": "To do", "today": "Due today", "week": "Due this week", "later": "Later", "next": "Next in line"}
    names |= {"unlikely": "Unlikely to be saved", "late": late, "handled": "Handled", "snoozed": "Snoozed"}
    names |= {"open": "All open", "all": "All"}
    hidden = {"all", *["today", "week", "later"] * (not has_due(kpi)), *["unlikely", "late"] * bool(kpi.classes)}
    return {tab: name for tab, name in names.items() if tab == also or tab not in hidden}


def tab_meanings(day: DayList) -> dict[str, str]:
    kpi, info = day.kpi, day.cases.forecast_set.info
    today, last = (write_date(local_midnight(info.clock, info.timezone, n), info.timezone) for n in (0, WEEK_DAYS - 1))
    factors = ["their chance", *["how soon they are due"] * has_due(kpi), *["their amount"] * bool(day.columns.amount)]
    order = "what acting gains, then " * day.has_advice + " and ".join(", ".join(factors).rsplit(", ", 1))
    least = f"at least a {write_share(least_chance(kpi))} chance to {_go_wrong(kpi)}"
    far = f", or are expected at over {FAR_OVER} times their target" * (isinstance(kpi, Quantity) and kpi.only_grows)
    return {
        "list": f"Cases that are flagged or have {least}, and can still be saved, ranked by {order}.",
        "today": f"The cases to do that are due on {today}, the day of the project's clock.",
        "week": f"The cases to do that are due after today, up to {last}.",
        "later": f"The cases to do that are due after {last}, or whose clock is paused.",
        "next": f"More cases that are flagged or have {least}, beyond what can be handled today.",
        "unlikely": f"Cases that are at least {write_share(HOPELESS)} likely to {_go_wrong(kpi)}{far}.",
        "late": "Cases whose deadline has passed." if has_due(kpi) else "Cases that have gone wrong already.",
        "handled": "Running cases that an editor has ticked and marked as handled. They stay here until reopened.",
        "snoozed": "Cases that come back when their snooze ends.",
        "open": "All running cases that are neither handled nor snoozed, whether at risk or not.",
        "all": "All running cases, also the handled and the snoozed.",
        "changes": "What has changed since the day before.",
    }


def chance_meaning(kpi: Kpi) -> str:
    if isinstance(kpi, YesNo) and not has_due(kpi):
        return f"The chance of the worse answer: {'no' if kpi.higher_is_better else 'yes'}. The KPI is: {kpi.title}."
    target = kpi.deadline.text if isinstance(kpi, Timed) else kpi.target_text
    return f"The chance that the case misses its target: {target}."


def write_chance(case: pd.Series, over: str = MISSING) -> str:
    """Only what has happened is certain."""
    return over if case["status"] == "over" else write_share(min(max(case["chance_over"], 0.001), 0.999))


def write_due_in(case: pd.Series) -> str:
    days = case["days_left"]
    return "Paused" if case["is_paused"] else f"{write_days(-days)} ago" if days < 0 else write_days(days)


def write_amount(amount: float) -> str:
    """A column has no currency of its own."""
    return write_value(amount, Unit.MONEY)


def _due_today(soon: int, size: int) -> str:
    some = "" if size == 1 else f"{'all' if soon == size else f'{soon:,}'} of them "
    return f", {some}due by midnight" * bool(soon)


def _go_wrong(kpi: Kpi) -> str:
    return "miss the deadline" if has_due(kpi) else "go wrong" if isinstance(kpi, YesNo) else f"end {words(kpi).missed}"
