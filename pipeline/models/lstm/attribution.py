"""Shapley values of the LSTM with attributes as the players. An absent player's inputs are unknown.

Each input belongs to the feature whose label describes it: the latest value of a channel to that attribute, and
the rest of an earlier event to its activity. "Events so far" moves first, and takes what is left: how long the
case is, its rare activities, and the events before the window that is played.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from pipeline.core import shapley
from pipeline.core.arrays import Array, chunks
from pipeline.core.threads import in_threads
from pipeline.features import catalogue
from pipeline.features.channels import UNKNOWN
from pipeline.features.feature import Feature
from pipeline.features.plan import MAX_COUNTED
from pipeline.features.sequences import ACTIVITY, DURATION, FIRST_ATTRIBUTE, GAP, SequenceEncoder, Sequences
from pipeline.models.lstm.batches import MAX_STEPS
from pipeline.models.lstm.network import Network, one_thread, output_after
from pipeline.models.predictor import one_vs_rest_logit

STEPS_A_CALL = 30_000_000
"""With very many moments, each gets fewer orders, and then a shorter window, to stay near this."""
WINDOWS = (64, 32, 16, 8, 4, 2)
MAX_EXACT, MAX_PAIRS = 12, 16
MOMENTS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class InfluencerGame:
    encoder: SequenceEncoder
    network: Network
    scores: Callable[[Tensor], Array]
    seed: int

    @cached_property
    def features(self) -> list[Feature]:
        """The context, each channel's latest value, the activities, and the number of events."""
        plan = self.encoder.plan
        return [
            *self.encoder.context_features,
            catalogue.activity(plan.columns),
            catalogue.gap(),
            catalogue.duration(),
            *(catalogue.attribute(name, plan.attributes[name]) for name in self.encoder.event_attributes),
            *(catalogue.count(plan.columns, name) for name in self._counted),
            catalogue.STEPS,
        ]

    @cached_property
    def _counted(self) -> dict[str, int]:
        return dict(list(self.encoder.steps.each[ACTIVITY].values.items())[:MAX_COUNTED])

    @one_thread
    @torch.no_grad()
    def share(self, sequences: Sequences, classes: Array, moved: Array, steps_a_moment: int) -> Array:
        """Share how far each moment's score has moved from the usual among the features."""
        window, channels = self._window(sequences), sequences.events.shape[1]
        steps_a_moment = min(steps_a_moment, STEPS_A_CALL // max(len(sequences), 1))
        effects = np.zeros((len(sequences), len(self.features)))
        fixed = sequences.context.shape[1] + channels
        by_length = np.argsort(sequences.completed, kind="stable")
        for some in chunks(sequences.completed[by_length], 8 * MAX_STEPS, MOMENTS_AT_ONCE):
            block = by_length[some]
            board = self._board(sequences[block], window)
            activities = board.present.sum(axis=1)
            parts = []
            for count in np.unique(activities):
                alike = np.flatnonzero(activities == count)
                length = board.recent[alike].max() + 1
                estimator = partial(self._estimator, fixed + count, channels + count, length, steps_a_moment)
                sizes = np.full(len(alike), len(estimator(0).coalitions) * length)
                # Other orders for each part, so that their errors cancel in the overview.
                parts += [(alike[part], estimator(block[alike[part.start]])) for part in chunks(sizes, 4 * MAX_STEPS)]
            found = in_threads(partial(self._values, board, classes[block]), parts)
            for (rows, _), values in zip(parts, found, strict=True):
                effects[block[rows], :fixed] = values[:, :fixed]
                counted = np.nonzero(board.present[rows])[1].reshape(len(rows), -1)
                effects[block[rows, None], fixed + counted] = values[:, fixed:]
        if not self.encoder.plan.has_durations:
            effects[:, sequences.context.shape[1] + DURATION] = 0
        effects[:, -1] = moved - effects.sum(axis=1)
        return effects

    @one_thread
    @torch.no_grad()
    def _values(self, board: "Board", classes: Array, part: tuple[Array, shapley.Estimator]) -> Array:
        rows, estimator = part
        return estimator.share(self._play(board, rows, estimator.coalitions, classes[rows]))[0]

    def _window(self, sequences: Sequences) -> int:
        for window in WINDOWS:
            recent = np.minimum(sequences.completed, window)
            players = sequences.events.shape[1] + np.minimum(recent, len(self._counted))
            if recent @ players <= STEPS_A_CALL:
                break
        return window

    def _estimator(self, players: int, in_steps: int, length: int, steps: int, draw: int) -> shapley.Estimator:
        # Only the players among the steps make the LSTM run again; the output layer costs a fraction of a step.
        if players <= MAX_EXACT and 2**in_steps * length + 2**players // 4 <= steps:
            return shapley.exact(players)
        pairs = steps // (2 * in_steps * length + players // 2)
        return shapley.sampled(players, int(np.clip(pairs, 1, MAX_PAIRS)), self.seed + draw)

    def _board(self, sequences: Sequences, window: int) -> "Board":
        recent = np.minimum(sequences.completed, window)
        older = sequences.completed - recent
        steps = np.concatenate([sequences.padded(sequences.first + older, recent), sequences.current[:, None]], axis=1)
        moments, places, channels = steps.shape
        place = np.arange(places)
        latest = np.where(sequences.busy, places - 1, recent - 1)[:, None]

        column = np.full(self.encoder.steps.rows, -1)
        column[list(self._counted.values())] = np.arange(len(self._counted))
        activity = np.where(place == latest, -1, column[steps[:, :, ACTIVITY].astype(int)])
        present = np.zeros((moments, len(self._counted) + 1), dtype=bool)
        np.put_along_axis(present, activity, True, axis=1)
        slot = np.take_along_axis(present.cumsum(axis=1) - 1, activity, axis=1)
        owner = np.repeat(np.where(activity < 0, -1, channels + slot)[:, :, None], channels, axis=2)

        # Labels give the gap and duration of the last completed event, and an attribute's last filled value.
        filled = (steps != UNKNOWN) & (steps != [channel.missing for channel in self.encoder.steps.each])
        described = np.where(filled, place[:, None], -1).max(axis=1)
        described[:, [GAP, DURATION]] = recent[:, None] - 1
        described[:, ACTIVITY] = -1
        own = (place[:, None] == described[:, None]) | (place == latest)[:, :, None]
        owner = np.where(own, np.arange(channels), owner)
        owner[:, -1, GAP:FIRST_ATTRIBUTE] = ACTIVITY
        return Board(sequences, steps, owner, present[:, :-1], recent, self._state_after(sequences, older))

    def _state_after(self, sequences: Sequences, count: Array) -> Tensor:
        """Return the LSTM's output and memory, by layer and moment, after each moment's first events."""
        lstm = self.network.lstm
        state = torch.zeros(2, lstm.num_layers, len(count), lstm.hidden_size)
        for length in np.unique(count[count > 0]):
            alike = np.flatnonzero(count == length)
            events = torch.from_numpy(sequences.padded(sequences.first[alike], count[alike]))
            state[:, :, alike] = torch.stack(lstm(self.network.steps(events))[1])
        return state

    def _play(self, board: "Board", rows: Array, coalitions: Array, classes: Array) -> Array:
        """Return the focused score of these moments of the board under each coalition."""
        network, sequences = self.network, board.sequences[rows]
        in_context = sequences.context.shape[1]
        among_steps, variant = shapley.distinct_rows(coalitions[:, in_context:])
        variants, players = among_steps.shape
        places = [*range(board.recent[rows].max(initial=1)), -1]

        # Embeddings add up, so a coalition's input is the sum of its players' parts and of what nobody owns.
        cells = network.steps(torch.from_numpy(board.steps[rows][:, places, :, None]))
        owner = torch.from_numpy(board.owner[rows][:, places] % (players + 1))
        parts = torch.zeros(*cells.shape[:2], players + 1, cells.shape[-1])
        parts.scatter_add_(2, owner[..., None].expand_as(cells), cells)
        playing = torch.from_numpy(np.column_stack([among_steps, np.ones(variants)])).float()
        inputs = torch.einsum("vp,mspe->mvse", playing, parts)

        start = board.state[:, :, rows].repeat_interleave(variants, dim=2)
        outputs, _ = network.lstm(inputs[:, :, :-1].flatten(end_dim=1), tuple(start))
        recent = torch.from_numpy(np.repeat(board.recent[rows], variants))
        state = output_after(outputs, torch.arange(len(recent)), recent).unflatten(0, (len(rows), variants))
        busy = torch.from_numpy(sequences.busy)
        state = network.with_current(state, inputs[busy, :, -1], busy)

        context = network.context(torch.from_numpy(sequences.context[:, :, None]))
        context = torch.from_numpy(coalitions[:, :in_context]).float() @ context
        scores = self.scores(network.head(network.summary(state)[:, variant] + context).flatten(end_dim=1))
        return one_vs_rest_logit(scores, np.repeat(classes, len(coalitions))).reshape(len(rows), -1)


@dataclass(frozen=True, eq=False)
class Board:
    """The inputs that are played for, by moment."""

    sequences: Sequences
    steps: Array
    """The recent completed events, padding, and last the step in progress."""
    owner: Array
    """For each input its player: a channel, then one of the moment's present activities; or -1."""
    present: Array
    """Which counted activities are among the moment's earlier steps."""
    recent: Array
    state: Tensor
    """Before the recent events."""
