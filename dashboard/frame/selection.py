"""What the user is looking at. It lives in the address, so a link reproduces the view and Back works."""

from functools import cache
from typing import Annotated, Any, Self, get_origin
from urllib.parse import parse_qs, urlencode, urlsplit

from pydantic import Field, ValidationError

from pipeline.analysis.cases import AnySort
from pipeline.analysis.filters import Filters
from pipeline.core.errors import InputError
from pipeline.results.view import ViewName

START = "/"
"""Opens the only project, or else the list of them."""
PROJECTS, NEW_PROJECT, OVERVIEW, CASE, QUALITY, DATA = "/projects", "/new", "/overview", "/case", "/quality", "/data"
TODAY, WORK = "/today", "/work"
CHANGES, PROCESS, ALERTS, REPORT = "/changes", "/process", "/alerts", "/export/report.html"
CAUSES, FINISHED, PATTERNS, RESULTS = "/causes", "/finished", "/patterns", "/results"
LEVERS = "/levers"

NO_FILTERS = Filters().model_dump()
SHARED_BY_PAGES = {"project", "kpi", "model", "view", *NO_FILTERS}
CHANGES_THE_ROWS = {*SHARED_BY_PAGES, "sort", "descending"}

PageNumber = Annotated[int, Field(ge=1, le=10**9)]


class Selection(Filters, frozen=True, extra="allow"):
    """The query parameters that pages share, each left out while it has its default.

    A page declares its own in a subclass, and reads them with `Subclass.of(selection)`. Links pass the others on
    unread, so that a list is found again as it was left.
    """

    path: str = PROJECTS
    project: str = ""
    """By name. Empty means the first project; likewise the first KPI and the first model."""
    project_id: str = ""
    """Counts instead of the name, which may pass to another project."""
    kpi: str = ""
    model: str = ""
    view: ViewName = "running"

    sort: AnySort = "urgency"
    descending: bool = False
    page: PageNumber = 1
    tab: str = ""
    more: bool = False
    """Whether the page's longer list is shown."""

    @classmethod
    def of(cls, selection: "Selection") -> Self:
        return cls.parse(selection.link())

    @classmethod
    def parse(cls, address: str) -> Self:
        parts = urlsplit(address)
        values: dict[str, Any] = parse_qs(parts.query, keep_blank_values=True)
        for name, field in cls.model_fields.items():
            if name in values and get_origin(field.annotation) is not tuple:
                values[name] = values[name][-1]
        try:
            return cls.model_validate(values | {"path": PROJECTS if parts.path in ("", START) else parts.path})
        except ValidationError as error:
            problem = error.errors()[0]
            cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
            raise InputError(f"This address is damaged ({cause}). Check that all of it was copied.") from error

    @property
    def filters(self) -> Filters:
        return Filters(**{name: getattr(self, name) for name in NO_FILTERS})

    @property
    def is_filtered(self) -> bool:
        return self.filters != Filters()

    def link(self, **changes: Any) -> str:
        """Return the address of this selection with some parameters changed. None leaves one out."""
        restart = {"page": 1} if CHANGES_THE_ROWS & changes.keys() else {}
        values = vars(self) | (self.model_extra or {}) | restart | changes
        path, defaults = values.pop("path"), _defaults(type(self))
        query = {name: value for name, value in values.items() if value not in (None, defaults.get(name, ""))}
        return f"{path}?{urlencode(query, doseq=True)}".removesuffix("?")

    def link_to(self, path: str, **changes: Any) -> str:
        """Return the address of another page, with the same project, KPI, model, view and filters."""
        return Selection(path=path, **self.model_dump(include=SHARED_BY_PAGES)).link(**changes)

    def link_to_case(self, case_id: str, **changes: Any) -> str:
        origin = {"back": self.path} if self.path in (TODAY, WORK, CHANGES, PATTERNS) else {}
        return self.link(path=CASE, case=case_id, **origin | changes)

    def more_or_fewer(self) -> tuple[str, str]:
        """Return the text and the address of the link that lengthens a list, or shortens it again."""
        return "Show fewer" if self.more else "Show more", self.link(more=not self.more)

    def toggled(self, name: str, value: str) -> dict[str, tuple[str, ...]]:
        """Return the change that adds a value to a filter, or takes it out if it is there."""
        values = getattr(self, name)
        return {name: tuple(other for other in values if other != value) if value in values else (*values, value)}


@cache
def _defaults(kind: type[Selection]) -> dict[str, Any]:
    return kind().model_dump()
