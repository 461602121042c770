"""The network's output when some segments of a case are replaced by ordinary events.

The LSTM reads from left to right, so coalitions that agree on their first segments share that work. They form a
binary tree, which is walked a segment at a time: for many cases at once while it is narrow, then depth first.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.core.arrays import Array
from pipeline.features.channels import UNKNOWN
from pipeline.features.sequences import SequenceEncoder, Sequences
from pipeline.models.lstm.network import Network, one_thread

BRANCHES_AT_ONCE, STEPS_AT_ONCE = 2048, 6
"""Few enough for the processor's cache, and enough to outweigh the cost of a call."""


class Twig(NamedTuple):
    """Some moments and coalitions, read up to a segment."""

    segment: int
    moments: Array
    coalitions: Array
    branch: Array
    """For each of those coalitions."""
    state: Tensor
    """By layer, output or memory, moment and branch."""


@one_thread
@torch.inference_mode()
def walk(network: Network, encoder: SequenceEncoder, sequences: Sequences, sizes: Array, coalitions: Array) -> Tensor:
    """Return the outputs by moment and coalition, flattened.

    `sizes` has each moment's segment lengths in a row. `coalitions` are distinct, ascending, and say which
    segments keep their own events.
    """
    ordinary = np.array(encoder.ordinary_event, dtype=np.float32)
    events = _both(network, ordinary, sequences.padded(sequences.first, sequences.completed)).numpy()
    current = _both(network, np.where(encoder.known_at_start, ordinary, UNKNOWN), sequences.current)
    context = network.context(torch.from_numpy(sequences.context))
    starts = sizes.cumsum(axis=1) - sizes
    lengths = np.minimum(sizes, sequences.completed[:, None] - starts)
    # A coalition has a branch of its own from the first segment on which it differs from the one before it.
    forks = np.append(0, (coalitions[1:] != coalitions[:-1]).argmax(axis=1))

    outputs = torch.empty(len(sequences), len(coalitions), network.outputs)
    blank = torch.zeros(network.lstm.num_layers, 2, len(sequences), 1, network.lstm.hidden_size)
    twigs = [Twig(0, np.arange(len(sequences)), np.arange(len(coalitions)), np.zeros_like(forks), blank)]
    while twigs:
        segment, moments, rows, branch, state = twig = twigs.pop()
        opens = (forks[rows] <= segment) | (rows == rows[0])
        if len(moments) * opens.sum() > BRANCHES_AT_ONCE:
            twigs += _halves(twig, opens)
            continue
        order = np.argsort(-lengths[moments, segment], kind="stable")
        moments, kept = moments[order], torch.from_numpy(coalitions[rows[opens], segment].astype(int))
        parents = torch.from_numpy((order[:, None] * state.shape[3] + branch[opens]).ravel())
        state = state.flatten(2, 3).index_select(2, parents)
        start, length = starts[moments, segment], lengths[moments, segment]
        for first, stop in pairwise(np.union1d(length, np.arange(0, length[0], STEPS_AT_ONCE))):
            reading = length >= stop
            pairs = torch.from_numpy(events[moments[reading, None], start[reading, None] + np.arange(first, stop)])
            steps = pairs.transpose(1, 2).index_select(1, kept).flatten(end_dim=1)
            output, memory = state[:, :, : len(steps)].unbind(1)
            output[:], memory[:] = network.lstm(steps, (output, memory))[1]
        state = state.unflatten(2, (len(moments), -1))
        if segment + 1 < sizes.shape[1]:
            twigs.append(Twig(segment + 1, moments, rows, np.cumsum(opens) - 1, state))
        else:
            busy = sequences.busy[moments]
            last = state[-1, 0]
            if busy.any():
                last = network.with_current(last, current[moments[busy]][:, kept], torch.from_numpy(busy))
            outputs[moments, rows[0] : rows[-1] + 1] = network.head(network.summary(last).add_(context[moments, None]))
    return outputs.flatten(end_dim=1)


def _both(network: Network, ordinary: Array, own: Array) -> Tensor:
    """Embed steps as a pair each: the ordinary one, and their own."""
    return network.steps(torch.from_numpy(np.stack(np.broadcast_arrays(ordinary, own), axis=-2)))


def _halves(twig: Twig, opens: Array) -> list[Twig]:
    if len(twig.moments) > 1:
        pairs = zip(np.array_split(twig.moments, 2), twig.state.tensor_split(2, dim=2), strict=True)
        return [twig._replace(moments=moments, state=state) for moments, state in pairs]
    middle = np.flatnonzero(opens)[opens.sum() // 2]
    sides = (slice(middle), slice(middle, None))
    return [twig._replace(coalitions=twig.coalitions[side], branch=twig.branch[side]) for side in sides]
