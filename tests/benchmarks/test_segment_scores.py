import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruptures.metrics import precision_recall, randindex

from benchmarks.segments.distribution import distribution_segments
from benchmarks.segments.scores import change_point_scores, entropic_relevance
from pipeline.core.moments import Moments
from pipeline.explain.segmentation import Segments
from tests.sequence_models import loans

cuts = st.sets(st.integers(1, 19), min_size=1, max_size=8).map(sorted)


@given(cuts, cuts)
def test_change_point_scores_equal_those_of_ruptures(found, true):
    segments = [Segments.opening_at(np.isin(np.arange(20), places), np.array([20])) for places in (found, true)]
    scores, ends = change_point_scores(*segments), ([*true, 20], [*found, 20])
    assert scores["Rand index"] == pytest.approx(randindex(*ends))
    assert (scores["Precision"], scores["Recall"]) == pytest.approx(precision_recall(*ends, margin=1))


def test_entropic_relevance_counts_the_bits_of_each_choice():
    # Three of the four traces go on from 0 to 1, and one stops there.
    bits = entropic_relevance(np.array([0, 1, 0, 1, 0, 1, 0]), np.array([2, 2, 2, 1]))
    assert bits == pytest.approx([np.log2(4 / 3)] * 3 + [2])


def test_the_distribution_baseline_makes_the_papers_number_of_segments():
    prefixes = Moments.prefixes(loans())
    prefixes = prefixes[::40]
    assert (
        distribution_segments(prefixes).counts.tolist()
        == np.minimum(prefixes.length, np.maximum(10, prefixes.length // 2)).tolist()
    )
