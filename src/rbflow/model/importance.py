"""Permutation importance: how far the held-out loss rises when a column's values are shuffled."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.nn.base import TERMS, Network
from rbflow.nn.devices import to_tensor
from rbflow.nn.refine import Rows

OUTPUTS = 50_000  # For each column and row, one is computed. Wider tables get fewer rows.
ROWS = (100, 3000)  # A short table is shuffled several times to reach the most.


@torch.no_grad()
def importances(
    networks: Sequence[Network],
    rows: Rows,
    folds: NDArray[np.integer],
    groups: Mapping[str, slice],
    scale: float = 1.0,
    given: Collection[int] = (),
) -> NDArray[np.float64]:
    """One for each of the `groups`, summing to 1. Network k was fitted without the rows of fold k.

    Each rise is lowered by its standard error, or many useless columns would add up to much. The
    columns of the `given` features, such as an exposure, get none: nothing was learned of them.
    """
    rng, held = np.random.default_rng(0), np.flatnonzero((folds >= 0) & (folds < len(networks)))
    count = min(max(OUTPUTS // len(groups), ROWS[0]), ROWS[1])
    rounds = [rng.permutation(held)[:count] for _ in range(min(max(count // len(held), 1), 5))]
    rises = []
    for fold, network in enumerate(networks):
        form = network.additive(quick=True)
        terms = form.by_column(groups.values())
        step = min(max(TERMS // (len(groups) * form.size), 2), max(2048 // len(groups), 2))
        for some in (order[folds[order] == fold] for order in rounds):
            for block in np.array_split(some, len(some) // step or 1) if len(some) > 1 else ():
                part = rows[to_tensor(block)]
                own = terms(part.x)
                sums = own.sum(1, keepdim=True)
                sums = torch.cat([sums, sums - own + own.roll(1, 0)], 1)
                outputs = torch.cat(list(map(form.head, sums.flatten(0, 1).split(1024)))) * scale
                y = part.y.repeat_interleave(sums.shape[1])
                losses = rows.losses(outputs, y).view(len(part), -1)
                rises.append((losses[:, 1:] - losses[:, :1]) * part.weights[:, None])
    found = torch.cat(rises).double().cpu().numpy() if rises else np.zeros((1, len(groups)))
    mean, error = found.mean(0), found.std(0) / math.sqrt(len(found))
    counted = np.array([part.start not in given for part in groups.values()])
    options = (*(s * counted for s in (mean - error, mean, 1.0)), np.ones(len(groups)))
    sizes = next(s.clip(min=0) for s in options if s.max() > 0)
    return sizes / sizes.sum()
