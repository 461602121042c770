"""Past forecasts and flags beside what happened. Each case counts once, with the first forecast that it got."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pipeline.core.survival import MATURE_SHARE
from pipeline.history.maturity import follow_up, is_lost
from pipeline.history.tables import FINISHED

COLUMNS = [
    *("case_id", "state", "flagged_at", "went_wrong", "settled_at", "actual", "actual_label"),
    *(f"first_{name}" for name in ("clock", "prediction", "low", "high", "chance", "status", "label")),
]


@dataclass(frozen=True)
class Tally:
    """Some cases' forecasts and outcomes. Shares and errors are None until nine in ten of the cases can tell."""

    cases: int
    still_open: int
    """Whether these go wrong is not yet known."""
    expected: float
    happened: int
    """So far."""
    flagged: int
    """At any run before they were settled."""
    flagged_happened: int
    notice_days: float | None
    """The median time from the first flag to going wrong."""
    error: float | None
    """Half of the forecasts were within this. An open case counts as further off, so that it flatters nothing."""
    in_range: float | None
    right: float | None
    """The shares within their range, and with the right class. An open case counts as neither."""

    @property
    def is_mature(self) -> bool:
        return 1 - self.still_open / self.cases >= MATURE_SHARE

    @classmethod
    def of(cls, cases: pd.DataFrame) -> Self:
        is_wrong, is_flagged = cases["went_wrong"] == 1, cases["flagged_at"].notna()
        is_flagged &= ~(cases["settled_at"] <= cases["flagged_at"])
        notice = (cases["settled_at"] - cases["flagged_at"])[is_wrong & is_flagged] / pd.Timedelta(days=1)
        # A case that ended without the milestone that was forecast has no true value, and never will.
        numbers = cases[cases["first_low"].notna() & (cases["actual"].notna() | (cases["state"] != FINISHED))]
        has_numbers, has_labels = (
            len(known) > 0 and known.notna().mean() >= MATURE_SHARE
            for known in (numbers["actual"], cases["actual_label"])
        )
        errors = (numbers["actual"] - numbers["first_prediction"]).abs().fillna(np.inf)
        in_range = numbers["actual"].between(numbers["first_low"], numbers["first_high"])
        return cls(
            cases=len(cases),
            still_open=int(cases["settled_at"].isna().sum()),
            expected=float(cases["first_chance"].sum()),
            happened=int(is_wrong.sum()),
            flagged=int(is_flagged.sum()),
            flagged_happened=len(notice),
            notice_days=float(notice.median()) if len(notice) else None,
            error=float(errors.median()) if has_numbers else None,
            in_range=float(in_range.mean()) if has_numbers else None,
            right=float((cases["first_label"] == cases["actual_label"]).mean()) if has_labels else None,
        )


@dataclass(frozen=True)
class TrackRecord:
    months: dict[str, Tally]
    """By the month of the first forecast, as 2025-06, oldest first."""
    mature: Tally | None
    """The cases first forecast up to `until`: long enough ago for nine in ten to be settled."""
    until: pd.Timestamp | None
    lost: int
    """Cases that left without an outcome, and are in no tally. Nor are those already over at their first forecast."""

    @classmethod
    def of(cls, cases: pd.DataFrame, clock: pd.Timestamp, timezone: str) -> Self:
        cases = cases[cases["first_status"] != "over"]
        cases = cases[~(lost := is_lost(cases))]
        local = cases["first_clock"].dt.tz_convert(timezone).dt.tz_localize(None)
        months = {str(month): Tally.of(some) for month, some in cases.groupby(local.dt.to_period("M"))}
        if (wait := follow_up(cases["first_clock"], cases["settled_at"], clock)) is None:
            return cls(months, None, None, int(lost.sum()))
        old = cases[cases["first_clock"] <= clock - wait]
        return cls(months, Tally.of(old), old["first_clock"].max(), int(lost.sum()))
