"""What a user asks to have forecast. Forms build a request directly, and text such as occurs:Cancel parses to one."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from pipeline.core.errors import InputError, suggest
from pipeline.kpis.rates import Rates
from pipeline.kpis.sla.clock import ClockOptions
from pipeline.kpis.targets import Target, TargetRule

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
ARGUMENTS = {
    "remaining-time": "",
    "time-until": "ACTIVITY",
    "total-cost": "COLUMN",
    "occurs": "ACTIVITY",
    "late": "",
    "final": "COLUMN",
    "follows": "A->B",
    "outcome": "A,B,C",
    "next-activity": "",
}
"""What follows the colon in each KPI's text."""
TIMED = ("remaining-time", "late", "time-until")


WarningRule = Literal["usual", "best-f1"]
"""The lower of 50% and three times the usual rate, or the level with the best F1 on past cases, as in the paper."""


def _read_warning_level(given: object) -> object:
    if given is None or given in get_args(WarningRule):
        return given
    found = re.fullmatch(r"\s*(\d*\.?\d+(?:e-\d+)?)\s*(%?)\s*", str(given))
    if not found or not 0 < (level := float(found[1]) / (100 if found[2] else 1)) < 1:
        raise InputError(
            f"Cannot use {given!r} as a warning level.",
            "Give {warning_level} a chance between 0% and 100%, such as 30%.",
            option="warning_level",
        )
    return level


class Targets(BaseModel, frozen=True):
    due: str | None = None
    target: tuple[Annotated[Target, BeforeValidator(Target.read, json_schema_input_type=str)], ...] = ()
    """Each like 10d, 2 weeks, 10bd or Priority=High:2d for time KPIs, or like 250 for amounts.
    A `default_target` may be given among them."""
    default_target: TargetRule | None = None

    @model_validator(mode="before")
    @classmethod
    def _takes_a_rule_as_target(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(targets := given.get("target"), list | tuple):
            return given
        rules = [target for target in targets if target in get_args(TargetRule)]
        others = [target for target in targets if target not in rules]
        return given | {"target": others, "default_target": rules[-1]} if rules else given

    @property
    def deadline(self) -> "Targets":
        """The part that is about time."""
        times = tuple(target for target in self.target if target.is_time)
        return Targets(due=self.due, target=times, default_target=self.default_target)

    @property
    def has_deadline(self) -> bool:
        return bool(self.due or self.deadline.target)


class KpiOptions(Targets, frozen=True):
    clock: Annotated[SkipJsonSchema[ClockOptions], Field(exclude=True)] = ClockOptions()
    """Comes from the project's `Sla`, and is stored there."""
    warning_level: Annotated[float | WarningRule | None, BeforeValidator(_read_warning_level)] = None
    """For yes or no: a chance such as 0.3 or "30%", or a rule. Both this and `default_target` are, unless given, the
    first rule."""
    rates: Rates | None = None
    currency: str = ""
    higher_is_better: bool | None = None
    """Unless given, only keeping a rule (follows) is good news."""
    running_total: bool | None = None
    """Whether the cost column is a running total; None works it out."""

    def or_as_in_the_paper(self) -> Self:
        """Return these options with the paper's rules wherever none was chosen."""
        rules = {"default_target": self.default_target or "average", "warning_level": self.warning_level or "best-f1"}
        return self.model_copy(update=rules)


class KpiRequest(KpiOptions, frozen=True):
    kind: KindName
    activities: tuple[str, ...] = ()
    followed_by: tuple[str, ...] = ()
    column: str = ""
    values: tuple[str, ...] = ()

    @property
    def spec(self) -> str:
        """The text that names this KPI in commands and addresses."""
        if self.kind == "occurs-value":
            return f"occurs:{self.column}={'|'.join(self.values)}"
        argument = self.column or ("," if self.kind == "outcome" else "|").join(self.activities)
        argument += f"->{'|'.join(self.followed_by)}" if self.followed_by else ""
        return f"{self.kind}:{argument}" if argument else self.kind

    @property
    def is_good_news(self) -> bool:
        return self.kind == "follows" if self.higher_is_better is None else self.higher_is_better

    @classmethod
    def of(
        cls, text: str, options: KpiOptions, activities: Collection[str], values_of: Callable[[str], Collection[str]]
    ) -> Self:
        """Parse the text, unless the options are a request already. The log's names may hold the separators."""
        if isinstance(options, cls):
            return options
        kind, _, argument = text.partition(":")
        if kind not in ARGUMENTS:
            raise InputError(f"There is no KPI {kind!r}. {suggest(kind, ARGUMENTS)}")
        if argument and not ARGUMENTS[kind]:
            raise InputError(f"The KPI {kind!r} takes nothing after it: leave out ':{argument}'.")
        if (not argument and ARGUMENTS[kind] and kind != "total-cost") or (kind == "follows" and "->" not in argument):
            raise InputError(f"The KPI {kind!r} needs more: write it as {kind}:{ARGUMENTS[kind]}.")

        def are_activities(names: str) -> bool:
            return all(name in activities for name in split_names(names, activities))

        subject: dict[str, object] = {"kind": kind}
        column, equals, values = argument.partition("=")
        if kind == "occurs" and equals and not are_activities(argument):
            subject = {"kind": "occurs-value", "column": column, "values": split_names(values, values_of(column))}
        elif kind == "follows":
            cuts = [(argument[: arrow.start()], argument[arrow.end() :]) for arrow in re.finditer("->", argument)]
            first, then = next((cut for cut in cuts if all(map(are_activities, cut))), cuts[0])
            subject |= {"activities": split_names(first, activities), "followed_by": split_names(then, activities)}
        elif ARGUMENTS[kind] == "COLUMN":
            subject["column"] = argument
        elif argument:
            subject["activities"] = split_names(argument, activities, "," if kind == "outcome" else "|")
        return cls.model_validate(dict(options) | subject)


def split_names(text: str, known: Collection[str], separator: str = "|") -> tuple[str, ...]:
    """Split a list of names, keeping together the pieces that make a known one."""
    pieces, names = text.split(separator), []
    while pieces:
        size = next((size for size in range(len(pieces), 1, -1) if separator.join(pieces[:size]).strip() in known), 1)
        names.append(separator.join(pieces[:size]).strip())
        del pieces[:size]
    return tuple(names)
