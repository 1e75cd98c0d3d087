"""Gradient descent on all members of an `ExemplarNetwork` at once, each on its own rows."""

import math
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rbflow.nn.adam import Adam
from rbflow.nn.distributed import all_sum, shard, world_size
from rbflow.nn.exemplar.curves import group_lasso
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.refine import Rows, check_descent

WARM_UP = 20  # Steps.
DROPPED = -30.0  # What dropout adds to a center's logit.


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
    dropout: float  # Of centers.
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

    Member m learns from the rows of fold f if `learns[m, f]`. All see the same batches, and
    the `centers` (k, d) pass through the curves with each batch, so that they stay real rows.
    """
    averaged, device = deepcopy(network).requires_grad_(False), rows.x.device
    ramps = {name: p for name, p in network.named_parameters() if name.endswith("ramps")}
    optimiser = Adam(
        network, 0, lambda name: descent.step_sizes[name.rpartition(".")[2]], ramps, 0.99
    )
    average = optimiser.values.clone()
    nn.utils.vector_to_parameters(average, map(averaged.get_parameter, optimiser.names))
    embedding, (members, k) = network.embedding, network.present.shape
    n_batches = math.ceil(len(rows) / descent.batch_size)
    sizes = torch.bincount(folds % learns.shape[1], minlength=learns.shape[1]) / len(folds)
    learns = learns / (learns * sizes).sum(1, keepdim=True).clamp(min=1e-9)
    # Drawing random numbers would take a third of a step, so each takes a window of these.
    window = members * k * descent.batch_size
    dropped = torch.rand(2 * window, generator=generator, device=device) < descent.dropout
    dropped = dropped * DROPPED
    step, last_loss = 0, 1.0
    untrained = float(rows.loss(network.bias.expand(len(rows), -1)))
    for _ in range(descent.epochs):
        order = torch.randperm(len(rows), generator=generator, device=device)
        starts = torch.randint(window, (n_batches,), generator=generator, device=device).tolist()
        slope = descent.power * max(last_loss, 1e-4) ** (descent.power - 1)
        total = torch.zeros((), device=device)
        for indices, start in zip(order.tensor_split(n_batches), starts, strict=True):
            size, mine = len(indices), shard(len(indices))
            batch, maps = rows[indices[mine]], embedding.maps()
            e = embedding(torch.cat([centers, batch.x]), maps)
            at_centers, at_rows = e.split([k, len(batch)], 2)
            noise = dropped[start : start + members * k * size].view(members, k, size)[..., mine]
            outputs = network.outputs_of(batch.x, network.logits(at_rows, at_centers.mT), noise)
            weights = learns[:, folds[indices[mine]]] * batch.weights
            loss = (rows.losses(outputs, batch.y.expand(members, -1)) * weights).sum()
            penalty = descent.lasso * group_lasso(maps)
            penalty = penalty + descent.ramp_lasso * sum(p.abs().sum() for p in ramps.values())
            if network.direct:
                penalty = penalty + descent.smoothing * network.direct.roughness()
            step += 1
            pace = min(1, step / WARM_UP) * (1 - (step - 1) / (n_batches * descent.epochs))
            objective = loss * (slope / size) + penalty / world_size()
            optimiser.step(objective, descent.learning_rate * pace)
            average.lerp_(optimiser.values, min(1, 1 / (descent.averaging * step)))
            total += loss.detach()
        last_loss = float(all_sum(total)) / (members * len(rows))
        check_descent(last_loss, untrained, average, descent.learning_rate)
        averaged.embedded = averaged.embedding(centers).mT.contiguous()
        yield averaged
