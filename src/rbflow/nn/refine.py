"""Gradient descent on every parameter of a network, with early stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from rbflow.errors import DivergedError, setting
from rbflow.nn.adam import Adam
from rbflow.nn.distributed import all_sum, shard
from rbflow.nn.layered.network import RBFNetwork

Epoch = dict[str, float]

PROBE_ROWS = 4096  # Enough for the loss before training.


@dataclass(frozen=True)
class Rows:
    """Features (n, d), targets, weights (n) near one, and each row's loss given its outputs."""

    x: Tensor
    y: Tensor
    weights: Tensor
    losses: Callable[[Tensor, Tensor], Tensor]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Tensor | slice) -> "Rows":
        if isinstance(index, Tensor) and index.dtype == torch.long:  # Several times as quick.
            parts = (self.x, self.y, self.weights)
            x, y, weights = (part.index_select(0, index.to(part.device)) for part in parts)
            return Rows(x, y, weights, self.losses)
        return Rows(self.x[index], self.y[index], self.weights[index], self.losses)

    def loss(self, scores: Tensor) -> Tensor:
        return (self.losses(scores, self.y) * self.weights).mean()


@dataclass(frozen=True)
class Descent:
    """How to descend. `noise` is the standard deviation added to each input, alike or (d)."""

    epochs: int
    batch_size: int
    learning_rate: float
    one_cycle: bool = True
    weight_decay: float = 0.0
    noise: float | Tensor = 0.0
    kmeans_weight: float = 0.0
    step_sizes: Callable[[str], float] = lambda name: 1.0  # a factor for each named parameter


def one_cycle(done: float) -> float:
    """The learning rate's factor, once a fraction `done` of the steps is taken."""
    if done < 0.2:
        return 0.04 + 0.96 * done / 0.2
    return 0.5 + 0.5 * math.cos(math.pi * (done - 0.2) / 0.8)


def descend(
    network: RBFNetwork, rows: Rows, descent: Descent, generator: torch.Generator
) -> Iterator[Epoch]:
    """Minimise the rows' loss + kmeans_weight * k-means loss, yielding the losses of each epoch.

    `generator` is on the rows' device. Steps copy nothing to the host; an epoch's end copies its
    losses. The caller stops early by not asking for the next epoch. Under torchrun, each worker
    takes a part of every batch.
    """
    optimiser = Adam(network, descent.weight_decay, descent.step_sizes)
    device = rows.x.device
    n_batches = math.ceil(len(rows) / descent.batch_size)
    noisy = bool(torch.as_tensor(descent.noise).any())
    probe = rows[:: math.ceil(len(rows) / PROBE_ROWS)]
    untrained = float(probe.loss(network.scores(probe.x)))
    for epoch in range(descent.epochs):
        totals = torch.zeros(2, device=device)
        order = torch.randperm(len(rows), generator=generator, device=device)
        for step, indices in enumerate(order.tensor_split(n_batches), epoch * n_batches):
            mine = shard(len(indices))
            batch = rows[indices[mine]]
            x = batch.x
            if noisy:
                size = len(indices), x.shape[1]
                x = x + descent.noise * torch.randn(size, generator=generator, device=device)[mine]
            if descent.kmeans_weight and len(batch):
                scores, spread = network.scores_and_kmeans_loss(x)
            else:
                scores, spread = network(x), x.new_zeros(())
            loss = (batch.losses(scores, batch.y) * batch.weights).sum() / len(indices)
            spread = spread * (len(batch) / len(indices))
            factor = one_cycle(step / n_batches / descent.epochs) if descent.one_cycle else 1
            optimiser.step(loss + descent.kmeans_weight * spread, descent.learning_rate * factor)
            totals += torch.stack([loss, spread]).detach() / n_batches
        mean_loss, mean_spread = all_sum(totals).tolist()
        check_descent(mean_loss, untrained, optimiser.values, descent.learning_rate)
        record = {"epoch": epoch + 1, "loss": mean_loss}
        yield {**record, "kmeans_loss": mean_spread} if descent.kmeans_weight else record


def check_descent(loss: float, untrained: float, weights: Tensor, learning_rate: float) -> None:
    """Stop a descent whose loss has run away, or whose weights are not finite."""
    if not (loss <= 1000 * max(untrained, 1) and weights.isfinite().all()):
        raise DivergedError(
            f"Training diverged: the loss went from {untrained:.3g} to {loss:.3g}. No model was "
            f"kept. Lower {setting('train.learning_rate')} (now {learning_rate:g})."
        )
