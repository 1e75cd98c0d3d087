"""Teaching a few readable prototypes to answer as a larger model does.

A solved network is often the most accurate, but its thousand centers have large weights that
cancel, so no one of them explains anything. Fitted on the rows alone, a few centers overfit. Fitted
on many invented rows that the larger model labels, they match it (Bucilua et al., 2006).
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from rbflow.nn.distributed import from_first
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.progress import progress
from rbflow.training.centers import Centers
from rbflow.training.recipes.layered import Fit
from rbflow.training.recipes.registry import Recipe

MAX_FEATURES = 512  # beyond this, invented rows cannot cover the space at a fair cost
ROWS = (60_000, 120_000)  # invented for the fewest and for the most training rows
MAX_VALUES = 2**24
EPOCHS = 5
CHECK_ROWS = 4096
MAX_REGRET = 0.02
MIX, SHIFT, NOISE = 0.5, 0.7, 0.2  # the longest moves of an invented row


class Pupil(NamedTuple):
    network: RBFNetwork
    recipe: Recipe
    history: list[Epoch]


def teach(
    teachers: list[tuple[RBFNetwork, float]],
    recipe: Recipe,
    rows: Rows,
    centers: Centers,
    seed: int,
) -> Pupil | None:
    """A network of `recipe`'s shape that follows the teachers, each with its calibrating factor.

    It starts from the last teacher's metric. The result is None if, by the teachers' mean
    probabilities, its answers would lose more than MAX_REGRET of accuracy on new invented rows.
    """
    features = rows.x.shape[1]
    count = min(max(25 * len(rows), ROWS[0]), ROWS[1], MAX_VALUES // features)
    x = invented_rows(rows, count + CHECK_ROWS, torch.Generator(rows.x.device).manual_seed(seed))
    p = torch.stack([(net.scores(x) * factor).float().softmax(1) for net, factor in teachers]).mean(
        0
    )
    layer, metric = teachers[-1][0].first, None
    if layer.projection is None:
        metric = layer.shared(torch.eye(features).to(layer.centers)).detach().float()

    recipe = replace(recipe, name="taught", epochs=EPOCHS, batch_size=256, noise=0)
    fit = Fit(recipe, rows, centers, p.shape[1], seed, metric)
    lesson = Rows(x, p, torch.ones_like(x[:, 0]))[CHECK_ROWS:]
    history = list(progress(fit.epochs(lesson), "teaching", EPOCHS))
    x, p = x[:CHECK_ROWS], p[:CHECK_ROWS]
    answers = fit.network.scores(x).argmax(1, keepdim=True)
    regret = from_first((p.amax(1) - p.gather(1, answers)[:, 0]).mean())
    return Pupil(fit.network, recipe, history) if regret <= MAX_REGRET else None


def invented_rows(rows: Rows, count: int, generator: torch.Generator) -> Tensor:
    """Training rows, each moved toward another row, along its own class's spread, and at random."""
    x, y = rows.x, rows.y

    def uniform() -> Tensor:
        return torch.rand(count, 1, generator=generator, device=x.device)

    sizes = torch.bincount(y)
    by_class, starts = y.argsort(stable=True), sizes.cumsum(0) - sizes

    def classes() -> Tensor:  # rare ones get more than their share
        return torch.multinomial(sizes.sqrt(), count, replacement=True, generator=generator)

    def members(codes: Tensor) -> Tensor:
        places = torch.minimum((uniform()[:, 0] * sizes[codes]).long(), sizes[codes] - 1)
        return x[by_class[starts[codes] + places]]

    own = classes()
    invented = members(own)
    invented.lerp_(members(classes()), MIX * uniform().square())
    invented.addcmul_(members(own).sub_(members(own)), SHIFT * uniform())
    noise = torch.randn(invented.shape, generator=generator, device=x.device)
    return invented.addcmul_(noise.mul_(x.std(0, correction=0)), NOISE * uniform())
