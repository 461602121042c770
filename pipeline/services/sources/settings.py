"""Every choice about a source, apart from its address."""

from typing import Self

import pandas as pd
from pydantic import BaseModel, ValidationInfo, field_validator

from pipeline.core.durations import parse_duration
from pipeline.core.errors import InputError
from pipeline.workspace.source_store import Source

NEVER = "never"


class SourceSettings(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """Lengths of time are written like 30min, 12h or 2w."""

    query: str = ""
    """For a database: a SELECT with the columns of the project's log, or the name of a table or view."""
    watch: tuple[str, ...] = ()
    """Indexed columns in which new or changed rows get higher values. By default the log's times."""
    every: str = "1h"
    """How often a worker pulls, or `never`."""
    time_limit: str = "10min"
    """For reading the source."""
    stale_after: str = "3d"
    """How long without a new event is cause for an alert, or `never`. The default outlasts a weekend."""
    retrain_every: str = NEVER
    """How old the models may get before a pull retrains them, or `never`."""
    retrain_on_drift: bool = False
    """Whether a pull retrains when the running cases no longer resemble those at training."""

    @classmethod
    def of(cls, source: Source) -> Self:
        return cls.model_validate(source.settings)

    @property
    def schedule(self) -> str:
        return "on request" if self.every == NEVER else f"every {self.every}"

    @property
    def retraining(self) -> str:
        reasons = [f"every {self.retrain_every}"] * (self.retrain_every != NEVER) + ["on drift"] * self.retrain_on_drift
        return " and ".join(reasons) or "on request"

    @field_validator("every", "time_limit", "stale_after", "retrain_every")
    @classmethod
    def _is_a_length(cls, text: str, info: ValidationInfo) -> str:
        text, name = text.strip().lower(), str(info.field_name)
        try:
            if text != NEVER or name == "time_limit":
                parse_duration(text)
        except InputError as error:
            raise InputError(error.cause, f"Correct {{{name}}}.", option=name) from None
        return text


def length(text: str) -> pd.Timedelta | None:
    return None if text == NEVER else parse_duration(text)
