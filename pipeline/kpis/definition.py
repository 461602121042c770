"""From what a user typed after --kpi to a KPI."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from pipeline.core.arrays import most_frequent
from pipeline.core.errors import InputError, suggest
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.kpis.amounts import Amount, FinalNumber, TotalCost, is_running_total, never_falls
from pipeline.kpis.base import activity_names, at_end, at_start, require_activities, require_column, split_names
from pipeline.kpis.outcomes import END, NONE, OTHER, FinalCategory, Follows, NextActivity, Occurs, Outcome
from pipeline.kpis.rates import Rates
from pipeline.kpis.targets import Deadline, define_deadline, parse_targets, require_values
from pipeline.kpis.times import Late, Timed, TimeLeft

AnyKpi = Annotated[
    TimeLeft | Late | TotalCost | FinalNumber | Occurs | Follows | Outcome | FinalCategory | NextActivity,
    Field(discriminator="kind"),
]

MIN_FINISHED = 5
MAX_CLASSES = 30
SAMPLE_CASES = 50_000


class KpiOptions(BaseModel, frozen=True):
    due: str | None = None
    target: tuple[str, ...] = ()
    """Each like 10d, 10bd or Priority=High:2d for time KPIs, or like 250 for amounts."""
    rates: Rates | None = None
    currency: str = ""
    higher_is_better: bool = False
    running_total: bool | None = None
    """Whether the cost column is a running total; None works it out."""


def define_kpis(choices: Mapping[str, KpiOptions], history: EventLog) -> dict[str, AnyKpi]:
    """Return the KPIs that the texts name, checked against the log as it stands at the clock."""
    kpis = {text: _define(text, history, options) for text, options in choices.items()}
    # KPIs may share their options, each taking the targets in its own unit; one that none takes is a mistake.
    for options in choices.values():
        sharing = [kpis[text] for text, same in choices.items() if same == options]
        for times, taker in ((True, Timed), (False, Amount)):
            given = parse_targets(options.target, history, times=times) or (times and options.due)
            if given and not any(isinstance(kpi, taker) for kpi in sharing):
                raise InputError(
                    f"The target or due date fits none of the KPIs ({', '.join(kpi.spec for kpi in sharing)}). A time "
                    "KPI takes a due date or a length such as 10d, and a cost or number takes an amount such as 250."
                )
    return kpis


def define_kpi(text: str, history: EventLog, options: KpiOptions | None = None) -> AnyKpi:
    return define_kpis({text: options or KpiOptions()}, history)[text]


def _define(text: str, history: EventLog, options: KpiOptions) -> AnyKpi:
    name, _, argument = text.partition(":")
    if name not in BUILDERS:
        raise InputError(f"There is no KPI {name!r}. {suggest(name, BUILDERS)}")
    build, form = BUILDERS[name]
    if not argument and form and name != "total-cost":
        raise InputError(f"The KPI {name!r} needs more: write it as {name}:{form}.")
    if argument and not form:
        raise InputError(f"The KPI {name!r} takes nothing after it: leave out ':{argument}'.")
    if (finished := int(history.finished.sum())) < MIN_FINISHED:
        few = ("No case is", "Only 1 case is")[finished] if finished < 2 else f"Only {finished} cases are"
        raise InputError(
            f"{few} finished at the clock, and learning needs at least {MIN_FINISHED} finished cases.",
            "Say how cases end, with {end_activities}, {closing_activities}, {closed_after} or {all_finished}, or "
            "choose a later {as_of}.",
        )
    kpi = build(argument, history, options)
    kpi = kpi.model_copy(update={"spec": text, "higher_is_better": options.higher_is_better})
    return kpi.model_copy(update={"average": _checked_average(kpi, history)})


def _checked_average(kpi: AnyKpi, history: EventLog) -> float:
    starts = at_start(history)[history.finished]
    truth = kpi.truth(starts)
    values = truth[~np.isnan(truth)]
    if len(values) < MIN_FINISHED:
        raise InputError(
            f"Only {len(values)} finished cases have a value for {kpi.spec}, and learning needs at least "
            f"{MIN_FINISHED}.",
            "Choose another KPI, or a later {as_of}.",
        )
    if np.ptp(values) == 0 and not _varies_within_cases(kpi, history):
        always = kpi.classes[int(values[0])] if kpi.classes else kpi.write(values[0])
        always = always if kpi.is_number or kpi.classes else ("yes" if values[0] else "no")
        raise InputError(
            f"The KPI {kpi.spec} never varies: it is {always} in every finished case, so there is nothing to "
            "learn. Choose another KPI, or a log in which cases differ."
        )
    return 0.0 if kpi.classes else float(values.mean())


def _varies_within_cases(kpi: AnyKpi, history: EventLog) -> bool:
    if not isinstance(kpi, Occurs | NextActivity):
        return False
    moments = Moments.prefixes(history.select(np.flatnonzero(history.finished)[:SAMPLE_CASES]))
    return bool(pd.Series(kpi.truth(moments[moments.clock < moments.log.case_ends[moments.case]])).nunique() > 1)


def _deadline(log: EventLog, options: KpiOptions, milestones: tuple[str, ...] = ()) -> Deadline:
    timer = TimeLeft(spec="", title="", unit=Unit.DAYS, milestones=milestones, deadline=Deadline(average_days=0))
    starts = at_start(log)[log.finished]
    days = pd.Series(timer.truth(starts)[timer.applies(starts)]).mean()
    return define_deadline(log, options.due, options.target, float(np.nan_to_num(days)))


def _remaining_time(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    return TimeLeft(spec="", title="Remaining time", unit=Unit.DAYS, deadline=_deadline(log, options))


def _time_until(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    names = require_activities(log, argument)
    title = f"Time until {' or '.join(names)}"
    return TimeLeft(spec="", title=title, unit=Unit.DAYS, milestones=names, deadline=_deadline(log, options, names))


def _late(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    return Late(spec="", title="Chance of being late", unit=Unit.PROBABILITY, deadline=_deadline(log, options))


def _total_cost(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    targets = parse_targets(options.target, log, times=False)
    cost = TotalCost(spec="", title="Total cost", unit=Unit.MONEY, currency=options.currency, targets=targets)
    if not argument:
        if options.rates is None:
            raise InputError("The cost has no source.", "Name its column, as total-cost:COLUMN, or give {rates}.")
        options.rates.check(log)
        return cost.model_copy(update={"rates": options.rates, "only_grows": not options.rates.has_credits})
    column = log.attributes[require_column(log, argument)]
    if column.dtype != np.float64:
        raise InputError(f"The column {argument!r} does not hold numbers. Name the column with each event's cost.")
    if argument in log.schema.case_attributes and options.running_total is not False:
        # One figure for the whole case is its final cost: none of it counts as known while the case runs.
        return FinalNumber(**cost.model_dump(include={"spec", "title", "unit", "currency", "targets"}), column=argument)
    running = is_running_total(log, argument) if options.running_total is None else options.running_total
    grows = never_falls(log, argument) if running else not (column < 0).any()
    return cost.model_copy(update={"source": argument, "running_total": running, "only_grows": grows})


def _occurs(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    column, equals, value = argument.partition("=")
    if column == log.schema.activity and equals:
        argument, equals = value, ""
    if equals and not _names_activities(argument, log):
        values = require_values(log, column, value)
        title = f"Chance of {column} = {' or '.join(values)}"
        return Occurs(spec="", title=title, unit=Unit.PROBABILITY, column=column, values=values)
    values = require_activities(log, argument)
    return Occurs(spec="", title=f"Chance of {' or '.join(values)}", unit=Unit.PROBABILITY, values=values)


def _final(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    values = at_end(log)[log.finished].value(require_column(log, argument))
    title = f"Final {argument}"
    if values.dtype == np.float64:
        targets = parse_targets(options.target, log, times=False)
        return FinalNumber(spec="", title=title, unit=Unit.NUMBER, column=argument, targets=targets)
    if values.dtype.kind == "M":
        raise InputError(f"The column {argument!r} holds dates. Use remaining-time or time-until:ACTIVITY for times.")
    classes = (*_most_common(values), OTHER)
    return FinalCategory(spec="", title=title, unit=Unit.PROBABILITY, column=argument, classes=classes)


def _follows(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    cuts = [(argument[: arrow.start()], argument[arrow.end() :]) for arrow in re.finditer("->", argument)]
    if not cuts:
        raise InputError(f"Cannot read follows:{argument}. Write it as follows:A->B, with two activities.")
    first, second = next((cut for cut in cuts if all(_names_activities(side, log) for side in cut)), cuts[0])
    triggers, responses = require_activities(log, first.strip()), require_activities(log, second.strip())
    title = f"Chance that {' or '.join(responses)} follows {' or '.join(triggers)}"
    return Follows(spec="", title=title, unit=Unit.PROBABILITY, triggers=triggers, responses=responses)


def _outcome(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    names = dict.fromkeys(require_activities(log, argument, separator=","))
    return Outcome(spec="", title="Outcome", unit=Unit.PROBABILITY, classes=(*names, NONE))


def _next_activity(argument: str, log: EventLog, options: KpiOptions) -> AnyKpi:
    later = log.events["activity"][log.has_predecessor]
    return NextActivity(
        spec="", title="Next activity", unit=Unit.PROBABILITY, classes=(*_most_common(later), END, OTHER)
    )


def _names_activities(text: str, log: EventLog) -> bool:
    known = activity_names(log)
    return set(split_names(text, known)) <= set(known)


def _most_common(values: pd.Series) -> list[str]:
    return [name for name in most_frequent(values) if name not in (END, OTHER)][:MAX_CLASSES]


BUILDERS: dict[str, tuple[Callable[[str, EventLog, KpiOptions], AnyKpi], str]] = {
    "remaining-time": (_remaining_time, ""),
    "time-until": (_time_until, "ACTIVITY"),
    "total-cost": (_total_cost, "COLUMN"),
    "occurs": (_occurs, "ACTIVITY"),
    "late": (_late, ""),
    "final": (_final, "COLUMN"),
    "follows": (_follows, "A->B"),
    "outcome": (_outcome, "A,B,C"),
    "next-activity": (_next_activity, ""),
}
