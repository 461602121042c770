"""The network's output when some segments of a case are replaced by ordinary events.

The LSTM reads from left to right, so coalitions that agree on their first segments share that work. They form a
binary tree, which is walked one segment at a time for many cases at once.
"""

import numpy as np
import torch
from torch import Tensor

from pipeline.arrays import Array
from pipeline.features.channels import UNKNOWN
from pipeline.features.sequences import SequenceEncoder, Sequences
from pipeline.models.lstm.batches import MOST_STEPS
from pipeline.models.lstm.network import Network, one_thread


@one_thread()
@torch.no_grad()
def walk(network: Network, encoder: SequenceEncoder, sequences: Sequences, sizes: Array, coalitions: Array) -> Tensor:
    """Return the outputs by moment and coalition, flattened.

    `sizes` has each moment's segment lengths in a row. `coalitions` are distinct, ascending, and say which
    segments keep their own events.
    """
    ordinary = np.array(encoder.ordinary_event, dtype=np.float32)
    filler = network.steps(torch.from_numpy(ordinary))
    events = network.steps(torch.from_numpy(sequences.padded(sequences.first, sequences.completed)))
    stops = np.minimum(sizes.cumsum(axis=1), sequences.completed[:, None])
    starts = sizes.cumsum(axis=1) - sizes

    # A coalition opens a new branch from the first segment on which it differs from the one before it.
    forks = np.append(-1, (coalitions[1:] != coalitions[:-1]).argmax(axis=1))
    branch = np.zeros(len(coalitions), dtype=int)
    state = torch.zeros(2, network.lstm.num_layers, len(sequences), 1, network.lstm.hidden_size)
    for segment, (start, stop) in enumerate(zip(starts.T, stops.T, strict=True)):
        opens = forks <= segment
        state = state.index_select(3, torch.from_numpy(branch[opens]))
        branch, kept = np.cumsum(opens) - 1, torch.from_numpy(coalitions[opens, segment])
        for length in np.unique((stop - start)[stop > start]):
            alike = np.flatnonzero(stop - start == length)
            own = events[alike[:, None], start[alike, None] + np.arange(length)]
            state[:, :, alike] = _read(network, state[:, :, alike], own, filler, kept)

    busy = torch.from_numpy(sequences.busy)
    started = network.steps(torch.from_numpy(np.where(encoder.known_at_start, ordinary, UNKNOWN)))
    current = torch.where(kept[:, None], network.steps(torch.from_numpy(sequences.current))[busy, None], started)
    output = network.summary(network.with_current(state[0, -1], current, busy))
    return network.head(output + network.context(torch.from_numpy(sequences.context))[:, None]).flatten(end_dim=1)


def _read(network: Network, state: Tensor, own: Tensor, filler: Tensor, kept: Tensor) -> Tensor:
    """Return the state, by moment and branch, after one segment of the moment's own events or of fillers."""
    output, memory = state.flatten(2, 3)
    for piece in own.split(max(1, 4 * MOST_STEPS // output.shape[1]), dim=1):
        inputs = torch.where(kept[:, None, None], piece[:, None], filler)
        _, (output, memory) = network.lstm(inputs.flatten(end_dim=1), (output, memory))
    return torch.stack([output, memory]).view_as(state)
