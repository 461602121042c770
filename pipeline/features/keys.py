"""What identifies a feature and an influencer. Their labels derive from these keys, never the other way round."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, Self
from urllib.parse import unquote

import pandas as pd

from pipeline.core.names import AS_IN_THE_LOG, Names
from pipeline.core.units import Unit, write_value


class Style(StrEnum):
    """How a feature's values are written."""

    CATEGORY = "category"
    NUMBER = "number"
    DAYS = "days"
    MONEY = "money"
    HOUR = "hour"
    COUNT = "count"


class Kind(NamedTuple):
    """In the texts, {} stands for the feature's subject."""

    style: Style
    name: str
    definition: str = ""
    missing: str = "missing"
    is_derived: bool = True
    is_stage: bool = False
    """Whether it only says where a case stands."""


KINDS = {
    "text": Kind(Style.CATEGORY, "{}", is_derived=False),
    "number": Kind(Style.NUMBER, "{}", is_derived=False),
    "last-activity": Kind(Style.CATEGORY, "Last activity", missing="none", is_derived=False, is_stage=True),
    "earlier-activity": Kind(Style.CATEGORY, "Earlier activity", missing="none", is_derived=False, is_stage=True),
    "since-date": Kind(Style.DAYS, "Time since {}", "The time since the date in {}."),
    "until-date": Kind(
        Style.DAYS, "Time until {}", "The time from now to the date in {}; negative once it has passed."
    ),
    "count": Kind(Style.COUNT, "{}", "How many times {} has been completed in the case."),
    "since": Kind(Style.DAYS, "Time since {}", "The time since {} was last completed in the case.", is_stage=True),
    "waiting": Kind(Style.DAYS, "Time since last event", "How long nothing has happened in the case.", is_stage=True),
    "age": Kind(Style.DAYS, "Case age", "The time since the case started.", is_stage=True),
    "events": Kind(Style.NUMBER, "Events so far", "How many events the case has had.", is_stage=True),
    "weekday": Kind(Style.CATEGORY, "Day of the week", "The day on which the forecast is made.", is_stage=True),
    "hour": Kind(Style.HOUR, "Time of day", "The hour at which the forecast is made.", is_stage=True),
    "in-progress": Kind(
        Style.CATEGORY, "Current step", "Whether the case's last activity is still being worked on.", is_stage=True
    ),
    "gap": Kind(
        Style.DAYS,
        "Time between recent events",
        "The time between two of the latest events.",
        "none yet",
        is_stage=True,
    ),
    "duration": Kind(
        Style.DAYS, "Recent activity's duration", "How long a recent activity took.", "none yet", is_stage=True
    ),
    "cost": Kind(Style.MONEY, "Cost so far", "What the case's completed activities have cost.", is_stage=True),
    "deadline": Kind(
        Style.DAYS, "Time to deadline", "The time to the case's deadline; negative once it has passed.", is_stage=True
    ),
    "overdue": Kind(
        Style.CATEGORY, "The deadline", "The case is late, whatever happens next.", "has passed", is_stage=True
    ),
}
SEPARATORS = str.maketrans({"%": "%25", "=": "%3D", "[": "%5B"})
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)?"
KEY = re.compile(rf"({'|'.join(KINDS)})(?::([^=\[]*))?(?:=(.*)|\[{NUMBER},{NUMBER}\))?", re.DOTALL)


@dataclass(frozen=True)
class FeatureKey:
    """Written like `age` or `count:Request documents`. One attribute has the same key at every lag."""

    kind: str
    subject: str = ""
    """A column or an activity, by its name in the log."""

    def __str__(self) -> str:
        return f"{self.kind}:{self.subject.translate(SEPARATORS)}" if self.subject else self.kind

    @property
    def style(self) -> Style:
        return KINDS[self.kind].style

    @property
    def is_derived(self) -> bool:
        return KINDS[self.kind].is_derived

    @property
    def is_of_a_column(self) -> bool:
        return self.kind in ("text", "number", "since-date", "until-date")

    @property
    def name(self) -> str:
        return KINDS[self.kind].name.format(self.subject)

    @property
    def definition(self) -> str:
        return KINDS[self.kind].definition.format(self.subject)


