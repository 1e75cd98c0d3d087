"""A projection in closed form: Fisher's linear discriminants, with a shrunken covariance."""

import torch
from torch import Tensor

from rbflow.nn.blocks import row_blocks

PRIOR_ROWS = 600  # the diagonal prior counts for as much as this many rows
WITHIN_VARIANCE = 2.0  # of all the spare directions together, where each discriminant has one


@torch.no_grad()
def discriminant_projection(
    x: Tensor, y: Tensor, dimensions: int, prior: float = PRIOR_ROWS
) -> Tensor:
    """(d, dimensions): directions that whiten the spread within classes and span the class means.

    There are fewer of these than classes. Spare columns take the main directions of spread within
    classes, at a small weight, so that the members of one class still differ from each other.
    """
    means, y = _class_means(x, y)
    within = x.new_zeros(x.shape[1], x.shape[1])
    for rows in row_blocks(x, x.shape[1] // 16):
        residuals = x[rows] - means[y[rows]]
        within.addmm_(residuals.T, residuals, alpha=1 / len(x))
    means = (means - means.mean(0)).double()
    within = within.double()
    own = within.diagonal()
    common = own.mean() + 1e-4 * means.square().mean() + 1e-20
    # Each feature's prior variance is halfway, geometrically, from the common one to its own.
    shape = (own / common + 0.01).sqrt()
    own += common * shape / shape.mean() * max(prior / len(x), 0.05 * prior / PRIOR_ROWS)

    solved = torch.cholesky_solve(means.T, torch.linalg.cholesky(within))
    separation, mixtures = (part.flip(-1) for part in torch.linalg.eigh(means @ solved))
    count = min(dimensions, int((separation > 1e-8 * separation[0]).sum()))
    columns = solved @ mixtures[:, :count] / separation[:count].sqrt()

    # Subspace iteration, kept clear of the directions in which the class means differ.
    taken = torch.linalg.qr(means.T @ mixtures[:, :count]).Q
    spare = torch.randn(x.shape[1], dimensions - count).to(within)
    for _ in range(3):
        spare = within @ spare
        spare = torch.linalg.qr(spare - taken @ (taken.T @ spare)).Q
    spare *= (WITHIN_VARIANCE / (spare * (within @ spare)).sum()).sqrt()
    projection = torch.cat([columns, spare], 1)
    return (projection / projection[:, 0].norm()).to(x)


def middle_of_classes(x: Tensor, y: Tensor) -> Tensor:
    """The mean of the class means. That of the rows would lie inside a dominant class."""
    return _class_means(x, y)[0].mean(0)


def _class_means(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The means of the classes that are present, and each row's place among them."""
    present, y, counts = y.unique(return_inverse=True, return_counts=True)
    sums = x.new_zeros(len(present), x.shape[1]).index_put_((y,), x, accumulate=True)
    return sums / counts[:, None], y
