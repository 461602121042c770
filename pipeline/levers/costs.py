"""What an action costs, in the unit of the KPI that it is set against."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from pipeline.core.durations import seconds_in
from pipeline.core.errors import InputError, suggest
from pipeline.core.units import Unit
from pipeline.levers.lever import Lever


class Cost(NamedTuple):
    action: str
    """An activity, or COLUMN=VALUE."""
    amount: float
    units: tuple[Unit, ...]
    """Of the KPIs that it counts against."""

    @classmethod
    def parse(cls, text: str) -> Self:
        action, _, size = (part.strip() for part in text.rpartition(":"))
        if action and (found := re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*(%?)", size)):
            if found[2]:
                return cls(action, float(found[1]) / 100, (Unit.PROBABILITY,))
            return cls(action, float(found[1]), (Unit.MONEY, Unit.NUMBER))
        if action and (seconds := seconds_in(size)) is not None:
            return cls(action, seconds / 86_400, (Unit.DAYS,))
        raise InputError(
            f"Cannot read the cost {text!r}. Write it like 'Call customer:15' for an amount, 'Call customer:2h' for a "
            "time, 'Call customer:5%' for a chance, or 'Priority=High:15' for a value.",
            option="lever_costs",
        )


def action_name(lever: Lever, option: str) -> str:
    return f"{lever.column}={option}" if lever.column else option


def costs_of(lever: Lever, texts: Sequence[str], unit: Unit) -> tuple[float, ...]:
    """Return the cost of each option, which is 0 unless one is given in this unit."""
    given = {cost.action: cost.amount for cost in map(Cost.parse, texts) if unit in cost.units}
    return tuple(given.get(action_name(lever, option), 0.0) for option in lever.options)


def check_costs(texts: Sequence[str], levers: Sequence[Lever], units: Sequence[Unit]) -> None:
    actions = [action_name(lever, action) for lever in levers for action in lever.actions]
    for text in texts:
        if (cost := Cost.parse(text)).action not in actions:
            raise InputError(
                f"The cost {text!r} is for no lever's action. {suggest(cost.action, actions)}", option="lever_costs"
            )
        if not set(cost.units) & set(units):
            raise InputError(
                f"The cost {text!r} fits none of the KPIs. A cost or number takes an amount such as 15, a time KPI a "
                "length such as 2h, and a chance the least gain that is worth the effort, such as 5%.",
                option="lever_costs",
            )