@dataclass(frozen=True)
class Influencer:
    """A feature's value, `text:Channel=Broker`, or range, `number:Amount[5000,20000)`. With neither it is missing."""

    feature: FeatureKey
    value: str | None = None
    span: tuple[float | None, float | None] | None = None

    def __str__(self) -> str:
        if self.span is None:
            return str(self.feature) if self.value is None else f"{self.feature}={self.value}"
        return f"{self.feature}[{','.join('' if end is None else f'{end:.12g}' for end in self.span)})"

    @classmethod
    def parse(cls, key: str) -> Self:
        if not (found := KEY.fullmatch(key)):
            raise ValueError(f"{key!r} is not a key")
        kind, subject, value, *ends = found.groups()
        low, high = (float(end) if end else None for end in ends)
        return cls(
            FeatureKey(kind, unquote(subject or "")), value, (low, high) if value is None and "[" in key else None
        )

    @classmethod
    def missing(cls, feature: FeatureKey) -> Self:
        """There is no time since an activity that is still to come, which its count says already."""
        return cls(FeatureKey("count", feature.subject), span=(None, 1)) if feature.kind == "since" else cls(feature)

    def named(self, names: Names) -> Self:
        """Return it in business names, to be labelled."""
        kind, subject = self.feature.kind, self.feature.subject
        if kind in ("last-activity", "earlier-activity"):
            return replace(self, value=self.value and names.activity(self.value))
        is_column = kind in ("text", "number", "since-date", "until-date")
        named = names.column(subject) if is_column else names.activities.get(subject) or names.within(subject)
        return replace(self, feature=FeatureKey(kind, named), value=self.value and names.value(subject, self.value))

    def label(self, currency: str = "") -> str:
        if self == LONG_WAIT:
            return "Waiting longer than usual at this step"
        value = self.written_value(currency)
        joint = " = " if self.value is not None else " " if self.span and value[0] in "<≥" else ": "
        return f"{self.feature.name}{' ' if self.feature.kind == 'overdue' else joint}{value}"

    def written_value(self, currency: str = "") -> str:
        if self == LONG_WAIT:
            return "longer than usual"
        if self.span is None:
            return KINDS[self.feature.kind].missing if self.value is None else self.value
        if self.feature.style is Style.COUNT:
            return _times_done(*self.span)
        low, high = (None if end is None else _write(end, self.feature.style, currency) for end in self.span)
        if low is None:
            return "any value" if high is None else f"< {high}"
        return f"≥ {low}" if high is None else f"{low} to under {high}"


LONG_WAIT = Influencer(FeatureKey("waiting"), "long")


def label_of(influencer: str, currency: str = "", names: Names = AS_IN_THE_LOG) -> str:
    """Filters name an influencer by its key or, as people type it, by its label."""
    return Influencer.parse(influencer).named(names).label(currency) if KEY.fullmatch(influencer) else influencer


def relabelled(table: pd.DataFrame, names: Names, when: str = "") -> pd.DataFrame:
    """Return a table of influencers with business names in its influencer, value and definition, as far as it has them.

    `when` is the ending of the columns' names, as in key_before.
    """
    if not (names.activities or names.columns or names.values):
        return table

    def renamed(key: str, text: str, write: Callable[[Influencer], str]) -> str:
        if pd.isna(key) or not text.startswith(own := write(stored := Influencer.parse(key))):
            return text
        # What follows the key's own words names the features that share its effect.
        return write(stored.named(names)) + names.within(text.removeprefix(own))

    writers: dict[str, Callable[[Influencer], str]] = {
        f"influencer{when}": Influencer.label,
        f"value{when}": Influencer.written_value,
        f"definition{when}": lambda one: one.feature.definition,
    }
    texts = {
        column: [renamed(key, text, write) for key, text in zip(table[f"key{when}"], table[column], strict=True)]
        for column, write in writers.items()
        if column in table
    }
    return table.assign(**texts)


def not_yet_done(key: str) -> str:
    """Return the key of the opposite of an activity that was done; for any other influencer, empty text."""
    found = Influencer.parse(key)
    is_done = found.feature.style is Style.COUNT and found.span and found.span[0]
    return str(Influencer(found.feature, span=(None, 1))) if is_done else ""


def is_plain_value(influencer: str) -> bool:
    """Tell whether it is a value that stands in the log, which every model of the log can have."""
    return bool(KEY.fullmatch(influencer)) and Influencer.parse(influencer).feature.style is Style.CATEGORY


def _write(value: float, style: Style, currency: str) -> str:
    if style is Style.HOUR:
        return f"{value:02.0f}:00"
    return f"{value:,.10g}" if style is Style.NUMBER else write_value(value, Unit(style), currency)


def _times_done(low: float | None, high: float | None) -> str:
    if low is None:
        return "not yet done"
    if high is None:
        return "done" + (f" {low:.0f} or more times" if low > 1 else "")
    if high == low + 1:
        return f"done {({1: 'once', 2: 'twice'}).get(int(low), f'{low:.0f} times')}"
    return f"done {low:.0f} to {high - 1:.0f} times"
