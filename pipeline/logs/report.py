"""How a file was read, and everything that was left out or changed on the way."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Self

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
    def __init__(self) -> None:
        super().__init__()
        self.sought: list[tuple[str, str]] = []
        """The kind and message of all that was looked for, found or not."""

    def add(self, kind: str, count: int, message: str, examples: Iterable[str] = ()) -> None:
        self.sought.append((kind, message))
        if count:
            shown = [shortened(text.replace("\0", ""), 120) for text in islice(examples, EXAMPLES)]
            self.append(Finding(kind=kind, count=int(count), message=message, examples=shown))

    @classmethod
    def joined(cls, parts: Sequence["Findings"]) -> Self:
        """Return the findings of a file's parts as those of the whole, with the earliest rows as examples."""
        thorough = sorted(parts, key=lambda part: -len(part.sought))
        alike: dict[tuple[str, str], list[Finding]] = {key: [] for part in thorough for key in part.sought}
        for finding in (finding for part in parts for finding in part):
            alike.setdefault((finding.kind, finding.message), []).append(finding)
        joined = cls()
        for (kind, message), found in alike.items():
            examples = sorted((text for one in found for text in one.examples), key=_row_number)
            joined.add(kind, sum(one.count for one in found), message, examples)
        return joined


def _row_number(example: str) -> int:
    return int(found[1]) if (found := re.match(r"row (\d+) \(", example)) else 0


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
