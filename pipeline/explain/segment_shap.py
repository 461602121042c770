"""Shapley values of a case's segments, against the same case with ordinary events in their place."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pipeline.core import shapley
from pipeline.core.arrays import Array, chunks
from pipeline.core.moments import Moments
from pipeline.core.threads import in_threads
from pipeline.explain.explanation import Explanation
from pipeline.explain.segmentation import Segmenter, Segments
from pipeline.features.sequences import Sequences
from pipeline.models.forecaster import Forecaster
from pipeline.models.predictor import SequencePredictor, one_vs_rest_logit

MAX_EXACT = 15
EXACT_STEPS = 1_000_000
"""A case is solved exactly if the LSTM has to read no more steps than this for it: about a second."""
SAMPLED_STEPS, MIN_PAIRS, MAX_PAIRS = 1_000_000, 2, 32
"""Otherwise its segments join in as many random orders, each also reversed, as these steps allow."""
COALITIONS_AT_ONCE = 131_072


@dataclass(frozen=True, eq=False)
class SegmentExplainer:
    """An LSTM's forecaster, with the segmenter of the same log."""

    forecaster: Forecaster
    segmenter: Segmenter

    def explain(self, moments: Moments, classes: Array, segments: Segments | None = None) -> Explanation:
        """Return the effects of these segments, or else of the control-flow ones.

        The players are segment, first_event, last_event (all from 1), and error: the standard error of a sampled
        effect, and 0 for an exact one. The clock and the case's attributes stay fixed, so the base is the case's own.
        """
        segments = segments or self.segmenter.segment(moments)
        kpi, counts = self.forecaster.kpi, segments.counts
        sequences = self._lstm.encode(moments)
        so_far, certain = kpi.so_far(moments), kpi.certain(moments)
        forecasts = self.forecaster.forecast(moments, classes).values
        base, effects, errors = np.ones(len(moments)), np.zeros(len(segments.moment)), np.zeros(len(segments.moment))
        offsets, orders = np.cumsum(counts) - counts, _pairs_of_orders(segments, moments.length)
        batches = []
        for count, pairs in sorted({*zip(counts[~certain].tolist(), orders[~certain].tolist(), strict=True)}):
            alike = np.flatnonzero((counts == count) & (orders == pairs) & ~certain)
            estimator = shapley.sampled(count, pairs, self._lstm.seed) if pairs else shapley.exact(count)
            # An embedded event takes at most the memory of 32 coalitions' scores.
            room = np.maximum(len(estimator.coalitions), moments.length[alike] * 32)
            batches += [(alike[some], estimator) for some in chunks(room, COALITIONS_AT_ONCE)]

        def share(work: tuple[Array, shapley.Estimator]) -> None:
            batch, estimator = work
            players = offsets[batch, None] + np.arange(counts[batch[0]])
            sizes = segments.stop[players] - segments.first[players]
            logits = self._logits(sequences[batch], classes[batch], sizes, estimator.coalitions)
            worth = so_far[batch, None] + self.forecaster.link_at(moments[batch])(logits)
            # The same number up to single precision, but this one is shown.
            worth[:, -1] = forecasts[batch]
            base[batch] = worth[:, 0]
            effects[players], errors[players] = estimator.share(worth)

        in_threads(share, batches[::-1])  # The most segments take longest, so they begin.
        accrued = self._accrued(moments, segments)
        base -= np.bincount(segments.moment, accrued, minlength=len(moments))
        table = pd.DataFrame(
            {"moment": segments.moment, "player": np.arange(len(effects)), "effect": effects + accrued}
        )
        return Explanation(base, table, segments.table().assign(error=errors))

    @property
    def _lstm(self) -> SequencePredictor:
        assert isinstance(self.forecaster.predictor, SequencePredictor)
        return self.forecaster.predictor

    def _accrued(self, moments: Moments, segments: Segments) -> Array:
        """Return what each segment has cost beyond ordinary events. Costs just add up, so that is its share of them."""
        own = moments[segments.moment]
        before, after = (
            replace(own, stop=np.minimum(own.first + events, own.stop), current=np.full(len(own), -1))
            for events in (segments.first, segments.stop)
        )
        ordinary = self._lstm.ordinary_accrual * (after.completed - before.completed)
        return self.forecaster.kpi.so_far(after) - self.forecaster.kpi.so_far(before) - ordinary

    def _logits(self, sequences: Sequences, classes: Array, sizes: Array, coalitions: Array) -> Array:
        scores = self._lstm.without_segments(sequences, sizes, coalitions)
        return one_vs_rest_logit(scores, np.repeat(classes, len(coalitions))).reshape(len(sizes), -1)


def _pairs_of_orders(segments: Segments, lengths: Array) -> Array:
    """Return how many to sample for each moment, or 0 where the values are exact."""
    affordable = np.clip(SAMPLED_STEPS // (segments.counts * lengths), MIN_PAIRS, MAX_PAIRS)
    return np.where(exact_steps(segments) <= EXACT_STEPS, 0, affordable)


def exact_steps(segments: Segments) -> Array:
    """Return how many steps the LSTM reads for each moment's exact values: each segment doubles the branches."""
    steps = np.bincount(segments.moment, segments.sizes * 2.0 ** np.minimum(segments.numbers + 1, MAX_EXACT))
    return np.where(segments.counts <= MAX_EXACT, steps, np.inf)
