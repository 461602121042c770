"""A KPI request as its form holds it: unfinished, and with a field for each target."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field, model_validator

from dashboard.frame.context import AppContext
from dashboard.frame.numbers import Typed, read_number
from dashboard.pages.setup.target_choice import TARGET_RULES, TargetChoice
from pipeline.core.errors import InputError
from pipeline.kpis import KpiRequest, Rates
from pipeline.kpis.rates_file import read_rates
from pipeline.kpis.request import TIMED, KindName, Targets, WarningRule


class Wording(NamedTuple):
    question: str
    meaning: str


KINDS: dict[KindName, Wording] = {
    "remaining-time": Wording("When will it finish?", "The time until the case ends"),
    "late": Wording("Will it be late?", "The chance of missing its deadline"),
    "time-until": Wording("When will it reach a milestone?", "The time until a step, such as Resolved"),
    "total-cost": Wording("What will it cost?", "From a cost column, or from your rates"),
    "occurs": Wording("Will a step happen?", "Such as rework, escalation or cancellation"),
    "occurs-value": Wording("Will a column take a value?", "Such as Team = Second line"),
    "outcome": Wording("How will it end?", "Which of several steps comes last"),
    "final": Wording("What will a column end up as?", "Such as satisfaction, or the closing code"),
    "follows": Wording("Will a rule be kept?", "One step is always followed by another"),
    "next-activity": Wording("What happens next?", "The next activity"),
}
REQUIRED = {
    "time-until": {"activities": "a step"},
    "occurs": {"activities": "a step"},
    "occurs-value": {"column": "a column", "values": "a value"},
    "outcome": {"activities": "the steps"},
    "final": {"column": "a column"},
    "follows": {"activities": "both steps", "followed_by": "both steps"},
}
YES_OR_NO = ("late", "occurs", "occurs-value", "follows")


class TypedRates(BaseModel, frozen=True):
    activities: dict[str, Typed] = {}
    resources: dict[str, Typed] = {}
    roles: dict[str, Typed] = {}
    default: Typed | None = None

    def read(self) -> Rates:
        tables = {
            kind: {name: rate for name, typed in table.items() if (rate := read_number(typed, name)) is not None}
            for kind, table in self.model_dump(exclude={"default"}).items()
        }
        return Rates(**tables, default=read_number(self.default, "Usual hourly rate") or 0)


class KpiChoice(KpiRequest, TargetChoice, frozen=True):
    own_deadline: bool = False
    """Whether a time KPI has another deadline than the SLA's."""
    warning: WarningRule | Literal["fixed"] = "usual"
    warning_percent: Typed | None = None
    source: Literal["column", "rates"] = "column"
    typed_rates: TypedRates = TypedRates()
    rates_file: str = ""
    spelling: dict[str, str] = Field(default={})
    """From `spec` to the text that the KPI was trained under, by which rules and views know it."""

    @model_validator(mode="before")
    @classmethod
    def _owns_a_real_deadline(cls, given: Any) -> Any:
        """What is usual is no deadline, so it cannot take the place of the SLA's."""
        lacks_one = isinstance(given, dict) and given.get("against", "nine-in-ten") in TARGET_RULES
        return given | {"against": "fixed"} if lacks_one and given.get("own_deadline") else given

    @classmethod
    def edit(cls, text: str, request: KpiRequest, shared: Targets) -> Self:
        """`shared` is the SLA's deadline."""
        fields: dict[str, Any] = request.model_dump(exclude={"target", "rates"}, exclude_none=True)
        fields |= {"higher_is_better": request.is_good_news}
        is_timed, hours = request.kind in TIMED, request.clock.working_hours
        if is_timed and (request.due, request.deadline.target) == (shared.due, shared.target):
            rule = None if request.default_target == shared.default_target else request.default_target or "nine-in-ten"
            fields |= {"due": None, "default_target": rule}
        else:
            fields |= cls.fields_of(request, is_time=is_timed, working_hours=hours) | {"own_deadline": is_timed}
        if isinstance(level := request.warning_level or "usual", float):
            fields |= {"warning": "fixed", "warning_percent": round(100 * level, 9)}
        else:
            fields |= {"warning": level}
        fields |= {"source": "rates"} if request.spec == "total-cost" else {}
        fields |= {"typed_rates": request.rates.model_dump(exclude_defaults=True)} if request.rates else {}
        return cls.model_validate(fields | {"spelling": {request.spec: text} if text != request.spec else {}})

    @property
    def question(self) -> str:
        return KINDS[self.kind].question

    def request(self, app: AppContext) -> KpiRequest:
        for name, what in REQUIRED.get(self.kind, {}).items():
            self._required(getattr(self, name), what)
        settled: dict[str, Any] = {
            "warning_level": self._warning_level() if self.kind in YES_OR_NO else None,
            "currency": self.currency.strip(),
        }
        if self.kind in TIMED and not self.own_deadline:
            settled |= {"due": None}
        else:
            settled |= self.settled(is_time=self.kind in TIMED)
        if self.source == "rates":
            settled |= {"rates": self._rates(app), "column": ""}
        elif self.kind == "total-cost":
            self._required(self.column, "a column")
        return KpiRequest.model_validate(dict(self) | settled)

    def _warning_level(self) -> str:
        if self.warning != "fixed":
            return self.warning
        percent = read_number(self.warning_percent, self.question)
        return f"{self._required(percent, 'the warning level')}%"

    def _rates(self, app: AppContext) -> Rates:
        uploads = app.workspace.uploads
        rates = read_rates(uploads.path(app.upload(self.rates_file))) if self.rates_file else self.typed_rates.read()
        self._required(rates != Rates(), "at least one rate")
        return rates

    def _required(self, value: Any, what: str) -> Any:
        if not value:
            raise InputError(f"Fill in {what} under “{self.question}”, or remove that forecast.")
        return value
