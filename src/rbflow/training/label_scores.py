"""How likely each embedded image is to be mislabelled.

    score = -ln p(its label) + RIVAL * p(the likeliest other class)

The loss alone ranks odd images, which fit no class, above those that plainly show a look-alike
one. p is the geometric mean of three held-out estimates, since a wrong label bends each model in
its own way: the network's, a ridge regression's and the class means'.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import one_hot

from rbflow.model.held_out import HeldOut
from rbflow.nn.blocks import map_blocks

RIVAL = 7.0  # More finds swapped look-alikes sooner, and random mistakes later.
RIDGE = 1.0  # The features have unit length.


@torch.no_grad()
def ensemble_scores(
    held_out: HeldOut, x: Tensor, y: Tensor
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """As `HeldOut.label_scores`. x and y are all the training rows."""
    task, rows, held = held_out.task, held_out.rows, held_out.folds >= 0
    sums = x.new_zeros(task.n_outputs, x.shape[1]).index_put_((y,), x, accumulate=True)
    others = ridge_left_out(x, sums, rows.x, rows.y), means_left_out(sums, rows.x, rows.y)
    logits = [o * task.judge(o, rows.y, rows.weights).scale for o in (held_out.outputs, *others)]
    logs, own = torch.stack(logits).mean(0).log_softmax(1), rows.y[:, None]
    scores = RIVAL * logs.exp().scatter(1, own, 0).amax(1) - logs.gather(1, own)[:, 0]
    found, suggested = np.full(len(held), np.nan, np.float32), np.full(len(held), -1)
    found[held], suggested[held] = scores.cpu().numpy(), logs.argmax(1).cpu().numpy()
    return found, suggested


def ridge_left_out(x: Tensor, sums: Tensor, some: Tensor, labels: Tensor) -> Tensor:
    """The outputs for `some` of x, each of a fit without that row. `sums` are the classes'."""
    gram = (x.T @ x).double() + RIDGE * torch.eye(x.shape[1], device=x.device)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram)).to(x)
    leverage = map_blocks(lambda rows: (rows @ inverse * rows).sum(1, True), some, len(gram) // 16)
    return (some @ (inverse @ sums.T) - leverage * one_hot(labels, len(sums))) / (1 - leverage)


def means_left_out(sums: Tensor, some: Tensor, labels: Tensor) -> Tensor:
    """The cosine to each class's mean, which is taken without the row itself."""
    dots, squares = some @ sums.T, sums.square().sum(1)
    own = one_hot(labels, len(sums))
    length = some.square().sum(1, keepdim=True)
    return (dots - own * length) / (squares - own * (2 * dots - length)).clamp(min=1e-6).sqrt()
