"""The paper's Tables 2 and 3 on a real log."""

import numpy as np
import pandas as pd

from benchmarks.segments.distribution import distribution_segments
from benchmarks.segments.references import masked_forecasts
from benchmarks.segments.scores import entropic_relevance
from benchmarks.segments.studies import Trial
from pipeline.core.arrays import Array
from pipeline.explain.segmentation import Segments, single_events

TOP_PATTERNS = 10
PERTURBED_SHARE = 0.4
RANDOM_CHOICES = 10
MAX_PERTURBED_CASES = 300


def segmentation(trial: Trial) -> pd.DataFrame:
    prefixes = trial.prefixes
    segments = trial.explainer.segmenter.segment(prefixes)
    activities = prefixes.log.events["activity"].cat.codes.to_numpy()[prefixes.rows()]
    whole, by_segment = entropic_relevance(activities, prefixes.length), entropic_relevance(activities, segments.sizes)
    patterns = _patterns(segments, activities)
    flagged, true = trial.chances > 0.5, trial.truth == 1
    samples = {"TP": flagged & true, "FP": flagged & ~true, "TN": ~flagged & ~true, "FN": ~flagged & true}
    columns = {}
    for name, cases in (samples | {"All": true | ~true}).items():
        sizes = pd.Series(patterns[cases]).value_counts()
        columns[name] = {
            "Prefixes": str(cases.sum()),
            "Segments": _spread(segments.counts[cases]),
            "Segment length": _spread((prefixes.length / segments.counts)[cases]),
            "Top-10 pattern coverage": f"{sizes.head(TOP_PATTERNS).sum() / cases.sum():.0%}" if cases.any() else "–",
            "Patterns": str(len(sizes)),
            "Bits a prefix, whole": _spread(whole[cases]),
            "Bits a segment": _spread(by_segment[cases[segments.moment]]),
            "Bits a prefix, in segments": _spread(np.bincount(segments.moment, by_segment)[cases]),
        }
    return pd.DataFrame(columns).reset_index(names=trial.name)


def faithfulness(trial: Trial, seed: int) -> pd.DataFrame:
    """Replace the top segments (RPCI), all the others (RPCU), or as many random ones, and see the forecast move."""
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.permutation(len(trial.prefixes))[:MAX_PERTURBED_CASES])
    prefixes, chances = trial.prefixes[chosen], trial.chances[chosen]
    ways = {
        "Per event": single_events(prefixes, prefixes.length.max()),
        "Distribution-based": distribution_segments(prefixes),
        "Control flow": trial.explainer.segmenter.segment(prefixes),
    }
    rows = []
    for way, segments in ways.items():
        effects = trial.explainer.explain(prefixes, np.zeros(len(prefixes), dtype=int), segments).effects["effect"]
        taken, changes = _perturb(trial, chosen, segments, effects.to_numpy(), rng)
        for label in np.unique(chances > 0.5):
            cases = (chances > 0.5) == label
            top, rest, random = changes[cases].T
            rows.append(
                {
                    trial.name: way,
                    "Class": f"{label:d} ({cases.sum()})",
                    "k": f"{taken[cases].mean():.1f}",
                    "RPCI": _spread(top / chances[cases], 3),
                    "RPCU": _spread(rest / chances[cases], 3),
                    "RPC, random": _spread(random / chances[cases], 3),
                    "Change, top": top.mean(),
                    "Change, others": rest.mean(),
                    "Change, random": random.mean(),
                }
            )
    return pd.DataFrame(rows)


def _perturb(
    trial: Trial, chosen: Array, segments: Segments, effects: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return each case's number of top segments, and the absolute change without the top, other and random ones."""
    sequences = trial.lstm.stored.encoder.encode(trial.prefixes[chosen])
    taken, changes = [], []
    for case, chance in enumerate(trial.chances[chosen]):
        own = segments.moment == case
        sizes = segments.sizes[own]
        top = _covering(np.argsort(-np.abs(effects[own]), kind="stable"), sizes)
        random = [~_covering(rng.permutation(len(sizes)), sizes) for _ in range(RANDOM_CHOICES)]
        kept = np.repeat([~top, top, *random], sizes, axis=1)
        moved = np.abs(masked_forecasts(trial.explainer.forecaster, sequences[case : case + 1], kept) - chance)
        taken.append(top.sum())
        changes.append([*moved[:2], moved[2:].mean()])
    return np.array(taken), np.array(changes)


def _covering(order: Array, sizes: Array) -> Array:
    """Mark segments in this order until they cover the perturbed share of the events."""
    before = np.cumsum(sizes[order]) - sizes[order]
    return np.isin(np.arange(len(sizes)), order[before < round(PERTURBED_SHARE * sizes.sum())])


def _spread(values: Array, digits: int = 2) -> str:
    return f"{values.mean():.{digits}f} ± {values.std():.{digits}f}" if len(values) else "–"


def _patterns(segments: Segments, activities: Array) -> Array:
    """Return a number for each prefix, equal where the steps across their cuts are: the paper's patterns."""
    opening = np.cumsum(segments.sizes) - segments.sizes
    steps = pd.Series([(activities[at - 1], activities[at]) for at in opening]).where(segments.first > 0, None)
    return pd.factorize(steps.groupby(segments.moment).agg(tuple))[0]
