"""The paper's distribution-based baseline: windows by time gaps, split further where the events change most."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.explain.segmentation import Segments

SHORTEST_WINDOW, LONGEST_WINDOW = 3, 5
MEASURED_EVENTS = 4


def distribution_segments(prefixes: Moments) -> Segments:
    log = prefixes.log
    activities = log.events["activity"].cat.codes.to_numpy()
    cases = np.split(prefixes.rows(), np.cumsum(prefixes.length)[:-1])
    opens = [_opens(activities[rows], np.diff(log.ends[rows], prepend=log.ends[rows[0]])) for rows in cases]
    return Segments.opening_at(np.concatenate(opens), prefixes.length)


def _opens(activities: Array, gaps: Array) -> Array:
    length = len(gaps)
    opens, start = np.arange(length) == 0, 0
    while length - start > LONGEST_WINDOW:
        ends = np.arange(start + SHORTEST_WINDOW, min(start + LONGEST_WINDOW, length - SHORTEST_WINDOW) + 1)
        start = ends[gaps[ends].argmax()]
        opens[start] = True

    times = np.log1p(gaps)
    times = times / (times.std() or 1)
    kernel = np.exp(-(activities[:, None] != activities).astype(float) - (times[:, None] - times) ** 2 / 2)
    candidates = np.flatnonzero(~opens)
    discrepancies = np.array([_discrepancy(kernel, place) for place in candidates.tolist()])
    wanted = min(max(10, length // 2), 30)
    opens[candidates[np.argsort(-discrepancies, kind="stable")[: max(0, wanted - opens.sum())]]] = True
    return opens


def _discrepancy(kernel: Array, place: int) -> float:
    """Return the squared maximum mean discrepancy between the events on either side of a place."""
    left, right = slice(max(0, place - MEASURED_EVENTS), place), slice(place, place + MEASURED_EVENTS)
    return kernel[left, left].mean() + kernel[right, right].mean() - 2 * kernel[left, right].mean()
