"""What every kind of source can do."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

Position = dict[str, Any]
"""What has been read of a source, as JSON. It is empty before the first pull."""


@dataclass(frozen=True, eq=False)
class Extract:
    name: str
    """Unique within the source."""
    content: Path | pd.DataFrame | None
    """None if there is nothing to read."""
    mark: Position
    """Joins the position once the content is in the project, and not before."""
    note: str = ""


class Connector(Protocol):
    """Failures are InputErrors that quote no secret."""

    @property
    def kind(self) -> str: ...

    @property
    def address(self) -> str:
        """In full, with its secrets and with an absolute path."""

    @property
    def shown(self) -> str:
        """The address without user name, password or parameters."""

    def sample(self) -> pd.DataFrame | None:
        """Prove that the source can be read, and return a few rows if it has them at hand."""

    def batches(self, position: Position) -> Iterator[list[Extract]]:
        """Yield what is new, in batches that fit in memory. Entries that have lost their meaning leave `position`."""
