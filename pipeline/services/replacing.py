"""What a project keeps when it is given another log: its KPIs with their targets, and what it leaves out."""

from collections.abc import Mapping

from pipeline.kpis import KpiOptions, KpiRequest
from pipeline.logs.options import ReadOptions
from pipeline.services.train import TrainingSettings

EXCLUSIONS = ("exclude_cases", "exclude_where", "started_from", "started_until")


def kept_kpis(earlier: TrainingSettings, given: Mapping[str, KpiOptions]) -> dict[str, KpiRequest | KpiOptions]:
    """Return the KPIs that are given, each with the options that it had unless they are given too."""
    kpis = {}
    for text, options in given.items():
        changes = {name: value for name, value in options if value != getattr(KpiOptions(), name)}
        if options.due or options.target:  # Either is a whole deadline.
            changes |= {"due": options.due, "target": options.target}
        kpis[text] = earlier.kpis[text].model_copy(update=changes) if text in earlier.kpis else options
    return kpis


def kept_reading(earlier: TrainingSettings, given: ReadOptions) -> ReadOptions:
    """Return the options with the earlier exclusions. The new file need not have the columns that were left out."""
    before = earlier.intake.reading
    kept = {name: getattr(given, name) or getattr(before, name) for name in EXCLUSIONS}
    ignore = tuple(dict.fromkeys([*before.ignore, *given.ignore]))
    return given.model_copy(update=kept | {"ignore": ignore, "may_lack": before.ignore})
