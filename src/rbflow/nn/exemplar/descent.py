"""Gradient descent on all members of an `ExemplarNetwork` at once, each on its own rows."""

import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn

from rbflow.nn.adam import Adam
from rbflow.nn.distributed import all_sum, shard, world_size
from rbflow.nn.exemplar.gradients import Gradients, Penalties
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.refine import Rows, check_descent
from rbflow.nn.threads import threads_for

WARM_UP = 20  # Steps.


@dataclass(frozen=True)
class MemberDescent:
    """Each member minimises loss^`power` + `lasso` * group lasso + `ramp_lasso` * |ramps|.

    The rate falls linearly over `epochs`. The weights that count are a moving average over about
    the last `averaging` share of the steps so far, so every epoch ends with a usable network.
    """

    epochs: int
    batch_size: int
    learning_rate: float
    power: float
    lasso: float
    ramp_lasso: float
    smoothing: float  # Of monotone curves, and of their gains.
    dropout: float  # Of centers, for a whole batch.
    averaging: float
    step_sizes: Mapping[str, float | Tensor]  # By the last part of a parameter's name.


def descend_members(
    network: ExemplarNetwork,
    centers: Tensor,
    rows: Rows,
    folds: Tensor,
    learns: Tensor,
    descent: MemberDescent,
    generator: torch.Generator,
) -> Iterator[ExemplarNetwork]:
    """Yield the averaged network after each epoch. It is one object, which the next epoch changes.

    Member m learns from the rows of fold f if `learns[m, f]`. All see the same batches.
    """
    averaged, device = deepcopy(network).requires_grad_(False), rows.x.device
    ramps = {name: p for name, p in network.named_parameters() if name.endswith("ramps")}
    optimiser = Adam(
        network, 0, lambda name: descent.step_sizes[name.rpartition(".")[2]], ramps, 0.99
    )
    average = optimiser.values.clone()
    nn.utils.vector_to_parameters(average, map(averaged.get_parameter, optimiser.names))
    members, n_batches = len(learns), math.ceil(len(rows) / descent.batch_size)
    sizes = torch.bincount(folds := folds % learns.shape[1], minlength=learns.shape[1]) / len(folds)
    learns = learns / (learns * sizes).sum(1, keepdim=True).clamp(min=1e-9)
    own = descent.lasso, descent.ramp_lasso, descent.smoothing
    gradients = Gradients(network, centers, Penalties(*(size / world_size() for size in own)))
    total = torch.zeros((), device=device)

    def loss(y: Tensor, weights: Tensor, factor: float, outputs: Tensor) -> Tensor:
        found = (rows.losses(outputs, y.expand(members, -1)) * weights).sum()
        total.add_(found.detach())
        return found * factor

    work = 6 * descent.epochs * len(rows) * network.log_precision.numel()
    step, last_loss = 0, 1.0
    untrained = float(rows.loss(network.bias.expand(len(rows), -1)))
    for _ in range(descent.epochs):
        order = torch.randperm(len(rows), generator=generator, device=device)
        lots = torch.rand(n_batches, *network.present.shape, generator=generator, device=device)
        absent = (lots < descent.dropout) | ~network.present
        absent = torch.where(absent.all(2, keepdim=True), ~network.present, absent)
        slope = descent.power * max(last_loss, 1e-4) ** (descent.power - 1)
        total.zero_()
        with threads_for(work):
            for indices, dropped in zip(order.tensor_split(n_batches), absent, strict=True):
                batch = rows[mine := indices[shard(len(indices))]]
                weights = learns.index_select(1, folds.index_select(0, mine)).mul_(batch.weights)
                found = gradients(
                    batch.x, dropped, partial(loss, batch.y, weights, slope / len(indices))
                )
                step += 1
                pace = min(1, step / WARM_UP) * (1 - (step - 1) / (n_batches * descent.epochs))
                optimiser.follow(found, descent.learning_rate * pace)
                average.lerp_(optimiser.values, min(1, 1 / (descent.averaging * step)))
        last_loss = float(all_sum(total)) / (members * len(rows))
        check_descent(last_loss, untrained, average, descent.learning_rate)
        averaged.embedded = averaged.embedding(centers).mT.contiguous()
        yield averaged
