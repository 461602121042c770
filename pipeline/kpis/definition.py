"""From a request to a KPI that has been checked against the log."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from pipeline.core.arrays import NEVER, Array, most_frequent
from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog, require_known_activities
from pipeline.core.moments import Moments
from pipeline.core.units import Unit
from pipeline.kpis.amounts import Amount, FinalNumber, TotalCost, is_running_total, never_falls
from pipeline.kpis.base import YesNo, activity_names, at_end, at_start, require_column
from pipeline.kpis.outcomes import END, NONE, OTHER, FinalCategory, Follows, NextActivity, Occurs, Outcome
from pipeline.kpis.request import KpiOptions, KpiRequest
from pipeline.kpis.sla.clock import SlaClock
from pipeline.kpis.targets import Deadline, define_deadline, require_values, targets_in
from pipeline.kpis.times import Late, Timed, TimeLeft
from pipeline.kpis.usual import default_warning_level, met_by_nine_in_ten, usual_rate

AnyKpi = Annotated[
    TimeLeft | Late | TotalCost | FinalNumber | Occurs | Follows | Outcome | FinalCategory | NextActivity,
    Field(discriminator="kind"),
]

MIN_FINISHED = 5
MAX_CLASSES = 30
SAMPLE_CASES = 50_000


def define_kpis(choices: Mapping[str, KpiOptions], history: EventLog) -> dict[str, AnyKpi]:
    """Return the KPIs that the texts name, checked against the log as it stands at the clock."""
    kpis = {text: _define(text, history, options) for text, options in choices.items()}
    # KPIs may share their options, each taking the targets in its own unit; one that none takes is a mistake.
    for options in choices.values():
        sharing = [kpis[text] for text, same in choices.items() if same == options]
        for times, taker in ((True, Timed), (False, Amount)):
            given = targets_in(options.target, history, times=times) or (times and options.due)
            if given and not any(isinstance(kpi, taker) for kpi in sharing):
                raise InputError(
                    f"The target or due date fits none of the KPIs ({', '.join(kpi.spec for kpi in sharing)}). A time "
                    "KPI takes a due date or a length such as 10d, and a cost or number takes an amount such as 250."
                )
        if isinstance(options.warning_level, float) and not any(isinstance(kpi, YesNo) for kpi in sharing):
            raise InputError(
                f"A warning level fits none of the KPIs ({', '.join(kpi.spec for kpi in sharing)}). It is for those "
                "that ask yes or no: late, occurs and follows."
            )
    return kpis


def define_kpi(text: str, history: EventLog, options: KpiOptions | None = None) -> AnyKpi:
    return define_kpis({text: options or KpiOptions()}, history)[text]


def _define(text: str, history: EventLog, options: KpiOptions) -> AnyKpi:
    def values_of(column: str) -> list[str]:
        is_activity = column == history.schema.activity
        return activity_names(history) if is_activity else [*history.attributes.get(column, pd.Series()).unique()]

    request = KpiRequest.of(text, options, activity_names(history), values_of)
    if (finished := int(history.finished.sum())) < MIN_FINISHED:
        few = ("No case is", "Only 1 case is")[finished] if finished < 2 else f"Only {finished} cases are"
        raise InputError(
            f"{few} finished at the clock, and learning needs at least {MIN_FINISHED} finished cases.",
            "Say how cases end, with {end_activities}, {closing_activities}, {closed_after} or {all_finished}, or "
            "choose a later {as_of}.",
        )
    require_known_activities([*request.activities, *request.followed_by], activity_names(history))
    kpi = _build(request, history)
    kpi = kpi.model_copy(update={"spec": text, "higher_is_better": request.is_good_news})
    kpi = kpi.model_copy(update={"average": _checked_average(kpi, history)})
    if isinstance(kpi, Amount) and request.default_target != "average":
        return kpi.model_copy(update={"nine_in_ten": met_by_nine_in_ten(kpi, history)})
    if isinstance(kpi, YesNo):
        rate = usual_rate(kpi, history)
        given = request.warning_level or "usual"
        level = default_warning_level(kpi, rate) if given == "usual" else None if given == "best-f1" else given
        return kpi.model_copy(update={"usual_rate": rate, "warning_level": level})
    return kpi


def _checked_average(kpi: AnyKpi, history: EventLog) -> float:
    starts = at_start(history)[_have_ended(kpi, history)]
    truth = kpi.truth(starts)
    values = truth[~np.isnan(truth)]
    if len(values) < MIN_FINISHED:
        raise InputError(
            f"Only {len(values)} finished cases have a value for {kpi.spec}, and learning needs at least "
            f"{MIN_FINISHED}.",
            "Choose another KPI, or a later {as_of}.",
        )
    # An open case may already be late, or have done what no finished one did.
    if pd.Series(kpi.truth(at_start(history))).nunique() == 1 and not _varies_within_cases(kpi, history):
        always = kpi.classes[int(values[0])] if kpi.classes else kpi.write(values[0])
        always = always if not isinstance(kpi, YesNo) else ("yes" if values[0] else "no")
        raise InputError(
            f"The KPI {kpi.spec} never varies: it is {always} in every finished case, so there is nothing to learn.",
            "Choose another deadline with {target}."
            if isinstance(kpi, Late)
            else "Choose another KPI, or a log in which cases differ.",
        )
    return 0.0 if kpi.classes else float(values.mean())


def _have_ended(kpi: AnyKpi, log: EventLog) -> Array:
    return kpi.stops(log) < NEVER if isinstance(kpi, Timed) and kpi.deadline.clock.stops_at else log.finished


def _varies_within_cases(kpi: AnyKpi, history: EventLog) -> bool:
    if not isinstance(kpi, Occurs | NextActivity):
        return False
    moments = Moments.prefixes(history.select(np.flatnonzero(history.finished)[:SAMPLE_CASES]))
    return bool(pd.Series(kpi.truth(moments[moments.clock < moments.log.case_ends[moments.case]])).nunique() > 1)


def _build(request: KpiRequest, log: EventLog) -> AnyKpi:
    names = request.activities or request.values
    any_of = " or ".join(names)
    chance: dict[str, Any] = {"spec": "", "unit": Unit.PROBABILITY}
    match request.kind:
        case "remaining-time" | "time-until":
            to_stop = f" to {' or '.join(request.clock.stops_at)}" * bool(request.clock.stops_at)
            title = f"Time until {any_of}" if names else f"Remaining time{to_stop}"
            return TimeLeft(spec="", title=title, unit=Unit.DAYS, milestones=names, deadline=deadline_of(request, log))
        case "late":
            return Late(**chance, title="Chance of being late", deadline=deadline_of(request, log))
        case "total-cost":
            return _total_cost(request, log)
        case "final":
            return _final(request, log)
        case "occurs-value" if request.column != log.schema.activity:
            require_values(log, request.column, names)
            return Occurs(**chance, title=f"Chance of {request.column} = {any_of}", column=request.column, values=names)
        case "occurs" | "occurs-value":
            require_known_activities(names, activity_names(log))
            return Occurs(**chance, title=f"Chance of {any_of}", values=names)
        case "follows":
            title = f"Chance that {' or '.join(request.followed_by)} follows {any_of}"
            return Follows(**chance, title=title, triggers=names, responses=request.followed_by)
        case "outcome":
            return Outcome(**chance, title="Outcome", classes=(*dict.fromkeys(names), NONE))
    later = log.events["activity"][log.has_predecessor]
    return NextActivity(**chance, title="Next activity", classes=(*_most_common(later), END, OTHER))


def deadline_of(request: KpiRequest, log: EventLog) -> Deadline:
    clock = SlaClock.of(request.clock, log)
    deadline = define_deadline(log, request.due, request.target, clock.without_stop if request.activities else clock)
    # A case that is late has passed its deadline, whichever news that is.
    timer = TimeLeft(
        spec="",
        title="",
        unit=Unit.DAYS,
        milestones=request.activities,
        deadline=deadline,
        higher_is_better=request.is_good_news and request.kind != "late",
    )
    starts = at_start(log)[_have_ended(timer, log)]
    average = float(np.nan_to_num(pd.Series(timer.counted(starts)[timer.applies(starts)]).mean()))
    nine_in_ten = None if request.default_target == "average" else met_by_nine_in_ten(timer, log)
    return deadline.model_copy(update={"average_days": average, "nine_in_ten_days": nine_in_ten})


def _total_cost(request: KpiRequest, log: EventLog) -> AnyKpi:
    name, targets = request.column, targets_in(request.target, log, times=False)
    cost = TotalCost(spec="", title="Total cost", unit=Unit.MONEY, currency=request.currency, targets=targets)
    if not name:
        if request.rates is None:
            raise InputError("The cost has no source.", "Name its column, as total-cost:COLUMN, or give {rates}.")
        request.rates.check(log)
        return cost.model_copy(update={"rates": request.rates, "only_grows": not request.rates.has_credits})
    column = log.attributes[require_column(log, name)]
    if column.dtype != np.float64:
        raise InputError(f"The column {name!r} does not hold numbers. Name the column with each event's cost.")
    if name in log.schema.case_attributes and request.running_total is not False:
        # One figure for the whole case is its final cost: none of it counts as known while the case runs.
        return FinalNumber(**cost.model_dump(include={"spec", "title", "unit", "currency", "targets"}), column=name)
    running = is_running_total(log, name) if request.running_total is None else request.running_total
    grows = never_falls(log, name) if running else not (column < 0).any()
    return cost.model_copy(update={"source": name, "running_total": running, "only_grows": grows})


def _final(request: KpiRequest, log: EventLog) -> AnyKpi:
    name = request.column
    values = at_end(log)[log.finished].value(require_column(log, name))
    title = f"Final {name}"
    if values.dtype == np.float64:
        targets = targets_in(request.target, log, times=False)
        return FinalNumber(spec="", title=title, unit=Unit.NUMBER, column=name, targets=targets)
    if values.dtype.kind == "M":
        raise InputError(f"The column {name!r} holds dates. Use remaining-time or time-until:ACTIVITY for times.")
    classes = (*_most_common(values), OTHER)
    return FinalCategory(spec="", title=title, unit=Unit.PROBABILITY, column=name, classes=classes)


def _most_common(values: pd.Series) -> list[str]:
    return [name for name in most_frequent(values) if name not in (END, OTHER)][:MAX_CLASSES]
