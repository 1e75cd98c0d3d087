"""k-means: k-means++ seeds, then Lloyd's iterations or, for many rows, mini-batches."""

import math

import torch
from torch import Tensor

from rbflow.nn.blocks import map_blocks, row_blocks
from rbflow.nn.distributed import all_sum, shard
from rbflow.nn.metrics import euclidean_to

MINI_BATCH_ROWS = 20_000
BATCH = 4096


@torch.no_grad()
def kmeans(
    x: Tensor,
    k: int,
    *,
    generator: torch.Generator | None = None,
    iterations: int = 25,
    mini_batch: bool | None = None,
) -> Tensor:
    """Cluster rows with k-means++ seeds and Lloyd's iterations.

    Parameters
    ----------
    x : Tensor of shape (n, d)
        The rows.
    k : int
        The number of centers.
    generator : torch.Generator, default=None
        A CPU generator, whatever the device of x.
    iterations : int, default=25
        The most iterations.
    mini_batch : bool, default=None
        Whether to update from batches of rows. The default is to do so above 20,000 rows.

    Returns
    -------
    Tensor of shape (k, d)
        The centers.
    """
    order = torch.randperm(len(x), generator=generator).to(x.device)
    centers = _seeds(x[order[: max(BATCH, 4 * k)]], k, generator)
    if len(x) > MINI_BATCH_ROWS if mini_batch is None else mini_batch:
        seen = torch.zeros(k, 1, dtype=torch.float64, device=x.device)
        batches = order.split(max(BATCH, 4 * k))
        for step in range(max(len(batches), 2 * iterations)):
            sums, counts = _totals(x[batches[step % len(batches)]], centers)
            # Early assignments were made to worse centers, so they fade.
            seen = 0.9 * seen + counts
            centers += ((sums - counts * centers) / seen.clamp(min=1)).to(x.dtype)
        return centers
    for _ in range(iterations):
        sums, counts = _totals(x, centers)
        previous, centers = centers, torch.where(counts > 0, sums / counts, centers).to(x.dtype)
        if x.is_cpu and torch.equal(previous, centers):  # on a GPU, asking costs more than going on
            break
    return centers


def nearest_center(x: Tensor, centers: Tensor) -> Tensor:
    """The index of each row's nearest center."""
    distances = euclidean_to(centers)
    return map_blocks(lambda rows: distances(rows).min(1).indices, x, len(centers))


def _totals(x: Tensor, centers: Tensor) -> tuple[Tensor, Tensor]:
    """The sum (k, d) and the count (k, 1) of each center's rows, over all workers."""
    x = x[shard(len(x))]
    owners = nearest_center(x, centers)
    totals = torch.zeros(len(centers), x.shape[1] + 1, dtype=torch.float64, device=x.device)
    for rows in row_blocks(x, x.shape[1]):
        block = torch.nn.functional.pad(x[rows].double(), (0, 1), value=1)
        # Each of these adds in a fixed order on its device, so that a seed repeats.
        if x.is_cpu:
            totals.index_add_(0, owners[rows], block)
        else:
            totals.index_put_((owners[rows],), block, accumulate=True)
    all_sum(totals)
    return totals[:, :-1], totals[:, -1:]


def _seeds(x: Tensor, k: int, generator: torch.Generator | None) -> Tensor:
    """Greedy k-means++: of a few rows drawn in proportion to r^2, keep the most useful."""
    draws = torch.rand(k, 2 + int(math.log(k)), generator=generator).to(x)
    distances = euclidean_to(x)
    chosen = [x[:1]]
    closest = distances(x[:1])[0]
    for draw in draws[1:]:
        cumulative = closest.cumsum(0)
        drawn = torch.searchsorted(cumulative, draw * cumulative[-1]).clamp(max=len(x) - 1)
        candidates = torch.minimum(closest, distances(x[drawn]))
        winner = candidates.sum(1).argmin(0, keepdim=True)
        chosen.append(x[drawn[winner]])
        closest = candidates[winner][0]
    return torch.cat(chosen)
