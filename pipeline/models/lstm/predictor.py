"""The LSTM as a Predictor."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel

from pipeline.core.arrays import Array
from pipeline.core.moments import Moments
from pipeline.core.progress import Progress, silent, within
from pipeline.features.feature import Feature
from pipeline.features.plan import FeaturePlan
from pipeline.features.sequences import SequenceEncoder, Sequences
from pipeline.kpis import Quantity
from pipeline.models.lstm.attribution import InfluencerGame
from pipeline.models.lstm.batches import Batch, by_length
from pipeline.models.lstm.network import Network, Settings, one_thread
from pipeline.models.lstm.scale import Scale
from pipeline.models.lstm.training import SWEEP, Dataset, Patience, Trainer, new_network, sweep
from pipeline.models.lstm.tree_walk import walk
from pipeline.models.predictor import Attribution, Effort, one_vs_rest_logit
from pipeline.targets.examples import Examples

VALIDATION_SHARE = 0.15


class Budget(NamedTuple):
    """The amounts are in steps read."""

    candidates: list[Settings]
    events: int
    """The most to learn from."""
    training: int
    patience: tuple[Patience, Patience]
    """For a new network, which may take a while to catch on, and for one that goes on from an earlier one."""
    explaining: int
    """For one moment's influencers."""


BRISK = Patience(3, 0.015), Patience(2, 0.01)
PATIENT = Patience(6, 0.002), Patience(6, 0.002)
BUDGETS = {
    "quick": Budget([Settings(hidden=32, embedding=16, learning_rate=1e-2)], 100_000, 200_000, PATIENT, 200),
    "standard": Budget([Settings()], 1_000_000, 8_000_000, BRISK, 3000),
    "thorough": Budget(SWEEP, 2_000_000, 20_000_000, PATIENT, 10_000),
}


class Stored(BaseModel, frozen=True):
    encoder: SequenceEncoder
    settings: Settings
    scale: Scale | None
    """For numbers."""
    usual_scores: tuple[float, ...] = ()
    """The mean over the training examples."""
    ordinary_accrual: float
    effort: Effort
    seed: int


@dataclass(eq=False)
class LstmPredictor:
    plan: FeaturePlan
    stored: Stored
    network: Network

    @cached_property
    def _game(self) -> InfluencerGame:
        return InfluencerGame(self.stored.encoder, self.network, self.scores, self.stored.seed)

    @property
    def features(self) -> list[Feature]:
        return self._game.features

    @classmethod
    def fit(
        cls,
        examples: Examples,
        plan: FeaturePlan,
        effort: Effort,
        seed: int,
        progress: Progress = silent,
        previous: Self | None = None,
    ) -> Self:
        budget = BUDGETS[effort]
        examples = _within(examples, budget.events, seed)
        encoder = (previous.stored.encoder if previous else SequenceEncoder(plan=plan)).extended(examples.moments)
        scale = Scale.of(examples.targets, examples.weights) if isinstance(plan.kpi, Quantity) else None
        scale = previous.stored.scale if previous else scale
        targets = scale.squeeze(examples.targets) if scale else examples.targets
        dataset = Dataset(encoder.encode(examples.moments), targets, examples.weights / examples.weights.mean())
        aside = _set_aside(examples.moments, seed)
        parts = (dataset[~aside], dataset[aside]) if 0 < aside.sum() < len(aside) else (dataset, dataset)

        def trainer(settings: Settings) -> Trainer:
            network = new_network(encoder, settings, seed)
            if previous:
                network.take_over(previous.network)
            return Trainer(network, plan.kpi, *parts, budget.patience[previous is not None], seed)

        with one_thread:
            candidates = [previous.stored.settings] if previous else budget.candidates
            searching = 0.6 * (len(candidates) > 1)
            best = sweep([trainer(one) for one in candidates], budget.training, within(progress, 0, searching))
            best.train(budget.training, within(progress, searching, 1))
        seen = examples.moments.compact()
        accrual = plan.kpi.so_far(seen).sum() / max(seen.completed.sum(), 1)
        network = best.best
        stored = Stored(
            encoder=encoder, settings=network.settings, scale=scale, ordinary_accrual=accrual, effort=effort, seed=seed
        )
        usual = np.average(cls(plan, stored, network).read(dataset.sequences), axis=0, weights=dataset.weights)
        return cls(plan, stored.model_copy(update={"usual_scores": tuple(usual.tolist())}), network)

    @staticmethod
    def takes_over(effort: Effort) -> bool:
        return True

    @property
    def seed(self) -> int:
        return self.stored.seed

    @property
    def ordinary_accrual(self) -> float:
        return self.stored.ordinary_accrual

    @property
    def rough(self) -> Self:
        return replace(self, stored=self.stored.model_copy(update={"effort": "quick"}))

    def encode(self, moments: Moments) -> Sequences:
        return self.stored.encoder.encode(moments)

    def predict(self, moments: Moments) -> Array:
        return self.read(self.encode(moments))

    def attribute(self, moments: Moments, classes: Array) -> Attribution:
        sequences = self.encode(moments)
        base = one_vs_rest_logit(np.tile(self.stored.usual_scores, (len(moments), 1)), classes)
        moved = one_vs_rest_logit(self.read(sequences), classes) - base
        return Attribution(base, self._game.share(sequences, classes, moved, BUDGETS[self.stored.effort].explaining))

    def without_segments(self, sequences: Sequences, sizes: Array, coalitions: Array) -> Array:
        return self.scores(walk(self.network, self.stored.encoder, sequences, sizes, coalitions))

    def scores(self, outputs: torch.Tensor) -> Array:
        """Return the network's outputs as `predict` gives them."""
        values = outputs.numpy().astype(float)
        return self.stored.scale.stretch(values) if self.stored.scale else values

    def save_weights(self, path: Path) -> None:
        torch.save(self.network.state_dict(), path)

    @classmethod
    def restore(cls, stored: bytes, weights: Path) -> Self:
        learned = Stored.model_validate_json(stored)
        network = new_network(learned.encoder, learned.settings, learned.seed)
        network.load_state_dict(torch.load(weights, weights_only=True))
        return cls(learned.encoder.plan, learned, network)

    @one_thread
    @torch.no_grad()
    def read(self, sequences: Sequences) -> Array:
        """Return the scores of moments that are already encoded."""
        scores = np.zeros((len(sequences), self.network.outputs))
        for moments in by_length(sequences):
            scores[moments] = self.scores(self.network(Batch.of(sequences[moments])))
        return scores


def _within(examples: Examples, events: int, seed: int) -> Examples:
    """Return the examples of as many random cases as hold about this many events."""
    moments = examples.moments
    cases = np.random.default_rng(seed).permutation(np.unique(moments.case))
    sizes = np.diff(moments.log.bounds)[cases]
    return examples[np.isin(moments.case, cases[np.cumsum(sizes) - sizes < events])]


def _set_aside(moments: Moments, seed: int) -> Array:
    # Going by the id keeps a warm start from being validated on cases that it has already learned.
    hashes = pd.util.hash_array(moments.case_ids.astype(object), hash_key=f"{seed % 10**16:016d}")
    return hashes % 1000 < 1000 * VALIDATION_SHARE
