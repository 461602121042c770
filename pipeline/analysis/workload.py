"""How a project makes its list of the day: the capacity, and the columns for team, owner and amount."""

from functools import lru_cache
from numbers import Real
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel

from pipeline.analysis.cases import ATTRIBUTE, Cases
from pipeline.core.errors import InputError
from pipeline.logs.work_columns import WorkColumns, guess_work_columns
from pipeline.results.forecast_set import ForecastSet
from pipeline.results.trained_model import TrainedModel

USUAL_CAPACITY, MAX_CAPACITY = 30, 100_000

Per = Literal["all", "team", "owner"]


class Workload(BaseModel, frozen=True):
    capacity: int = USUAL_CAPACITY
    per: Per = "all"
    """Whose capacity it is."""
    team: str | None = None
    owner: str | None = None
    amount: str | None = None
    """Columns of the log. None is guessed, and empty text is no column."""

    def columns(self, forecasts: ForecastSet) -> WorkColumns:
        """A chosen column that a retraining has dropped is guessed again."""
        usable, chosen = ("", *forecasts.info.attributes), self.model_dump(include=set(WorkColumns.model_fields))
        chosen = {kind: name or None for kind, name in chosen.items() if name in usable}
        if (amount := chosen.get("amount")) and not Cases(forecasts).is_number(amount):
            del chosen["amount"]
        return guessed_columns(forecasts.model).model_copy(update=chosen)

    def shared_by(self, columns: WorkColumns) -> Per:
        return "all" if self.per == "team" and not columns.team else self.per

    def changed(self, forecasts: ForecastSet, capacity: int | None, by: str | None, **columns: str | None) -> Self:
        """Return it with whatever is given. Each value of the column `by` has the capacity, and counts as a team."""
        given = {name: value for name, value in {"capacity": capacity, **columns}.items() if value is not None}
        changed = self.checked(forecasts, **given)
        if not by:
            return changed
        if by in get_args(Per) and by not in forecasts.info.attributes:
            return changed.checked(forecasts, per=by)
        if by == changed.columns(forecasts).owner:
            return changed.checked(forecasts, per="owner")
        return changed.checked(forecasts, per="team", team=by)

    def checked(self, forecasts: ForecastSet, **changes: Any) -> Self:
        """Return it with some changes, or say why they cannot be made."""
        cases, capacity = Cases(forecasts), changes.get("capacity", self.capacity)
        if not isinstance(capacity, Real) or not 1 <= float(capacity) <= MAX_CAPACITY or capacity % 1:
            raise InputError(f"The capacity is a whole number of cases from 1 to {MAX_CAPACITY:,}, not {capacity}.")
        for kind in WorkColumns.model_fields:
            if changes.get(kind):
                cases.column_of(ATTRIBUTE + changes[kind])
        if changes.get("amount") and not cases.is_number(changes["amount"]):
            raise InputError(f"The column {changes['amount']!r} does not hold numbers, so it cannot be the amount.")
        changed = self.model_validate(self.model_dump() | changes)
        if changes.get("per") == "team" and not changed.columns(forecasts).team:
            raise InputError("No column is known to hold the team, so teams have no capacity. Choose the column.")
        return changed


@lru_cache(maxsize=8)
def guessed_columns(model: TrainedModel) -> WorkColumns:
    """From finished cases, which in a replay hold nothing of the future."""
    return guess_work_columns(model.past, model.info.attributes)
