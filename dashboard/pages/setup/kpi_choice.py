"""A KPI request as its form holds it: unfinished, and with a field for each target."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from dashboard.frame.context import AppContext
from dashboard.frame.numbers import Typed, read_number
from pipeline.core.errors import InputError
from pipeline.kpis import KpiRequest, Rates
from pipeline.kpis.rates_file import read_rates
from pipeline.kpis.request import KindName, WarningRule
from pipeline.kpis.targets import Target, TargetRule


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
TIMED = ("remaining-time", "late", "time-until")
YES_OR_NO = ("late", "occurs", "occurs-value", "follows")
TARGET_RULES = {"nine-in-ten": "What 9 cases in 10 meet", "average": "The average finished case"}
UNITS_A_DAY = {"d": 1, "h": 24, "min": 1440, "bd": 1, "w": 1 / 7}


class Goal(BaseModel, frozen=True):
    amount: Typed | None = None
    unit: str = "d"
    rank: int = 10**6
    """Where two targets hold for a case, the later one counts. New ones come last."""

    @classmethod
    def of(cls, target: Target, rank: int) -> Self:
        if target.business_days or not target.is_time:
            return cls(amount=target.amount, unit="bd" if target.is_time else "d", rank=rank)
        amounts = {unit: round(target.amount * UNITS_A_DAY[unit], 9) for unit in ("d", "h", "min")}
        unit = next((unit for unit, amount in amounts.items() if amount == round(amount, 2)), "min")
        return cls(amount=amounts[unit], unit=unit, rank=rank)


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


class KpiChoice(KpiRequest, frozen=True):
    against: TargetRule | Literal["fixed", "by", "due"] = "nine-in-ten"
    warning: WarningRule | Literal["fixed"] = "usual"
    warning_percent: Typed | None = None
    goal: Goal = Goal()
    by: tuple[str, ...] = ()
    goals: dict[str, dict[str, Goal]] = Field(default={})
    """By column and value. Those of the columns in `by` count."""
    source: Literal["column", "rates"] = "column"
    typed_rates: TypedRates = TypedRates()
    rates_file: str = ""
    spelling: dict[str, str] = Field(default={})
    """From `spec` to the text that the KPI was trained under, by which rules and views know it."""

    @classmethod
    def edit(cls, text: str, request: KpiRequest) -> Self:
        fields: dict[str, Any] = request.model_dump(exclude={"target", "rates"}, exclude_none=True) | {"goals": {}}
        fields |= {"against": request.default_target or "nine-in-ten", "higher_is_better": request.is_good_news}
        if isinstance(level := request.warning_level or "usual", float):
            fields |= {"warning": "fixed", "warning_percent": round(100 * level, 9)}
        else:
            fields |= {"warning": level}
        is_timed = request.kind in TIMED
        # On the command line all KPIs share their targets, and each takes those in its own unit.
        for rank, target in enumerate(target for target in request.target if target.is_time == is_timed):
            if target.column is None:
                fields |= {"goal": Goal.of(target, rank), "against": "fixed"}
            else:
                fields["goals"].setdefault(target.column, {})[target.value] = Goal.of(target, rank)
        fields |= {"against": "by", "by": tuple(fields["goals"])} if fields["goals"] else {}
        fields |= {"against": "due"} if is_timed and request.due else {}
        fields |= {"source": "rates"} if request.spec == "total-cost" else {}
        fields |= {"typed_rates": request.rates.model_dump(exclude_defaults=True)} if request.rates else {}
        return cls.model_validate(fields | {"spelling": {request.spec: text} if text != request.spec else {}})

    @property
    def question(self) -> str:
        return KINDS[self.kind].question

    def request(self, app: AppContext) -> KpiRequest:
        for name, what in REQUIRED.get(self.kind, {}).items():
            self._required(getattr(self, name), what)
        settled = {
            "due": self._required(self.due, "the column with the due date") if self.against == "due" else None,
            "target": self._targets(),
            "default_target": self.against if self.against in TARGET_RULES else self.default_target,
            "warning_level": self._warning_level() if self.kind in YES_OR_NO else None,
            "currency": self.currency.strip(),
        }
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

    def _targets(self) -> tuple[Target, ...]:
        if self.against in TARGET_RULES:
            return ()
        goals: list[tuple[str | None, str, Goal]] = [(None, "", self.goal)]
        if self.against != "fixed":
            goals += [(column, *goal) for column in self.by for goal in self.goals.get(column, {}).items()]
        targets = tuple(
            Target(
                amount=amount / UNITS_A_DAY.get(goal.unit, 1),
                is_time=self.kind in TIMED,
                business_days=goal.unit == "bd",
                column=column,
                value=value,
            )
            for column, value, goal in sorted(goals, key=lambda one: one[2].rank)
            if (amount := read_number(goal.amount, self.question)) is not None
        )
        return targets if self.against == "due" else self._required(targets, "the target")

    def _rates(self, app: AppContext) -> Rates:
        uploads = app.workspace.uploads
        rates = read_rates(uploads.path(app.upload(self.rates_file))) if self.rates_file else self.typed_rates.read()
        self._required(rates != Rates(), "at least one rate")
        return rates

    def _required(self, value: Any, what: str) -> Any:
        if not value:
            raise InputError(f"Fill in {what} under “{self.question}”, or remove that forecast.")
        return value
