"""What a backtest found, as stored with a model."""

from datetime import datetime
from typing import Self

import numpy as np
from pydantic import BaseModel, computed_field

from pipeline.core.arrays import Array
from pipeline.kpis.base import Metric

MOSTLY_OPEN = 0.8
"""With this share of the checks' outcomes still unknown, their errors say more about the clock than about the model."""
FEW_CASES = 20
FEW_CAUGHT = 0.1
"""Flags that catch a smaller share of what goes wrong give a false sense of safety."""
CLEAR_GAIN = 0.01
"""Errors that differ by less count as the same."""
CLEAR_LOSS = 0.1
"""A model is often a few percent behind the look-up table in one log's checks and ahead in use, but not this far."""


class ErrorAtAge(BaseModel, frozen=True):
    up_to_days: float
    error: float
    naive_error: float
    baseline_error: float | None = None
    moments: int


class PastClock(BaseModel, frozen=True):
    """One backtest. Times that are still running count up to the training's clock."""

    clock: datetime
    cases: int
    error: float
    baseline_error: float


class ChanceBand(BaseModel, frozen=True):
    forecast: float
    observed: float
    moments: int


class Flagging(BaseModel, frozen=True):
    """How flags turned out, among cases that could still be saved and whose outcome is known."""

    flagged: int
    right: int
    oldest_first_right: int
    """How many would have gone wrong among as many of the oldest cases."""
    warning_days: float | None
    """The median time from a right flag to the deadline, to the event that it warned of, or else to the end."""
    cases: int
    went_wrong: int

    @classmethod
    def of(cls, flagged: Array, wrong: Array, ages: Array, days_ahead: Array | None = None) -> Self:
        right = flagged & wrong
        return cls(
            flagged=flagged.sum(),
            right=right.sum(),
            oldest_first_right=wrong[np.argsort(-ages, kind="stable")[: flagged.sum()]].sum(),
            warning_days=np.median(days_ahead[right]) if days_ahead is not None and right.any() else None,
            cases=len(wrong),
            went_wrong=wrong.sum(),
        )

    @property
    def missed(self) -> int:
        return self.went_wrong - self.right


class Replay(BaseModel, frozen=True):
    """What really happened to the cases that were open at a replay's clock."""

    cases: int
    known: int
    """Those whose outcome the log shows. The figures cover only them."""
    error: float | None = None
    coverage: float | None = None
    flags: Flagging | None = None


class Quality(BaseModel, frozen=True):
    """From backtests: models that knew only the log up to a past clock, on the cases that were open after it."""

    metric: Metric
    error: float
    """To expect on the cases that are open now. Format 1 holds the error of its one backtest, and no range."""
    error_low: float | None = None
    error_high: float | None = None
    """Its 80% range."""
    baseline_error: float | None = None
    naive_error: float
    """To expect of the look-up table, and of a guess that knows nothing about the case."""
    implied_error: float | None = None
    """What the forecasts' own distributions imply, by which the errors are carried over to other cases."""
    model_weight: float = 1.0
    """Below 1, the forecasts lean on the look-up table by the rest."""
    backtests: tuple[PastClock, ...] = ()
    cases: int
    moments: int
    cut_off: float = 0.0
    """The share of the moments whose wait had not ended by the clock; their errors count up to the clock."""
    full_error: float | None = None
    """Format 1's estimate of the error once those waits have ended too."""
    held_out_from: datetime
    coverage: float | None = None
    """How often the 80% range held the truth."""
    f1: float | None = None
    by_age: tuple[ErrorAtAge, ...] = ()
    chances: tuple[ChanceBand, ...] = ()
    flags: Flagging | None = None
    """Of the cases that were open at the backtests' clocks, flagged as the pages would have flagged them."""
    flagging: Flagging | None = None
    """Of the 50 riskiest cases in the backtests, each seen at one moment."""
    left_out: dict[str, str] = {}
    """Columns that are not features, with the reason."""
    used: tuple[str, ...] = ()
    encoding: str = ""

    def given(self, implied_error: float | None) -> Self:
        """Return the quality on other open cases, whose forecasts imply this error."""
        if not implied_error or not self.implied_error:
            return self
        errors = self.model_dump(
            include={"error", "error_low", "error_high", "baseline_error", "naive_error", "implied_error"}
        )
        return self.model_copy(
            update={name: error * (implied_error / self.implied_error) for name, error in errors.items()}
        )

    @property
    def beats_naive(self) -> bool:
        return self.error < (1 - CLEAR_GAIN) * self.naive_error

    @property
    def is_unproven(self) -> bool:
        """Whether too little has been seen to end for the figures to say much."""
        return self.cut_off > MOSTLY_OPEN or self.cases < FEW_CASES

    @computed_field  # type: ignore[prop-decorator]
    @property
    def weakness(self) -> str | None:
        """Why these forecasts should be treated with care, if they should."""
        flags = self.flags if self.metric == "Brier score" else None
        if self.cut_off > MOSTLY_OPEN:
            cause = f"are unproven: {self.cut_off:.0%} of those that were checked are about cases that are still open"
        elif self.cases < FEW_CASES:
            cause = f"are unproven: they could be checked on only {self.cases} past case{'s' * (self.cases != 1)}"
        elif not self.beats_naive:
            cause = "were no better than a simple guess on past cases"
        elif self.baseline_error is not None and self.error > (1 + CLEAR_LOSS) * self.baseline_error:
            cause = "were worse than a look-up table on past cases"
        elif flags and flags.flagged >= FEW_CASES and flags.right / flags.flagged <= flags.went_wrong / flags.cases:
            cause = "flagged past cases no better than chance"
        elif flags and flags.went_wrong >= FEW_CASES and flags.right < FEW_CAUGHT * flags.went_wrong:
            cause = f"flagged only {flags.right:,} of the {flags.went_wrong:,} past cases that went wrong"
        else:
            return None
        return f"These forecasts {cause}. Treat them with care."


def write_coverage(coverage: float) -> str:
    return f"The 80% range held the truth {coverage:.0%} of the time."
