"""A project's one SLA, which its time KPIs share."""

from collections.abc import Mapping
from typing import Self, TypeVar

from pydantic import model_validator

from pipeline.core.errors import InputError
from pipeline.kpis.request import TIMED, KpiOptions, KpiRequest, Targets
from pipeline.kpis.sla.clock import ClockOptions

Options = TypeVar("Options", bound=KpiOptions)


class Sla(Targets, ClockOptions, frozen=True, extra="forbid"):
    """When the clock runs, and how long it may. A KPI with a deadline of its own takes only the clock."""

    @model_validator(mode="after")
    def _allows_times(self) -> Self:
        for target in self.target:
            if not target.is_time:
                raise InputError(f"The SLA's target {target.amount:g} has no unit. Write it like 10d.", option="target")
        return self

    @property
    def clock(self) -> ClockOptions:
        return ClockOptions(**{name: getattr(self, name) for name in ClockOptions.model_fields})

    def applied_to(self, kpis: Mapping[str, Options]) -> dict[str, Options]:
        """Return the KPIs' options with this SLA in those that it is for."""
        timed = [text for text, options in kpis.items() if is_timed(text, options)]
        if not timed and (self.has_deadline or not self.clock.is_plain):
            raise InputError(
                f"The SLA fits none of the KPIs ({', '.join(kpis)}). It is for remaining-time, late and time-until."
            )
        return {text: self._within(options) if text in timed else options for text, options in kpis.items()}

    def _within(self, options: Options) -> Options:
        if options.has_deadline:
            return options.model_copy(update={"clock": self.clock})
        deadline = {"due": self.due, "target": options.target + self.target}
        rule = options.default_target or self.default_target
        return options.model_copy(update=deadline | {"clock": self.clock, "default_target": rule})


def is_timed(text: str, options: KpiOptions) -> bool:
    return (options.kind if isinstance(options, KpiRequest) else text.partition(":")[0]) in TIMED
