"""The paper's setting: a yes/no outcome, forecast from prefixes of one length that do not show it yet."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks.datasets import load
from pipeline.core.arrays import Array
from pipeline.core.event_log import EventLog
from pipeline.core.moments import Moments
from pipeline.explain.segment_shap import SegmentExplainer
from pipeline.explain.segmentation import Segmenter
from pipeline.features.plan import FeaturePlan
from pipeline.kpis import define_kpi
from pipeline.kpis.base import has_activity
from pipeline.logs.endings import EndingOptions, learn_endings, mark_endings
from pipeline.logs.reading import ReadOptions, read_log
from pipeline.models.calibration import Calibration
from pipeline.models.forecaster import Forecaster
from pipeline.models.lstm import LstmPredictor
from pipeline.models.predictor import Effort
from pipeline.targets.examples import Examples

TEST_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    log: EventLog
    kpi: str
    events: int
    revealing: tuple[str, ...]
    """Activities that give the outcome away."""


@dataclass(frozen=True, eq=False)
class Trial:
    """A study's trained model, and the test cases' prefixes."""

    name: str
    explainer: SegmentExplainer
    lstm: LstmPredictor
    prefixes: Moments
    training_prefixes: Moments

    @cached_property
    def chances(self) -> Array:
        return self.explainer.forecaster.forecast(self.prefixes).values

    @cached_property
    def truth(self) -> Array:
        return self.explainer.forecaster.kpi.truth(self.prefixes)


def bpic2015(*, reveals: bool) -> Study:
    """The paper's share of positive prefixes is met only if the response is not taken to reveal the outcome."""
    trigger, response = "send confirmation receipt", "retrieve missing data"
    log = load("BPIC 2015-1", all_finished=True)
    name, revealing = ("BPIC 2015-1, undecided", (response,)) if reveals else ("BPIC 2015-1", ())
    return Study(name, log, f"follows:{trigger}->{response}", 30, revealing)


def bpic2012() -> Study:
    log = _with_any(load("BPIC 2012", all_finished=True), ("A_CANCELLED", "A_APPROVED"))
    revealing = ("A_CANCELLED", "A_APPROVED", "A_REGISTERED", "A_ACTIVATED", "O_ACCEPTED")
    return Study("BPIC 2012", log, "occurs:A_CANCELLED", 15, revealing)


def bpic2017(file: Path, events: int) -> Study:
    # The paper counts every lifecycle row as an event.
    log = read_log(file, ReadOptions(lifecycle="")).log
    log = mark_endings(log, learn_endings(log, EndingOptions(all_finished=True)))[0]
    log = _with_any(log, ("A_Cancelled", "A_Pending"))
    return Study("BPIC 2017", log, "occurs:A_Cancelled", events, ("A_Cancelled", "A_Pending", "O_Accepted"))


def run(study: Study, effort: Effort, seed: int) -> Trial:
    """Train on the activities and times of a random four fifths of the cases of ordinary length."""
    lengths = np.diff(study.log.bounds)
    shortest, longest = np.quantile(lengths, [0.05, 0.95])
    cases = np.random.default_rng(seed).permutation(np.flatnonzero((lengths >= shortest) & (lengths <= longest)))
    test, training = (study.log.select(np.sort(part)) for part in np.split(cases, [int(TEST_SHARE * len(cases))]))
    kpi = define_kpi(study.kpi, training)
    prefixes = _undecided(training, study)
    examples = Examples(prefixes, kpi.truth(prefixes), np.ones(len(prefixes)))
    lstm = LstmPredictor.fit(examples, FeaturePlan.of(training, kpi, []), effort, seed)
    # The paper does not limit the number of segments.
    segmenter = Segmenter.learn(training).model_copy(update={"most_segments": study.events})
    tested = _undecided(test, study)
    explainer = SegmentExplainer(Forecaster("lstm", lstm, Calibration()), segmenter)
    return Trial(study.name, explainer, lstm, *(some[some.length == study.events] for some in (tested, prefixes)))


def _undecided(log: EventLog, study: Study) -> Moments:
    """Return the prefixes, up to the study's length, that do not show the outcome."""
    prefixes = Moments.prefixes(log)
    return prefixes[(prefixes.length <= study.events) & (prefixes.last_row(has_activity(log, study.revealing)) < 0)]


def _with_any(log: EventLog, activities: tuple[str, ...]) -> EventLog:
    return log.select(np.unique(log.case_of[has_activity(log, activities)]))
