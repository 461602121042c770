"""What an update does to a project, in the figures by which a user would know a wrong file."""

from datetime import datetime
from zoneinfo import ZoneInfo

from pydantic import BaseModel


class Change(BaseModel, frozen=True, use_attribute_docstrings=True):
    clock_before: datetime
    clock: datetime
    new_events: int = 0
    known_events: int = 0
    """Those that the project held already."""
    new_cases: int = 0
    finished_cases: int = 0
    reopened_cases: int = 0
    absent_cases: int = 0
    """Running cases that leave the forecasts, because a file of all the running cases lacks them."""
    left_out_cases: int = 0
    """By the project's exclusions."""
    new_activities: tuple[str, ...] = ()
    overwritten: tuple[str, ...] = ()
    """Columns whose values changed on old rows, and which the models no longer learn from."""

    def facts(self, timezone: str) -> dict[str, str]:
        """Return the figures by their labels, without the rarer ones that are zero."""
        local = (at.astimezone(ZoneInfo(timezone)) for at in (self.clock_before, self.clock))
        before, after = (f"{at.day} {at:%b %Y %H:%M}" for at in local)
        names = self.new_activities
        known = f", beside {self.known_events:,} already there" if self.known_events else ""
        rarer = {
            "No longer listed as running": self.absent_cases and f"{self.absent_cases:,}",
            "Cases left out as chosen": self.left_out_cases and f"{self.left_out_cases:,}",
            "New activities": f"{len(names):,}, such as {names[0]}" if names[2:] else ", ".join(names),
            "Overwritten columns": ", ".join(self.overwritten),
        }
        return {
            "New events": f"{self.new_events:,}{known}",
            "New cases": f"{self.new_cases:,}",
            "Finished cases": f"{self.finished_cases:,}",
            "Reopened cases": f"{self.reopened_cases:,}",
            "Clock before": before,
            "Clock after": after,
        } | {label: text for label, text in rarer.items() if text}
