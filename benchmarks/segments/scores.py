"""How good a segmentation is."""

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.explain.segmentation import Segments


def change_point_scores(found: Segments, true: Segments) -> dict[str, float]:
    """Return means over the cases. A cut counts only at the exact position; no cuts at all score 0."""
    lengths = np.bincount(true.moment, true.sizes).astype(int)
    found_opens, true_opens = _opens(found), _opens(true)
    hits = Segments.opening_at(found_opens & true_opens, lengths).counts - 1
    finest = Segments.opening_at(found_opens | true_opens, lengths)
    disagreeing = _pairs(found) + _pairs(true) - 2 * _pairs(finest)
    cuts, true_cuts = found.counts - 1, true.counts - 1
    return {
        "Rand index": np.mean(1 - disagreeing / (lengths * (lengths - 1) / 2)),
        "Precision": np.mean(hits / np.maximum(cuts, 1)),
        "Recall": np.mean(hits / np.maximum(true_cuts, 1)),
        "F1": np.mean(2 * hits / np.maximum(cuts + true_cuts, 1)),
    }


def entropic_relevance(activities: Array, lengths: Array) -> Array:
    """Return the bits that each trace takes under the directly-follows graph of them all, with start and end.

    Every trace fits that graph, so none needs the background code.
    """
    border = -1
    walk = np.append(border, np.insert(activities.astype(int), np.cumsum(lengths), border))
    steps = pd.DataFrame({"from": walk[:-1], "to": walk[1:]})
    chances = steps.groupby(["from", "to"]).transform("size") / steps.groupby("from").transform("size")
    return np.bincount(np.repeat(np.arange(len(lengths)), lengths + 1), -np.log2(chances))


def _opens(segments: Segments) -> Array:
    return np.isin(np.arange(segments.sizes.sum()), np.cumsum(segments.sizes) - segments.sizes)


def _pairs(segments: Segments) -> Array:
    """Return how many pairs of each case's events share a segment."""
    return np.bincount(segments.moment, segments.sizes * (segments.sizes - 1) / 2)
