"""Shapley values of many games at once: which coalitions to play, and what their worth says about each player."""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import Protocol

import numpy as np

from pipeline.core.arrays import Array


class Estimator(Protocol):
    @property
    def coalitions(self) -> Array:
        """A row of yes or no for each coalition, without repeats: the empty one first and the full one last."""

    def share(self, worth: Array) -> tuple[Array, Array]:
        """From each game's worth of each coalition, return its players' values and their standard errors.

        A game's values add up to the worth of the full coalition less that of the empty one.
        """


@dataclass(frozen=True, eq=False)
class Exact:
    coalitions: Array
    weights: Array

    def share(self, worth: Array) -> tuple[Array, Array]:
        values = (worth - worth[:, :1]) @ self.weights
        return values, np.zeros_like(values)


@dataclass(frozen=True, eq=False)
class Sampled:
    coalitions: Array
    before: Array
    after: Array
    """By direction, order and player: the coalition that the player joins, and the one that this makes."""

    def share(self, worth: Array) -> tuple[Array, Array]:
        gains = (worth[:, self.after] - worth[:, self.before]).mean(axis=1)
        pairs = gains.shape[1]
        errors = gains.std(axis=1, ddof=1) / np.sqrt(pairs) if pairs > 1 else np.full_like(gains[:, 0], np.nan)
        return gains.mean(axis=1), errors


@cache
def exact(players: int) -> Exact:
    coalitions = (np.arange(2**players)[:, None] >> np.arange(players)[::-1]) % 2 == 1
    chance = np.array([1 / (players * comb(players - 1, others)) for others in range(players)])
    others = coalitions.sum(axis=1, keepdims=True) - coalitions
    return Exact(coalitions, np.where(coalitions, 1, -1) * chance[others])


def sampled(players: int, pairs: int, seed: int) -> Sampled:
    """Let the players join in random orders, each also reversed, which is exact for interactions of two."""
    turns = np.random.default_rng(seed).permuted(np.tile(np.arange(players), (pairs, 1)), axis=1)
    turns = np.stack([turns, players - 1 - turns])
    joined = turns[:, :, None, :] < np.arange(players + 1)[:, None]
    coalitions, index = distinct_rows(joined.reshape(-1, players))
    index = index.reshape(2, pairs, players + 1)
    return Sampled(coalitions, np.take_along_axis(index, turns, axis=2), np.take_along_axis(index, turns + 1, axis=2))


def distinct_rows(coalitions: Array) -> tuple[Array, Array]:
    """Return the distinct coalitions in ascending order, and each row's position among them."""
    packed = np.ascontiguousarray(np.packbits(coalitions, axis=1))
    _, first, index = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return coalitions[first], index
