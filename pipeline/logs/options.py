"""What a user can say about how a file is read, and what the reader may have to ask."""

from datetime import date
from typing import Literal
from zoneinfo import available_timezones

from pydantic import BaseModel, field_validator

from pipeline.core.errors import InputError, suggest

Kind = Literal["text", "number", "time"]
DecimalMark = Literal[".", ","]


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """None leaves a choice to the reader. For an optional role, "" says that no column has it."""

    case: str | None = None
    activity: str | None = None
    timestamp: str | None = None
    start: str | None = None
    resource: str | None = None
    role: str | None = None
    lifecycle: str | None = None
    instance: str | None = None
    """The column that ties a start row to its complete row."""
    sorting: str | None = None
    """The column that orders events with equal times."""

    time_format: str | None = None
    timezone: str = "UTC"
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None

    where: tuple[str, ...] = ()
    """COLUMN=PATTERN: keep the rows that match all of these. Patterns have * ? and |, and ignore case."""
    ignore: tuple[str, ...] = ()
    """Columns to leave out."""
    exclude_cases: tuple[str, ...] = ()
    """Patterns of case ids to leave out."""
    exclude_where: tuple[str, ...] = ()
    """COLUMN=PATTERN: leave out every case with a row that matches one of these."""
    started_from: date | None = None
    started_until: date | None = None
    """Keep the cases that started on these days or between them."""

    kinds: dict[str, Kind] = {}
    """The type of an attribute, where it is not to be guessed."""
    pair_lifecycle: bool | None = None
    """Whether the lifecycle column holds start and complete, rather than refining the activity."""
    case_attributes: tuple[str, ...] | None = None
    """Set by an earlier reading. The log then has exactly the attributes in `kinds`, whatever the file holds."""

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name != "UTC" and name not in (zones := available_timezones()):
            raise InputError(f"{name!r} is not a time zone such as 'Europe/Rome'. {suggest(name, sorted(zones))}")
        return name

    @property
    def settled(self) -> bool:
        return self.case_attributes is not None


class Question(InputError):
    """The file can be read once the field `option` of ReadOptions is set to one of the choices."""

    def __init__(self, cause: str, remedy: str, option: str, choices: dict[str, str]) -> None:
        super().__init__(cause, remedy, option=option)
        self.choices = choices
        """From each value to a label for it."""

    def as_dict(self) -> dict[str, object]:
        return {"text": self.cause, "option": self.option, "choices": self.choices}
