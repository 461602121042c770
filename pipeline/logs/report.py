"""How a file was read, and everything that was left out or changed on the way."""

from collections.abc import Iterable
from datetime import datetime
from itertools import islice

from pydantic import BaseModel

from pipeline.core.units import shortened
from pipeline.logs.options import Kind, Shape

EXAMPLES = 3


class Finding(BaseModel, frozen=True):
    kind: str
    count: int
    message: str
    examples: list[str]

    def __str__(self) -> str:
        such_as = f" For example: {'; '.join(self.examples)}." if self.examples else ""
        return f"{self.message}: {self.count:,}.{such_as}"


class Findings(list[Finding]):
    def add(self, kind: str, count: int, message: str, examples: Iterable[str] = ()) -> None:
        if count:
            shown = [shortened(text.replace("\0", ""), 120) for text in islice(examples, EXAMPLES)]
            self.append(Finding(kind=kind, count=int(count), message=message, examples=shown))


class Report(BaseModel, frozen=True):
    rows: int
    """As read: before filters and pairing, without titles, footers, empty rows and repeated headers."""
    events: int
    cases: int
    activities: int
    first_event: datetime
    last_event: datetime
    columns: dict[str, str]
    """From role to column name."""
    attributes: dict[str, Kind]
    case_attributes: list[str]
    shape: Shape = "events"
    source: dict[str, str]
    """The format, and where they apply the encoding, separator, sheets, object type, status field and milestones."""
    findings: list[Finding]
    warnings: list[str]
    """The findings as sentences."""

    def count(self, kind: str) -> int:
        return sum(finding.count for finding in self.findings if finding.kind == kind)
