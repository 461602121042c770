"""Training with early stopping, and the sweep over settings. Work is counted in steps read, so runs repeat."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from threading import Lock
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.core.arrays import Array
from pipeline.core.progress import Progress, within
from pipeline.features.sequences import SequenceEncoder, Sequences
from pipeline.kpis import Kpi, Quantity
from pipeline.models.lstm.adamw import AdamW
from pipeline.models.lstm.batches import Batch, by_length
from pipeline.models.lstm.network import Network, Settings
from pipeline.models.search import halve

SWEEP = [
    Settings(layers=layers, embedding=embedding, hidden=hidden, learning_rate=rate)
    for layers, embedding, hidden, rate in product(
        (1, 2, 3), (32, 64, 128), (64, 128), (Settings().learning_rate, 1e-4, 5e-5, 1e-5)
    )
]
"""The paper's grid, and our own learning rate beside its three."""

SWEEP_FACTOR = 4
BATCHES_A_ROUND = 40
BATCH_OVERHEAD = 600
"""What a batch costs however small it is, in steps."""
BLURRED_SHARE = 0.25
MAX_GRADIENT = 1.0
SEEDING = Lock()
"""torch draws the first weights from one generator, which all threads share."""


class Patience(NamedTuple):
    """Training stops once this many rounds together have lowered the validation loss by less than a share of it."""

    rounds: int
    gain: float


@dataclass(frozen=True, eq=False)
class Dataset:
    sequences: Sequences
    targets: Array
    """On the network's scale."""
    weights: Array

    def __getitem__(self, index: Array) -> Self:
        return type(self)(self.sequences[index], self.targets[index], self.weights[index])


class Trainer:
    """One network in training. `best` is the running average of its weights at the lowest validation loss."""

    def __init__(
        self, network: Network, kpi: Kpi, dataset: Dataset, validation: Dataset, patience: Patience, seed: int
    ) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.kpi, self.dataset, self.patience = kpi, dataset, patience
        parts = [validation[moments] for moments in by_length(validation.sequences)]
        self.validation = [(Batch.of(part.sequences, self.device), part) for part in parts]
        self.best = deepcopy(network)
        self.network, self.average = deepcopy(network).to(self.device), deepcopy(network).to(self.device)
        self.weights, self.mean_weights = _flattened(self.network), _flattened(self.average)
        self.optimiser = AdamW(self.weights, network.settings.learning_rate)
        self.rng = np.random.default_rng(seed)
        self.batches = self._batches()
        self.lowest = [self._validate()]
        """The best validation loss so far, at the start and after each round."""

    @property
    def loss(self) -> float:
        return self.lowest[-1]

    @property
    def has_settled(self) -> bool:
        rounds, gain = self.patience
        return len(self.lowest) > rounds and self.loss >= (1 - gain) * self.lowest[-1 - rounds]

    def train(self, work: float, progress: Progress) -> None:
        done = 0
        while done < work and not self.has_settled:
            progress("Training the sequence model", done / work)
            done += sum(self._step(*next(self.batches)) for _ in range(BATCHES_A_ROUND))
            if (loss := self._validate()) < self.loss:
                self.best.load_state_dict(self.average.state_dict())
            self.lowest.append(min(self.loss, loss))

    def _batches(self) -> Iterator[tuple[Dataset, float]]:
        """Yield batches for ever, each with the weight of an average one."""
        cases = len(np.unique(self.dataset.sequences.first))
        while True:
            epoch = by_length(self.dataset.sequences, int(np.clip(cases // BATCHES_A_ROUND, 24, 128)), self.rng)
            for number in self.rng.permutation(len(epoch)):
                yield self.dataset[epoch[number]], self.dataset.weights.sum() / len(epoch)

    def _step(self, dataset: Dataset, usual_weight: float) -> int:
        batch = self._blurred(Batch.of(dataset.sequences, self.device))
        loss = self._loss(self.network(batch), dataset) / usual_weight
        gradients = torch.autograd.grad(loss, list(self.network.parameters()), materialize_grads=True)
        gradient = nn.utils.parameters_to_vector(one.contiguous() for one in gradients)
        self.optimiser.step(gradient / gradient.norm().clip(min=MAX_GRADIENT))
        self.mean_weights.lerp_(self.weights, 2 / BATCHES_A_ROUND)
        return batch.events.shape[0] * batch.events.shape[1] + len(batch.case) // 2 + BATCH_OVERHEAD

    def _blurred(self, batch: Batch) -> Batch:
        """Hide a few inputs, and in some cases many, so that the network learns what to say without them.

        That is what unseen values and the influencers ask of it, and it keeps it from learning cases by heart.
        """
        cases = len(batch.events)
        rates = np.where(self.rng.random(cases) < BLURRED_SHARE, self.rng.random(cases), 0.02)
        by_moment = rates[batch.case.cpu().numpy(), None]

        def hide(positions: Tensor, rate: Array) -> Tensor:
            return positions * torch.as_tensor(self.rng.random(positions.shape) >= rate, device=self.device)

        return batch._replace(
            events=hide(batch.events, rates[:, None, None]),
            current=hide(batch.current, by_moment),
            context=hide(batch.context, by_moment),
        )

    def _loss(self, outputs: Tensor, dataset: Dataset) -> Tensor:
        targets, weights = (outputs.new_tensor(values) for values in (dataset.targets, dataset.weights))
        if isinstance(self.kpi, Quantity):
            return weights @ (outputs[:, 0] - targets).abs()
        if self.kpi.classes:
            return weights @ functional.cross_entropy(outputs, targets.long(), reduction="none")
        return weights @ functional.binary_cross_entropy_with_logits(outputs[:, 0], targets, reduction="none")

    @torch.no_grad()
    def _validate(self) -> float:
        return sum(float(self._loss(self.average(batch), part)) for batch, part in self.validation)


def _flattened(network: Network) -> Tensor:
    """Move all weights into one vector, and return it. A step then takes a few calls, not a few for each layer."""
    weights = nn.utils.parameters_to_vector(network.parameters()).detach()
    nn.utils.vector_to_parameters(weights, network.parameters())
    return weights


def new_network(encoder: SequenceEncoder, settings: Settings, seed: int) -> Network:
    with SEEDING, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return Network(encoder, settings)


def sweep(trainers: list[Trainer], work: float, progress: Progress) -> Trainer:
    """Return the best of the candidates: each stage shares the same work among the better quarter of the last."""
    stages = np.ceil(np.emath.logn(SWEEP_FACTOR, len(trainers)))

    def loss(trainer: Trainer, rivals: int) -> float:
        done = 1 - rivals / len(trainers)
        trainer.train(work / stages / rivals, within(progress, done, done))
        return trainer.loss

    return halve(trainers, loss, SWEEP_FACTOR)
