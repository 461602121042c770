"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019). torch's own imports its compiler: over a second."""

import torch
from torch import Tensor

MEAN_DECAY, SQUARE_DECAY = 0.9, 0.999
WEIGHT_DECAY = 0.05
EPSILON = 1e-8


class AdamW:
    """w <- (1 - rate * decay) w - rate m / (sqrt(v) + eps), for running means m of the gradient and v of its square."""

    def __init__(self, weights: Tensor, rate: float) -> None:
        self.weights, self.rate, self.steps = weights, rate, 0
        self.mean, self.square = torch.zeros_like(weights), torch.zeros_like(weights)

    def step(self, gradient: Tensor) -> None:
        self.steps += 1
        self.mean.lerp_(gradient, 1 - MEAN_DECAY)
        self.square.lerp_(gradient.square(), 1 - SQUARE_DECAY)
        # Both means began at zero, which these divisions undo.
        spread = (self.square / (1 - SQUARE_DECAY**self.steps)).sqrt_().add_(EPSILON)
        self.weights.mul_(1 - self.rate * WEIGHT_DECAY)
        self.weights.addcdiv_(self.mean, spread, value=-self.rate / (1 - MEAN_DECAY**self.steps))
