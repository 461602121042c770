"""A KPI as a form holds it, to and from the text and options that define it."""

from typing import Any, Literal, NamedTuple, Self

from numpy import format_float_positional
from pydantic import BaseModel

from dashboard.frame.context import AppContext
from pipeline.core.errors import InputError
from pipeline.kpis import KpiOptions, Rates
from pipeline.kpis.rates_file import read_rates
from pipeline.kpis.targets import TARGET

KindName = Literal[
    "remaining-time",
    "late",
    "time-until",
    "total-cost",
    "occurs",
    "occurs-value",
    "outcome",
    "final",
    "follows",
    "next-activity",
]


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
TIMED = ("remaining-time", "late", "time-until")
RUNNING_TOTAL = {"guess": None, "last": True, "sum": False}


class Goal(BaseModel, frozen=True):
    amount: float | None = None
    unit: str = "d"


class KpiChoice(BaseModel, frozen=True):
    kind: KindName
    activities: tuple[str, ...] = ()
    followed_by: tuple[str, ...] = ()
    column: str = ""
    values: tuple[str, ...] = ()

    against: Literal["average", "fixed", "by", "due"] = "average"
    goal: Goal = Goal()
    by: str = ""
    goals: dict[str, dict[str, Goal]] = {}
    """By column and value. Those of the column `by` count."""
    due: str = ""
    better: Literal["lower", "higher"] = "lower"

    source: Literal["column", "rates"] = "column"
    total: Literal["guess", "last", "sum"] = "guess"
    currency: str = ""
    rates: Rates = Rates()
    rates_file: str = ""

    @classmethod
    def of(cls, spec: str, options: KpiOptions) -> Self:
        kind, _, argument = spec.partition(":")
        fields = {
            "better": "higher" if options.higher_is_better else "lower",
            "total": next(name for name, value in RUNNING_TOTAL.items() if value is options.running_total),
            "currency": options.currency,
            "rates": options.rates or Rates(),
        }
        return cls.model_validate(fields | _subject(kind, argument) | _goals(options, timed=kind in TIMED))

    @property
    def question(self) -> str:
        return KINDS[self.kind].question

    @property
    def spec(self) -> str:
        """As after --kpi."""
        match self.kind:
            case "time-until" | "occurs":
                return f"{self.kind}:{'|'.join(self._required(self.activities, 'a step'))}"
            case "outcome":
                return f"outcome:{','.join(self._required(self.activities, 'the steps'))}"
            case "follows":
                sides = ("|".join(self._required(side, "both steps")) for side in (self.activities, self.followed_by))
                return f"follows:{'->'.join(sides)}"
            case "occurs-value":
                column, values = self._required(self.column, "a column"), self._required(self.values, "a value")
                return f"occurs:{column}={'|'.join(values)}"
            case "total-cost" | "final" if self.source == "column":
                return f"{self.kind}:{self._required(self.column, 'a column')}"
        return self.kind

    def options(self, app: AppContext) -> KpiOptions:
        return KpiOptions(
            due=self._required(self.due, "the column with the due date") if self.against == "due" else None,
            target=self._targets(),
            rates=self._rates(app) if self.spec == "total-cost" else None,
            currency=self.currency.strip(),
            higher_is_better=self.better == "higher",
            running_total=RUNNING_TOTAL[self.total],
        )

    def _targets(self) -> tuple[str, ...]:
        if self.against == "average":
            return ()
        goals = {"": self.goal}
        if self.against != "fixed" and self.by:
            goals |= {f"{self.by}={value}:": goal for value, goal in self.goals.get(self.by, {}).items()}
        targets = tuple(
            f"{whom}{format_float_positional(goal.amount, trim='-')}{goal.unit if self.kind in TIMED else ''}"
            for whom, goal in goals.items()
            if goal.amount is not None
        )
        return targets if self.against == "due" else self._required(targets, "the target")

    def _rates(self, app: AppContext) -> Rates:
        uploads = app.workspace.uploads
        rates = read_rates(uploads.path(app.upload(self.rates_file))) if self.rates_file else self.rates
        self._required(rates != Rates(), "at least one rate")
        return rates

    def _required(self, value: Any, what: str) -> Any:
        if not value:
            raise InputError(f"Fill in {what} under “{self.question}”, or remove that forecast.")
        return value


def _subject(kind: str, argument: str) -> dict[str, Any]:
    column, equals, values = argument.partition("=")
    if kind == "occurs" and column and equals:
        return {"kind": "occurs-value", "column": column, "values": values.split("|")}
    if kind in ("total-cost", "final"):
        return {"kind": kind, "column": argument, "source": "column" if argument else "rates"}
    first, _, then = argument.partition("->") if kind == "follows" else (argument, "", "")
    activities = first.split("," if kind == "outcome" else "|") if first else []
    return {"kind": kind, "activities": activities, "followed_by": then.split("|") if then else []}


def _goals(options: KpiOptions, *, timed: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"goals": {}}
    # On the command line all KPIs share their targets, and each takes those in its own unit.
    for found in filter(None, (TARGET.fullmatch(text.strip()) for text in options.target)):
        if bool(found["unit"]) == timed:
            unit = (found["unit"] or "d").lower()
            goal = Goal(amount=float(found["amount"]), unit="min" if unit == "m" else unit)
            if found["column"] is None:
                fields["goal"] = goal
            else:
                fields.setdefault("by", found["column"])
                fields["goals"].setdefault(found["column"], {})[found["value"]] = goal
    if timed and options.due:
        return fields | {"against": "due", "due": options.due}
    return fields | {"against": "by" if "by" in fields else "fixed" if "goal" in fields else "average"}
