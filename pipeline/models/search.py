"""The searches of `--effort thorough`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from pipeline.features.plan import Encoding

Candidate = TypeVar("Candidate")

MIN_GAIN = 0.01
PATIENCE = 2


def histories(most_lags: int) -> list[Encoding]:
    """Return the paper's encodings in the order of its search: none, counts, then 1, 2, ... earlier events."""
    return [Encoding(counts=False), Encoding(), *(Encoding(counts=False, lags=n + 1) for n in range(most_lags))]


def search_history(error: Callable[[Encoding], float], most_lags: int) -> Encoding:
    """Return the best encoding seen until two steps in a row have gained less than 1% on the one before."""
    errors: dict[Encoding, float] = {}
    previous, idle = float("inf"), 0
    for encoding in histories(most_lags):
        errors[encoding] = error(encoding)
        idle = 0 if errors[encoding] < previous * (1 - MIN_GAIN) else idle + 1
        previous = errors[encoding]
        if idle == PATIENCE:
            break
    return min(errors, key=errors.__getitem__)


def halve(candidates: Sequence[Candidate], error: Callable[[Candidate, int], float], factor: int = 2) -> Candidate:
    """Successive halving (Jamieson and Talwalkar, 2016): keep the best one in `factor`, until one is left.

    `error` is told how many candidates are left, so that it can spend more on each as they get fewer.
    """
    left = list(candidates)
    while (rivals := len(left)) > 1:
        left = sorted(left, key=lambda candidate: error(candidate, rivals))[: -(-rivals // factor)]
    return left[0]
