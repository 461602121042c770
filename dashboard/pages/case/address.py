"""The Case page's part of the address."""

from typing import Any, Literal, Self

from pydantic import model_validator

from dashboard.frame.selection import OVERVIEW, PageNumber, Selection

NO_SCENARIO: dict[str, Any] = dict.fromkeys(("change", "to", "step", "wait"))


class CaseAddress(Selection, frozen=True):
    case: str = ""
    outcome: str = ""
    """With several classes, the one to explain instead of the predicted one."""
    axis: Literal["time", "order"] = "time"
    colour: Literal["", "segments", "events"] = ""
    """What the timeline colours; by default the case's length decides."""
    tab_page: PageNumber = 1
    back: Literal["", "/today", "/work", "/changes", "/alerts", "/patterns", "/results"] = ""
    """The list that the case was opened from, unless it was the overview."""

    change: tuple[str, ...] = ()
    to: tuple[str, ...] = ()
    step: str = ""
    wait: float = 0
    """What if the attributes in `change` had the values in `to`, and `step` came after `wait` days."""

    @model_validator(mode="after")
    def _changes_are_whole(self) -> Self:
        if len(self.change) != len(self.to):
            raise ValueError("each change needs one value")
        return self

    @property
    def case_title(self) -> str:
        return self.case if self.case.lower().startswith("case") else f"Case {self.case}"

    def link_to_case(self, case_id: str, **changes: Any) -> str:
        return self.link(case=case_id, outcome="", tab_page=1, **NO_SCENARIO | changes)

    def link_back(self) -> str:
        """Return the address of the list that the case was opened from, as it was left."""
        own = CaseAddress.model_fields.keys() - Selection.model_fields.keys()
        return self.link(path=self.back or OVERVIEW, **dict.fromkeys(own))
