"""The paper's own tools, ruptures and shap, on our costs and our network."""

from dataclasses import replace

import numpy as np
import ruptures
import shap

from pipeline.core.arrays import Array
from pipeline.features.channels import UNKNOWN
from pipeline.features.sequences import Sequences
from pipeline.models.forecaster import Forecaster
from pipeline.models.lstm import LstmPredictor
from pipeline.models.predictor import one_vs_rest_logit


class StepCost(ruptures.base.BaseCost):
    """A difference of running sums, the fastest cost that ruptures can be given."""

    model, min_size = "steps", 2

    def fit(self, signal: Array) -> "StepCost":
        self.signal, self.reached = signal, np.cumsum(signal).tolist()
        return self

    def error(self, start: int, end: int) -> float:
        return self.reached[end - 1] - self.reached[start]


def pelt_cuts(costs: Array, penalty: float) -> list[int]:
    """Return where ruptures' PELT opens new segments in one case."""
    return ruptures.Pelt(custom_cost=StepCost(), min_size=2, jump=1).fit(costs).predict(pen=penalty)[:-1]


def masked_forecasts(forecaster: Forecaster, moment: Sequences, kept: Array, label: int = 0) -> Array:
    """Return one moment's forecast for each row of `kept`, with ordinary events in place of the others."""
    lstm = forecaster.predictor
    assert isinstance(lstm, LstmPredictor)
    encoder, count = lstm.stored.encoder, int(moment.completed[0])
    ordinary = np.array(encoder.ordinary_event, dtype=np.float32)
    events = np.where(kept[:, :count, None], moment.padded(moment.first, moment.completed)[0, :count], ordinary)
    copies = replace(
        moment[np.zeros(len(kept), dtype=int)],
        events=events.reshape(-1, len(ordinary)),
        first=np.arange(len(kept)) * count,
        current=np.where(kept[:, -1:], moment.current, np.where(encoder.known_at_start, ordinary, UNKNOWN)),
    )
    return forecaster.link(one_vs_rest_logit(lstm.read(copies), np.full(len(kept), label)))


def kernel_shap(
    forecaster: Forecaster, moment: Sequences, sizes: Array, label: int = 0, coalitions: int | str = "auto"
) -> Array:
    """Return `shap.KernelExplainer`'s values for one moment's segments."""

    def model(masks: Array) -> Array:
        return masked_forecasts(forecaster, moment, np.repeat(masks > 0, sizes, axis=1), label)

    explainer = shap.KernelExplainer(model, np.zeros((1, len(sizes))))
    return explainer.shap_values(np.ones(len(sizes)), nsamples=coalitions, l1_reg=False, silent=True)
