"""What a backtest found, as stored with a model."""

from datetime import datetime

from pydantic import BaseModel

from pipeline.kpis import Kpi
from pipeline.kpis.base import Metric

MOSTLY_OPEN = 0.8
FEW_CASES = 20


class ErrorAtAge(BaseModel, frozen=True):
    up_to_days: float
    error: float
    naive_error: float
    moments: int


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
    """Measured on the cases open after `held_out_from`, with a model that knew only the log up to then."""

    metric: Metric
    error: float
    naive_error: float
    cases: int
    moments: int
    cut_off: float = 0.0
    """The share of the moments whose wait had not ended by the clock; their errors count up to the clock."""
    full_error: float | None = None
    """An estimate of the error once those waits have ended too."""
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
                f"about cases that have yet to get there. Expect them to be off by about {kpi.write(self.full_error)}."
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
