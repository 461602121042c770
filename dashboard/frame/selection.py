"""What the user is looking at. It lives in the address, so a link reproduces the view and Back works."""

from typing import Any, Literal, Self, get_origin
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import Field, ValidationError

from pipeline.analysis.cases import AnySort
from pipeline.analysis.filters import Filters
from pipeline.analysis.ranking import FloorName, Kind, Order
from pipeline.core.errors import InputError
from pipeline.results.files import ViewName

PROJECTS, NEW_PROJECT, OVERVIEW, CASE, QUALITY, DATA = "/", "/new", "/overview", "/case", "/quality", "/data"
WORK, CHANGES, PROCESS, ALERTS, REPORT = "/work", "/changes", "/process", "/alerts", "/export/report.html"

NO_FILTERS = Filters().model_dump()
NO_SCENARIO: dict[str, Any] = {"change": (), "to": (), "step": "", "wait": 0}
SHARED_BY_PAGES = {"project", "kpi", "model", "view", *NO_FILTERS}
CHANGES_THE_ROWS = {*SHARED_BY_PAGES, "sort", "descending"}


class Selection(Filters, frozen=True):
    """Each field is a query parameter, left out while it has its default."""

    path: str = PROJECTS
    project: str = ""
    """By name. Empty means the first project; likewise the first KPI and the first model."""
    kpi: str = ""
    model: str = ""
    view: ViewName = "running"

    order: Order = "impact"
    kind: Kind = "all"
    floors: FloorName = "standard"
    search: str = ""
    more: bool = False
    """Whether the longer list of influencers is shown."""

    sort: AnySort = "urgency"
    descending: bool = False
    page: int = Field(default=1, ge=1, le=10**9)

    case: str = ""
    outcome: str = ""
    """With several classes, the one to explain instead of the predicted one."""
    axis: Literal["time", "order"] = "time"
    colour: Literal["", "segments", "events"] = ""
    """What the timeline colours; by default the case's length decides."""
    pattern: int | None = None
    stretch: int | None = None
    """The one whose cases the Patterns page lists."""
    tab: str = ""
    tab_page: int = Field(default=1, ge=1, le=10**9)
    back: Literal["", "/work", "/changes", "/alerts"] = ""
    """The list that the case was opened from, unless it was the overview."""

    change: tuple[str, ...] = ()
    to: tuple[str, ...] = ()
    step: str = ""
    wait: float = 0
    """What if these attributes had these values, and this step came after so many days."""

    group: str = ""
    column: tuple[str, ...] = ()
    work: Literal["open", "handled", "snoozed", "all"] = "open"

    activities: int = Field(default=0, ge=0)
    paths: int = Field(default=0, ge=0)
    """How many the map shows; 0 leaves it to the map."""

    draft: str = ""
    """What has been filled into a form so far: see dashboard/setup/draft.py."""

    @classmethod
    def parse(cls, address: str) -> Self:
        parts = urlsplit(address)
        values = {
            name: texts if get_origin(field.annotation) is tuple else texts[-1]
            for name, texts in parse_qs(parts.query, keep_blank_values=True).items()
            if (field := cls.model_fields.get(name))
        }
        try:
            return cls.model_validate(values | {"path": parts.path or PROJECTS})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
            raise InputError(f"This address is damaged ({cause}). Check that all of it was copied.") from error

    @property
    def filters(self) -> Filters:
        return Filters(**self.model_dump(include=set(NO_FILTERS)))

    @property
    def is_filtered(self) -> bool:
        return self.filters != Filters()

    def link(self, **changes: Any) -> str:
        """Return the address of this selection with some fields changed."""
        restart = {"page": 1} if CHANGES_THE_ROWS & changes.keys() else {}
        changed = self.model_copy(update=restart | changes)
        query = urlencode(changed.model_dump(exclude_defaults=True, exclude={"path"}), doseq=True)
        return f"{changed.path}?{query}".removesuffix("?")

    def link_to(self, path: str, **changes: Any) -> str:
        """Return the address of another page, with the same project, KPI, model, view and filters."""
        return type(self)(path=path, **self.model_dump(include=SHARED_BY_PAGES)).link(**changes)

    def link_to_case(self, case_id: str) -> str:
        origin = {"back": self.path, "tab": ""} if self.path in (WORK, CHANGES) else {}
        return self.link(path=CASE, case=case_id, outcome="", tab_page=1, **NO_SCENARIO, **origin)

    def more_or_fewer(self) -> tuple[str, str]:
        """Return the text and the address of the link that lengthens a list, or shortens it again."""
        return "Show fewer" if self.more else "Show more", self.link(more=not self.more)

    def toggled(self, name: str, value: str) -> dict[str, tuple[str, ...]]:
        """Return the change that adds a value to a filter, or takes it out if it is there."""
        values = getattr(self, name)
        return {name: tuple(other for other in values if other != value) if value in values else (*values, value)}
