"""What a project keeps when it is given another log: its KPIs, its SLA, and what it leaves out."""

from collections.abc import Mapping

from pipeline.kpis import KpiOptions, KpiRequest, Sla
from pipeline.kpis.agreement import is_timed
from pipeline.logs.options import ReadOptions
from pipeline.services.train import TrainingSettings

EXCLUSIONS = ("exclude_cases", "exclude_where", "started_from", "started_until")
NO_SLA = Sla()


def kept_kpis(
    earlier: TrainingSettings, given: Mapping[str, KpiOptions], sla: Sla = NO_SLA
) -> dict[str, KpiRequest | KpiOptions]:
    """Return the KPIs that are given, each with the options that it had unless they are given too.

    A deadline in the given SLA takes the place of those that the KPIs had of their own.
    """
    kpis = {}
    for text, options in given.items():
        changes = {name: value for name, value in options if value != getattr(KpiOptions(), name)}
        if options.due or options.target or (sla.has_deadline and is_timed(text, options)):  # Each is a whole deadline.
            changes |= {"due": options.due, "target": options.target}
        kpis[text] = earlier.kpis[text].model_copy(update=changes) if text in earlier.kpis else options
    return kpis


def kept_sla(earlier: TrainingSettings, given: Sla, kpis: Mapping[str, KpiOptions]) -> Sla:
    """Return the earlier SLA with the parts that are given, if any of these KPIs has a use for it."""
    if not any(is_timed(text, options) for text, options in kpis.items()):
        return given
    changed = set(given.model_fields_set)
    changed |= {"due", "target"} if changed & {"due", "target"} else set()
    changed |= {"reopens_at"} if "stops_at" in changed and given.stops_at != earlier.sla.stops_at else set()
    return earlier.sla.model_copy(update={name: getattr(given, name) for name in changed})


def kept_reading(earlier: TrainingSettings, given: ReadOptions) -> ReadOptions:
    """Return the options with the earlier exclusions. The new file need not have the columns that were left out."""
    before = earlier.intake.reading
    kept = {name: getattr(given, name) or getattr(before, name) for name in EXCLUSIONS}
    ignore = tuple(dict.fromkeys([*before.ignore, *given.ignore]))
    return given.model_copy(update=kept | {"ignore": ignore, "may_lack": before.ignore})
