"""A random share of the cases that is kept off the day's list, so that the list's effect can be measured."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array

MAX_SHARE = 0.5
"""An even split measures best, so a larger share would only leave more cases unhelped."""


@dataclass(frozen=True)
class HoldOut:
    """Each case draws one number in [0, 1) for good, and is held out while the share is above it.

    So raising the share only adds cases, and lowering it only releases some.
    """

    seed: str = ""
    shares: tuple[tuple[pd.Timestamp, float], ...] = ()
    """Each share with the project's clock at which it was set, oldest first. Before the first, it was 0."""

    @property
    def share(self) -> float:
        return self.shares[-1][1] if self.shares else 0.0

    def __contains__(self, case_id: object) -> bool:
        return bool(self.holds([str(case_id)])[0])

    def holds(self, case_ids: Iterable[str]) -> Array:
        """Return which of the cases are held out now."""
        return self.draws(case_ids) < self.share if self.share else np.zeros(len(list(case_ids)), dtype=bool)

    def draws(self, case_ids: Iterable[str]) -> Array:
        hashes = b"".join(blake2b(f"{self.seed} {case}".encode(), digest_size=4).digest() for case in case_ids)
        return np.frombuffer(hashes, "<u4") / 2**32

    def shares_during(self, starts: pd.Series, ends: pd.Series) -> tuple[Array, Array]:
        """Return the lowest and the highest share of each period. At the clock of a change, both shares count."""
        lowest, highest = np.ones(len(starts)), np.zeros(len(starts))
        began = [np.ones(len(starts), dtype=bool), *((ends >= clock).to_numpy() for clock, _ in self.shares)]
        lasted = [*((starts <= clock).to_numpy() for clock, _ in self.shares), np.ones(len(starts), dtype=bool)]
        for share, *overlap in zip([0.0, *(share for _, share in self.shares)], began, lasted, strict=True):
            in_force = np.logical_and(*overlap)
            lowest[in_force] = np.minimum(lowest[in_force], share)
            highest[in_force] = np.maximum(highest[in_force], share)
        return lowest, highest
