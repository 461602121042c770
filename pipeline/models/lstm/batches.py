"""Cases of similar length side by side, each with all its moments."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pipeline.core.arrays import Array, chunks
from pipeline.features.sequences import Sequences

MAX_STEPS = 16_000
MAX_CASES = 256
"""More would mix short cases with long ones, and pad them."""


class Batch(NamedTuple):
    events: Tensor
    """By case, step and channel. The others are by moment."""
    case: Tensor
    completed: Tensor
    busy: Tensor
    current: Tensor
    context: Tensor

    @classmethod
    def of(cls, sequences: Sequences, device: str = "cpu") -> Self:
        first, case, longest = _cases(sequences)
        events = sequences.padded(first, longest)
        arrays = (events, case, sequences.completed, sequences.busy, sequences.current, sequences.context)
        return cls(*(torch.as_tensor(array, device=device) for array in arrays))


def by_length(sequences: Sequences, most_cases: int = MAX_CASES, rng: np.random.Generator | None = None) -> list[Array]:
    """Return the moments of each batch. With `rng`, lengths are blurred so that batches differ each time."""
    _, case, longest = _cases(sequences)
    order = np.argsort(longest * rng.uniform(1, 2, len(longest)) if rng else longest, kind="stable")
    rank = np.argsort(order)[case]
    moments = np.argsort(rank, kind="stable")
    stops = [chunk.stop for chunk in chunks(longest[order], MAX_STEPS, most_cases)]
    return np.split(moments, np.searchsorted(rank[moments], stops))[:-1]


def _cases(sequences: Sequences) -> tuple[Array, Array, Array]:
    """Return each case's first event, each moment's case, and how far each case is read."""
    case, first = pd.factorize(sequences.first)
    longest = np.zeros(len(first), dtype=int)
    np.maximum.at(longest, case, sequences.completed)
    return first, case, longest
