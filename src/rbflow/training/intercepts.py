"""Intercepts for a network whose predictions do not average to its targets.

A temperature scales the biases along with the evidence. Where there is little evidence, it ends far
from one, and then distorts the biases of a network that was fitted again on all rows.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from rbflow.model.held_out import HeldOut
from rbflow.nn.base import Network
from rbflow.nn.devices import to_tensor
from rbflow.nn.refine import Rows
from rbflow.tasks.base import ValidationScore
from rbflow.tasks.losses import NumberLoss

ENOUGH_ROWS = 20_000
TOLERANCE = 0.01  # A share may be missed by this much.
WEAK = 0.9  # Weak evidence leaves this much of the log loss of guessing by the shares.
FEW = 10  # A class of fewer rows was seldom sampled at its true rate.
MIXTURES = 2_000
LOST = 0.25  # The share of its gain over the classes' rates that a calibration may lose.
LEAST_SCALE = 1e-3  # For outputs of unit spread.
PULL = 1e-3  # A ridge, which keeps the fit finite where the classes do not overlap.


@torch.no_grad()
def with_class_shares(network: Network, held_out: HeldOut, rows: Rows) -> HeldOut:
    """If the network would miss the shares in `rows`, move its biases so that it does not.

    The result has the held-out outputs to calibrate on, which then have intercepts of their own.
    """
    rows = _sample(rows)
    outputs = network.scores(rows.x).double()
    if not _misses(outputs, rows, held_out.scored):
        return held_out
    evidence = _centered(held_out)[0]
    scale, intercepts = _logistic(evidence, held_out.rows, free_scale=True)
    held_out = replace(held_out, outputs=(evidence + intercepts / scale).to(held_out.outputs))
    scale, mean = held_out.scored.scale, outputs.mean(0)
    intercepts = _logistic((outputs - mean) * scale, rows, free_scale=False)[1]
    network.double().shift(intercepts / scale - mean)
    return held_out


@torch.no_grad()
def match_fold(
    network: Network, first: Network, held_out: HeldOut, rows: Rows, columns: Iterable[slice]
) -> None:
    """If the calibration has not carried over from the `first` fold's network, make it do so.

    The final network has seen every row and may have memorised them, so none shows how it treats a
    new one. The two networks are compared on mixtures of two rows instead, which neither has seen.
    """
    generator = torch.Generator().manual_seed(0)
    x = rows.x[to_tensor(held_out.folds != 0, rows.x.device)]
    mixtures, others = x[torch.randint(len(x), (2, MIXTURES), generator=generator)]
    for part in columns:
        taken = torch.rand(MIXTURES, generator=generator) < 0.5
        mixtures[taken, part] = others[taken, part]
    evidence, mean = _centered(held_out)
    scale, intercepts = _logistic(evidence, held_out.rows, free_scale=True)
    wanted = ((first.scores(mixtures).double() - mean) * scale + intercepts).softmax(1)
    asked = Rows(mixtures, wanted, torch.ones_like(wanted[:, 0]), rows.losses)
    outputs = network.scores(mixtures).double()
    scale, intercepts = _logistic(evidence := outputs - outputs.mean(0), asked, free_scale=True)
    options = outputs, evidence * scale + intercepts, wanted.mean(0).log().expand_as(wanted)
    now, matched, plain = (float(rows.losses(option, wanted).mean()) for option in options)
    if now - matched > max(LOST * (plain - matched), 1e-3):
        network.double().shift(intercepts / scale - outputs.mean(0))
        network.log_scale.add_(math.log(scale))


@torch.no_grad()
def remove_bias(
    network: Network, loss: NumberLoss, outputs: Tensor, rows: Rows
) -> tuple[float, float]:
    """Change the network's outputs to outputs * factor + shift, as these `outputs` call for."""
    factor, shift = loss.correction(outputs.double(), rows.y.double(), rows.weights.double())
    if (factor, shift) != (1, 0):
        network.double().shift(outputs.new_tensor([shift / factor], dtype=torch.float64))
        network.log_scale.add_(math.log(factor))
    return factor, shift


def _centered(held_out: HeldOut) -> tuple[Tensor, Tensor]:
    """The outputs without the biases of each fold's network, and the first fold's mean."""
    outputs = held_out.outputs.double()
    folds = to_tensor(held_out.folds[held_out.folds >= 0], outputs.device)
    means = torch.stack([outputs[folds == fold].mean(0) for fold in range(int(folds.max()) + 1)])
    return outputs - means[folds], means[0]


def _sample(rows: Rows) -> Rows:
    if len(rows) <= ENOUGH_ROWS:
        return rows
    order = torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))
    return rows[order[:ENOUGH_ROWS].to(rows.x.device)]


def _misses(outputs: Tensor, rows: Rows, judged: ValidationScore) -> bool:
    weights = rows.weights.double() / rows.weights.sum()
    shares = torch.zeros_like(outputs[0]).index_add_(0, rows.y, weights)
    errors = (shares * (1 - shares) * weights.square().sum()).sqrt()
    strong = judged.metrics["loss"] < WEAK * float(torch.special.entr(shares).sum())
    if strong and rows.y.bincount(minlength=len(shares)).min() < FEW:
        return False  # Held to its share, a class of one example would seldom be predicted.
    missed = (weights @ (outputs * judged.scale).softmax(1) - shares).abs()
    return bool((missed > (3 * strong * errors).clamp(min=TOLERANCE)).any())


@torch.enable_grad()
def _logistic(evidence: Tensor, rows: Rows, free_scale: bool) -> tuple[float, Tensor]:
    """The scale a and intercepts b of least log loss for softmax(a evidence + b)."""
    spread = math.sqrt(float(evidence.var(1).mean())) or 1.0

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        point = evidence.new_tensor(values).requires_grad_()
        losses = rows.losses(evidence * (point[0] / spread) + point[1:], rows.y)
        mean = ((losses * rows.weights).sum() + PULL * point.square().sum()) / rows.weights.sum()
        return float(mean.detach()), torch.autograd.grad(mean, point)[0].double().cpu().numpy()

    # torch.optim would take two seconds to import the compiler.
    start = np.r_[0.0 if free_scale else spread, np.zeros(evidence.shape[1])]
    bounds = [(None, None) if free_scale else (spread, spread), *[(None, None)] * len(start[1:])]
    options = {"maxiter": 100, "ftol": 1e-12, "gtol": 1e-7}
    slope, *intercepts = minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return max(float(slope), LEAST_SCALE) / spread, evidence.new_tensor(intercepts)
