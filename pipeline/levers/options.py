"""The levers that a user names, checked before any training starts."""

from collections.abc import Collection
from typing import Self

from pydantic import BaseModel, field_validator

from pipeline.core.errors import InputError
from pipeline.core.event_log import EventLog
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import Kpi
from pipeline.levers.costs import check_costs, costs_of
from pipeline.levers.effects import LeverEffect, estimate_effect, misfit
from pipeline.levers.lever import Lever, define_lever
from pipeline.levers.words import OBSTACLES

MAX_LEVERS = 10


class LeverOptions(BaseModel, frozen=True):
    levers: tuple[str, ...] | None = None
    """What the team controls, each like "Call customer", "Call|Email" or "Priority@Triage". Unless given, a project
    keeps those that it has."""
    lever_costs: tuple[str, ...] | None = None
    """Each like "Call customer:15", "Call customer:2h", "Call customer:5%" or "Priority=High:15". It counts against
    the KPIs in its unit. Unless given, an action keeps the cost that it has."""

    @field_validator("levers", "lever_costs", mode="before")
    @classmethod
    def _one_or_several(cls, given: object) -> object:
        return [given] if isinstance(given, str) else given

    @property
    def lever_specs(self) -> list[str]:
        return list(dict.fromkeys(spec.strip() for spec in self.levers or () if spec.strip()))

    def keeping(self, earlier: "LeverOptions") -> Self:
        """Return these options with the earlier ones wherever none are given."""
        given = {"levers": self.levers, "lever_costs": self.lever_costs}
        return self.model_copy(update={name: getattr(earlier, name) for name, one in given.items() if one is None})

    def check_levers(self, kpis: Collection[Kpi], history: EventLog, kept: "LeverOptions | None" = None) -> None:
        """Refuse what cannot be used. What is only kept from an earlier training never stops a new one."""
        kept = kept or LeverOptions()
        if len(self.lever_specs) > MAX_LEVERS:
            raise InputError(f"A project has at most {MAX_LEVERS} levers. Name fewer.", option="levers")
        levers = []
        for spec in self.keeping(kept).lever_specs:
            try:
                levers.append(lever := define_lever(spec, history))
                if all(obstacles := [misfit(lever, kpi, history) for kpi in kpis]):
                    why = " ".join(dict.fromkeys(OBSTACLES[one] for one in obstacles if one))
                    raise InputError(f"The lever {spec!r} fits none of the KPIs. {why}", option="levers")
            except InputError:
                if spec not in kept.lever_specs:
                    raise
        costs = [cost for cost in self.lever_costs or () if cost not in (kept.lever_costs or ())]
        check_costs(costs, levers, [kpi.unit for kpi in kpis if not kpi.classes])

    def estimate_levers(self, plan: FeaturePlan, history: EventLog, now: int, seed: int) -> tuple[LeverEffect, ...]:
        return tuple(self._estimate(spec, plan, history, now, seed) for spec in self.lever_specs)

    def _estimate(self, spec: str, plan: FeaturePlan, history: EventLog, now: int, seed: int) -> LeverEffect:
        try:
            lever = define_lever(spec, history)
        except InputError as error:
            return LeverEffect(lever=Lever(spec=spec, activities=(), options=()), refusal=error.cause)
        return estimate_effect(lever, costs_of(lever, self.lever_costs or (), plan.kpi.unit), plan, history, now, seed)
