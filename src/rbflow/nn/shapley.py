"""Shapley values of columns, for a value of the form f(x) = head(sum_i t_i(x_i)).

    v(S)  = the mean over background rows b of f(x in the columns S, b in the others)
    phi_i = the mean over orders of the columns of v(those before i, and i) - v(those before i)

`enumerated` and `sampled` take the background's `starts` (b, size), which are its sums of terms,
and the `steps` (b, columns, size) from each of its terms to x's. They sum over the background.

`all_gains` and `column_gains` give the single walks that `sampled` adds up, so that a caller can
stop early. They take the background's terms as `others` (b, columns, size).
"""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

BLOCK = 512  # Sums that are evaluated at once. More would leave the cache.

Value = Callable[[Tensor], Tensor]


def enumerated(value: Value, starts: Tensor, steps: Tensor) -> Tensor:
    """Exact, from all subsets of the columns in which x differs from each background row."""
    differs = steps.any(2)
    counts, total = differs.sum(1), steps.new_zeros(steps.shape[1], dtype=torch.float64)
    for count in counts[counts > 0].unique().tolist():
        subsets, weights = (part.to(steps.device) for part in _subsets(count))
        rows, size = counts == count, max(1, BLOCK >> count)
        taken = differs & rows[:, None]
        subsets, own = subsets.to(steps), steps[taken].unflatten(0, (-1, count))
        found = [
            value((subsets @ some).add_(start[:, None]).flatten(0, 1))
            for start, some in zip(starts[rows].split(size), own.split(size), strict=True)
        ]
        gains = steps.new_zeros(taken.shape, dtype=torch.float64)
        gains[taken] = (torch.cat(found).double().view(len(own), -1) @ weights).flatten()
        total += gains.sum(0)
    return total


def sampled(value: Value, starts: Tensor, steps: Tensor, orders: Tensor) -> Tensor:
    """From each background row's own `orders` (b, paths, columns), each also walked in reverse.

    Such a pair is exact for all interactions of two columns. The reverse walk meets the complements
    of the same subsets, so it takes the same steps, back from x. A column in which x equals the
    background row gains nothing, and is left out of its walks.
    """
    rows, paths, columns = orders.shape
    owners = torch.arange(rows, device=orders.device).repeat_interleave(paths)
    orders, row = orders.flatten(0, 1), starts[:1] + steps[0].sum(0)
    flat, whole = steps.flatten(0, 1), value(row) - value(starts)
    differs = steps.any(2)[owners].gather(1, orders)
    orders, lengths = orders.gather(1, (~differs).argsort(dim=1, stable=True)), differs.sum(1)
    total = steps.new_zeros(columns, dtype=torch.float64)
    # The longest walks come first, so that those which go on are always the first of a block.
    for walks in lengths.argsort(descending=True, stable=True).split(BLOCK):
        own, order = owners[walks], orders[walks]
        sums = torch.stack([starts[own], row.expand(len(own), -1)], 1)
        differences = whole[own].repeat(columns + 1, 1)  # v(S) - v(all but S), as S grows.
        differences[0].neg_()
        sizes = torch.arange(1, columns, device=orders.device)
        going = (lengths[walks] > sizes[:, None]).sum(1).tolist()
        taken = (order + columns * own[:, None]).T.contiguous()
        for at, count in enumerate(filter(None, going)):
            step, some = flat.index_select(0, taken[at, :count]), sums[:count]
            some[:, 0].add_(step)
            some[:, 1].sub_(step)
            differences[at + 1, :count] = torch.sub(*value(some.flatten(0, 1)).view(-1, 2).T)
        gains = differences.T.double().diff(dim=1)
        total += torch.zeros_like(gains).scatter_(1, order, gains).sum(0)
    return total / (2 * paths)


def all_gains(value: Value, others: Tensor, orders: Tensor) -> Callable[[Tensor], Tensor]:
    """A function from x's terms (columns, size) to each column's gain in each walk: (b, columns).

    Each background row has one of the `orders` (b, columns), which is also walked in reverse.
    """
    ordered = others.gather(1, orders[:, :, None].expand_as(others))
    starts, places, flat = others.sum(1, keepdim=True), orders.argsort(1), orders.flatten()

    def gains(own: Tensor) -> Tensor:
        taken = own.index_select(0, flat).view_as(ordered).sub_(ordered).cumsum_(1)
        sums = torch.stack([starts + taken, own.sum(0) - taken])
        differences = torch.sub(*in_blocks(value, sums))  # v(S) - v(all but S), as S grows.
        return differences.diff(dim=1, prepend=-differences[:, -1:]).gather(1, places) / 2

    return gains


def column_gains(
    value: Value, others: Tensor, orders: Tensor, column: int
) -> Callable[[Tensor], Tensor]:
    """The same for one column and `orders` (b, paths, columns). The gains are (b * paths)."""
    places = orders.argsort(2)
    before = (places < places[:, :, column, None]).to(others)
    from_x = torch.stack([before, (places > places[:, :, column, None]).to(others)])
    rest = torch.stack([(1 - some) @ others for some in from_x])

    def gains(own: Tensor) -> Tensor:
        without = (from_x @ own).add_(rest)
        sums = torch.stack([without + (own[column] - others[:, column, None]), without])
        return torch.sub(*in_blocks(value, sums)).mean(0).flatten()

    return gains


def in_blocks(value: Value, sums: Tensor) -> Tensor:
    """The values of any number of sums (..., size)."""
    flat = sums.flatten(0, -2)
    blocks = flat.chunk(max(1, len(flat) // BLOCK))
    return torch.cat([value(block) for block in blocks]).view(sums.shape[:-1])


@cache
def _subsets(columns: int) -> tuple[Tensor, Tensor]:
    """Which columns each subset holds, and the weight of its value in each column's phi."""
    holds = (torch.arange(2**columns)[:, None] >> torch.arange(columns)) % 2
    shares = [1 / (columns * math.comb(columns - 1, others)) for others in range(columns)]
    others = holds.sum(1, keepdim=True) - holds
    return holds, torch.tensor(shares, dtype=torch.float64)[others] * (2 * holds - 1)
