"""Targets as a form holds them: unfinished, and with a field for each."""

from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from dashboard.frame.numbers import Typed, read_number
from pipeline.core.errors import InputError
from pipeline.kpis.request import Targets
from pipeline.kpis.sla.working_hours import ALWAYS, read_week
from pipeline.kpis.targets import SECONDS_A_DAY, Target, TargetRule

TARGET_RULES = {"nine-in-ten": "What 9 cases in 10 meet", "average": "The average finished case"}
SECONDS = {"min": 60, "h": 3600, "d": SECONDS_A_DAY, "w": 7 * SECONDS_A_DAY}


class Goal(BaseModel, frozen=True):
    amount: Typed | None = None
    unit: str = "d"
    rank: int = 10**6
    """Where two targets hold for a case, the later one counts. New ones come last."""

    @classmethod
    def of(cls, target: Target, rank: int, working_hours: str) -> Self:
        if target.business_days or not target.is_time:
            return cls(amount=target.amount, unit="bd" if target.is_time else "d", rank=rank)
        days, units = target.amount, ["d", "h", "min"]
        if days and target.in_weeks == days and not days % 7:
            units = ["w"]
        elif target.in_hours == days:
            units = ["h", "min"]
        elif target.in_hours or target.in_weeks:  # Several units, whose sum depends on the working hours.
            days = target.working_days(read_week(working_hours))
            units = units if working_hours == ALWAYS else ["h", "min"]
        elif target.in_hours == 0:
            units = ["d"]
        amounts = {unit: round(days * SECONDS_A_DAY / SECONDS[unit], 9) for unit in units}
        unit = next((unit for unit, amount in amounts.items() if amount == round(amount, 2)), units[-1])
        return cls(amount=amounts[unit], unit=unit, rank=rank)

    def fields(self, amount: float, *, is_time: bool) -> dict[str, Any]:
        if is_time and self.unit in SECONDS:
            return Target.lengths([(amount, SECONDS[self.unit])])
        return {"amount": amount, "is_time": is_time, "business_days": is_time and self.unit == "bd"}


class TargetChoice(BaseModel, frozen=True):
    due: str | None = None
    default_target: TargetRule | None = None
    against: TargetRule | Literal["fixed", "by", "due"] = "nine-in-ten"
    goal: Goal = Goal()
    by: tuple[str, ...] = ()
    goals: dict[str, dict[str, Goal]] = Field(default={})
    """By column and value. Those of the columns in `by` count."""

    @staticmethod
    def fields_of(given: Targets, *, is_time: bool, working_hours: str = ALWAYS) -> dict[str, Any]:
        fields: dict[str, Any] = {"goals": {}, "default_target": given.default_target}
        fields["against"] = given.default_target or "nine-in-ten"
        # Options may be shared by KPIs, each taking the targets in its own unit.
        for rank, target in enumerate(target for target in given.target if target.is_time == is_time):
            goal = Goal.of(target, rank, working_hours)
            if target.column is None:
                fields |= {"goal": goal, "against": "fixed"}
            else:
                fields["goals"].setdefault(target.column, {})[target.value] = goal
        fields |= {"against": "by", "by": tuple(fields["goals"])} if fields["goals"] else {}
        return fields | ({"against": "due", "due": given.due} if is_time and given.due else {"due": None})

    @property
    def question(self) -> str:
        """The title of its card."""
        raise NotImplementedError

    def settled(self, *, is_time: bool) -> dict[str, Any]:
        """Return the fields of `Targets`."""
        if self.against in TARGET_RULES:
            return {"due": None, "target": (), "default_target": self.against}
        goals: list[tuple[str | None, str, Goal]] = [(None, "", self.goal)]
        if self.against != "fixed":
            goals += [(column, *goal) for column in self.by for goal in self.goals.get(column, {}).items()]
        targets = tuple(
            Target(**goal.fields(amount, is_time=is_time), column=column, value=value)
            for column, value, goal in sorted(goals, key=lambda one: one[2].rank)
            if (amount := read_number(goal.amount, self.question)) is not None
        )
        due = self._required(self.due, "the column with the due date") if self.against == "due" else None
        targets = targets if due else self._required(targets, "the target")
        return {"due": due, "target": targets, "default_target": self.default_target}

    def _required(self, value: Any, what: str) -> Any:
        if not value:
            raise InputError(f"Fill in {what} under “{self.question}”.")
        return value
