"""What a rule asks of a running case."""

from typing import Literal

from pydantic import BaseModel, Field

from pipeline.analysis.cases import Cases, order_by
from pipeline.analysis.evidence import known_influencers
from pipeline.analysis.export import STATUSES
from pipeline.analysis.filters import Filters, write_filter_value
from pipeline.core.errors import InputError, suggest
from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.features.keys import label_of, relabelled
from pipeline.kpis import Kpi, Quantity
from pipeline.results.forecast_set import ForecastSet

Test = Literal["target", "above", "below", "influencer"]


class Condition(BaseModel, frozen=True):
    kpi: str
    test: Test
    threshold: float | None = Field(default=None, allow_inf_nan=False)
    """In the KPI's unit; a probability runs from 0 to 1."""
    label: str = ""
    """With several classes, the one that must be predicted."""
    influencer: str = ""
    filters: Filters = Filters()
    """The cases that the rule watches."""

    def require_fit(self, kpi: Kpi) -> None:
        if self.test == "influencer" and not self.influencer:
            raise InputError("Choose the influencer to watch for.")
        if self.test == "target" and kpi.classes:
            raise InputError(f"{kpi.title} has no target. Alert on the chance of one outcome instead.")
        if self.test in ("above", "below"):
            if self.threshold is None:
                raise InputError("Give the level at which to alert.")
            if not isinstance(kpi, Quantity) and not 0 <= self.threshold <= 1:
                raise InputError("A chance runs from 0 to 100%.")
            if kpi.classes and self.label not in kpi.classes:
                raise InputError(f"Choose the outcome to watch for. {suggest(self.label, kpi.classes)}")

    def title(self, kpi: Kpi, names: Names = AS_IN_THE_LOG) -> str:
        level, outcome = f"{self.test} {kpi.write(self.threshold)}", kpi.name_class(self.label, names)
        text = {
            "target": "is expected to miss its target" if isinstance(kpi, Quantity) else "puts the case at risk",
            "influencer": f"is influenced by {label_of(self.influencer, kpi.currency, names)}",
        }.get(self.test, f"is predicted to be {outcome}, with a chance {level}" if kpi.classes else f"is {level}")
        filters = self.filters
        among = [
            *(
                f"{names.column(name)} is {write_filter_value(names.value(name, value)) or 'empty'}"
                for name, value in filters.pairs
            ),
            *(f"last activity is {names.activity(activity)}" for activity in filters.activity),
            *(label_of(one, kpi.currency, names) for one in filters.influencer),
            *(STATUSES[status] for status in filters.status),
            *(f"predicted: {kpi.name_class(label, names)}" for label in filters.label),
            *[f"case contains {filters.find}"] * bool(filters.find),
        ]
        return f"{names.within(kpi.title)} {text}" + (f" ({'; '.join(among)})" if among else "")

    def matches(self, forecast_set: ForecastSet, names: Names = AS_IN_THE_LOG) -> dict[str, str]:
        """Return two lines about each matching case, by its id, most urgent first."""
        kpi, filters, bound = forecast_set.info.kpi, self.filters, {}
        where = "status != 'ok'" if self.test == "target" else "true"
        if self.test == "influencer":
            filters = filters.model_copy(update={"influencer": (*filters.influencer, self.influencer)})
        elif self.test != "target":
            filters = filters.model_copy(update={"label": (self.label,) if kpi.classes else ()})
            where, bound = f"prediction {'>' if self.test == 'above' else '<'} $level", {"level": self.threshold}
        for lost in set(filters.influencer) - known_influencers(forecast_set) if filters.influencer else ():
            raise InputError(f"The model no longer has the influencer {label_of(lost, kpi.currency)!r}.")
        rows = Cases(forecast_set, filters=filters).query(
            f"""SELECT case_id, last_activity, label, prediction, key, influencer, main_effect
            FROM chosen LEFT JOIN players ON player = main_player WHERE {where}
            ORDER BY {order_by("urgency", False)}""",
            **bound,
        )
        lines = {}
        for case in relabelled(rows, names).fillna({"label": "", "influencer": ""}).itertuples():
            reason = f"\nMain influencer: {case.influencer} ({kpi.write_change(case.main_effect)})"
            forecast = f"{kpi.name_class(case.label, names)} {kpi.write(case.prediction)}".strip()
            step = names.activity(case.last_activity)
            lines[case.case_id] = f"{forecast} after {step}.{reason if case.influencer else ''}"
        return lines
