"""What a backtest found, as stored with a model."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel

from pipeline.kpis import Kpi
from pipeline.kpis.base import Metric

MOSTLY_OPEN = 0.8
FEW_CASES = 20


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
    """The riskiest of the held-out cases that could still be saved, each seen at one moment."""

    flagged: int
    right: int
    oldest_first_right: int
    """How many would have gone wrong among as many of the oldest cases."""
    warning_days: float | None
    """The median time from the flag to the deadline, or else to the end, of those flagged rightly."""
    cases: int
    went_wrong: int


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
    flagging: Flagging | None = None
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
        return self.error < 0.99 * self.naive_error

    def write_error(self, error: float, kpi: Kpi) -> str:
        return kpi.write(error) if self.metric != "Brier score" else f"{error:.3f}"

    @property
    def is_unproven(self) -> bool:
        """Whether too little has been seen to end for the figures to say much."""
        return self.cut_off > MOSTLY_OPEN or self.cases < FEW_CASES

    def verdict(self, kpi: Kpi) -> str:
        ours, naive = (self.write_error(error, kpi) for error in (self.error, self.naive_error))
        if self.cut_off > MOSTLY_OPEN:
            return (
                f"It is too early to say how good these forecasts are: {self.cut_off:.0%} of the held-out ones are "
                "about cases that have yet to get there. Expect them to be off by about "
                f"{kpi.write(self.full_error or self.error)}."
            )
        measured = {
            "MAE": f"off by {ours} on average, against {naive} when every case is taken for a typical one",
            "Brier score": f"a Brier score of {ours} (0 is perfect), against {naive} when all cases get the usual rate",
            "Error rate": f"wrong in {ours} of forecasts, against {naive} when the commonest answer is always given",
        }[self.metric]
        gain = (
            f"have {1 - self.error / self.naive_error:.0%} less error than"
            if self.beats_naive
            else "are no better than"
        )
        cases = f"{'only ' * (self.cases < FEW_CASES)}{self.cases:,} held-out case{'s' * (self.cases != 1)}"
        sentence = f"These forecasts {gain} a simple guess: {measured}, on {cases}."
        if self.full_error and self.full_error > 1.1 * self.error:
            sentence += f" Once the slow ones among them have ended, expect about {kpi.write(self.full_error)}."
        return sentence


def write_coverage(coverage: float) -> str:
    return f"The 80% range held the truth {coverage:.0%} of the time."
