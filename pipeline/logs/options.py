"""What a user can say about how a file is read, and what the reader may have to ask."""

from collections.abc import Collection
from datetime import date, datetime
from typing import Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, field_validator

from pipeline.core.errors import InputError, suggest

Kind = Literal["text", "number", "time"]
DecimalMark = Literal[".", ","]
Shape = Literal["events", "changes", "intervals", "cases"]
SHAPES: dict[Shape, str] = {
    "events": "One row an event",
    "changes": "A change history",
    "intervals": "Status intervals",
    "cases": "One row a case",
}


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

    shape: Shape | None = None
    field: str | None = None
    """In a change history, the column that says what changed. The `activity` is that of the new value."""
    old_value: str | None = None
    status_field: str | None = None
    """The field whose changes are the steps: a pattern, as in `where`."""
    other_fields: tuple[str, ...] | None = None
    """The fields that become attributes."""
    created: str | None = None
    """The column with the time at which the case was created, if no row says so."""
    first_status: str | None = None
    """The activity of a case's creation."""
    twin_columns: tuple[str, ...] = ()
    """Those that say the field or its values over again, as ids or categories. They are left out."""
    interval_end: str | None = None
    """Among status intervals, the column of their end. The `timestamp` is that of their start."""
    last_status: str | None = None
    """The activity at the end of a case's last interval."""
    milestones: tuple[str, ...] | None = None
    """With one row a case, the columns whose dates become events."""
    present_state: tuple[str, ...] | None = None
    """Columns that show a case as it was at the export, or what came after a row. They are left out."""
    object_type: str | None = None
    """Which objects of an OCEL log are the cases."""
    case_sheet: str | None = None
    """The workbook's sheet with one row for each case."""
    shifted_rows: Literal["skip"] | None = None
    """What to do with rows that have more cells than the header and cannot be mended."""

    time_format: str | None = None
    timezone: str = "UTC"
    decimal: DecimalMark | None = None
    encoding: str | None = None
    sheet: str | None = None

    where: tuple[str, ...] = ()
    """COLUMN=PATTERN: keep the rows that match all of these. Patterns have * ? and |, and ignore case."""
    ignore: tuple[str, ...] = ()
    """Columns to leave out."""
    may_lack: tuple[str, ...] = ()
    """Those of them that an earlier log of the project had, and this one need not have."""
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
    far_dates: tuple[datetime, ...] | None = None
    """Mistyped times, far after all others, whose rows are skipped."""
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

    def changed(self, **changes: object) -> Self:
        return self.model_copy(update=changes)

    def completed(self, **guesses: object) -> Self:
        """Return the options with these guesses for what was not given."""
        return self.changed(**{name: guess for name, guess in guesses.items() if getattr(self, name) is None})


class NoEvents(InputError):
    """The file is in order, but holds no event that is wanted. In a later export, that is a quiet day."""

    def __init__(self, cause: str, remedy: str = "", *, option: str = "", left_out: Collection[str] = ()) -> None:
        super().__init__(cause, remedy, option=option)
        self.left_out = left_out
        """The ids of the cases that it held, and that were left out on request."""


class Question(InputError):
    """The file can be read once the field `option` of ReadOptions is set to one of the choices."""

    def __init__(self, cause: str, remedy: str, option: str, choices: dict[str, str]) -> None:
        super().__init__(cause, remedy, option=option)
        self.choices = choices
        """From each value to a label for it."""

    def as_dict(self) -> dict[str, object]:
        return {"text": self.cause, "option": self.option, "choices": self.choices}
