"""The network: embedded steps, an LSTM over them, and an output layer that also reads the context."""

from contextlib import ContextDecorator
from threading import Lock

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from pipeline.features.channels import UNKNOWN, Channels
from pipeline.features.sequences import ACTIVITY, SequenceEncoder
from pipeline.models.lstm.batches import Batch

ROWS_A_CHANNEL = 40
"""Up to this size, a table's gradient comes quicker from a product with all of its rows than from a look-up."""


class Settings(BaseModel, frozen=True):
    layers: int = 1
    embedding: int = 32
    hidden: int = 64
    learning_rate: float = 4e-3


class _OneThread(ContextDecorator):
    """Matrices this small gain little from more threads, and lose a lot when the cores are busy.

    torch has one setting for the process, so the last of our threads to leave restores it.
    """

    def __init__(self) -> None:
        self.lock, self.users, self.usual = Lock(), 0, 1

    def __enter__(self) -> None:
        with self.lock:
            self.users += 1
            threads = torch.get_num_threads()
            if self.users == 1:
                self.usual = threads
            if threads > 1:
                torch.set_num_threads(1)

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users and self.usual > 1:
                torch.set_num_threads(self.usual)


one_thread = _OneThread()


class Embedding(nn.Module):
    """The sum of what a table holds at each channel's position."""

    def __init__(self, channels: Channels, size: int) -> None:
        super().__init__()
        # A spare row lets the last position have a neighbour.
        table = 0.05 * torch.randn(channels.rows + 1, size)
        for channel in channels.each:
            # Numbers start out on a line, so that neighbouring values begin alike.
            table[channel.knot_rows] = torch.linspace(-0.3, 0.3, len(channel.knots))[:, None] * torch.randn(size)
        self.table = nn.Parameter(table)

    def forward(self, positions: Tensor) -> Tensor:
        flat = positions.reshape(-1, positions.shape[-1])
        below, beyond = flat.long(), flat.frac()
        rows, weights = torch.cat([below, below + 1], 1), torch.cat([(1 - beyond) * (below != UNKNOWN), beyond], 1)
        if torch.is_grad_enabled() and len(self.table) <= ROWS_A_CHANNEL * flat.shape[1]:
            summed = weights.new_zeros(len(flat), len(self.table)).scatter_add_(1, rows, weights) @ self.table
        else:
            summed = nn.functional.embedding_bag(rows, self.table, per_sample_weights=weights, mode="sum")
        return summed.reshape(*positions.shape[:-1], self.table.shape[1])


class Network(nn.Module):
    def __init__(self, encoder: SequenceEncoder, settings: Settings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.settings = settings
        self.outputs = len(encoder.plan.kpi.classes) or 1
        self.steps = Embedding(encoder.steps, settings.embedding)
        self.context = Embedding(encoder.context, hidden)
        self.lstm = nn.LSTM(settings.embedding, hidden, settings.layers, batch_first=True)
        # The step in progress has a cell of its own, which needs only the LSTM's output. So moments can branch
        # off anywhere along one pass over their case.
        self.in_progress = nn.GRUCell(settings.embedding, hidden)
        self.summary = nn.Linear(hidden, hidden)
        self.head = nn.Sequential(
            nn.ReLU(True), nn.Linear(hidden, hidden), nn.ReLU(True), nn.Linear(hidden, self.outputs)
        )
        with torch.no_grad():
            self.steps.table[list(encoder.steps.each[ACTIVITY].values.values())] *= 10
            for layer in range(settings.layers):
                # Forget gates start open, so that early events reach the end of a long case.
                getattr(self.lstm, f"bias_hh_l{layer}")[hidden : 2 * hidden] += torch.linspace(0, 4, hidden)

    def forward(self, batch: Batch) -> Tensor:
        outputs, _ = self.lstm(self.steps(batch.events))
        state = output_after(outputs, batch.case, batch.completed)
        state = self.with_current(state, self.steps(batch.current[batch.busy]), batch.busy)
        return self.head(self.summary(state) + self.context(batch.context))

    def with_current(self, state: Tensor, current: Tensor, busy: Tensor) -> Tensor:
        """Return the states after the busy ones have read their embedded step in progress."""
        if not len(current):
            return state
        before = state[busy]
        after = self.in_progress(current.flatten(end_dim=-2), before.flatten(end_dim=-2))
        return state.index_put((busy,), after.view_as(before))

    def take_over(self, earlier: "Network") -> None:
        """Start from another's weights. Its tables may be shorter, and then lend all but their spare row."""
        with torch.no_grad():
            for (name, mine), theirs in zip(self.named_parameters(), earlier.parameters(), strict=True):
                shared = len(theirs) - name.endswith("table")
                mine[:shared] = theirs[:shared]


def output_after(outputs: Tensor, run: Tensor, steps: Tensor) -> Tensor:
    """Return the output of some runs after so many steps each: zero after none."""
    return (
        outputs.flatten(end_dim=1).index_select(0, run * outputs.shape[1] + (steps - 1).clip(0)) * (steps > 0)[:, None]
    )
