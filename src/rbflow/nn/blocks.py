"""Row blocks sized by a memory budget."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

# Values in one intermediate. On a CPU, blocks that stay in the cache are also the fastest.
BUDGET = {"cpu": 2**17, "other": 2**25}
MIN_ROWS = 64


def row_blocks(x: Tensor, width: int) -> Iterator[slice]:
    """Slices of x's rows, for work that needs `width` values a row."""
    step = max(MIN_ROWS, BUDGET.get(x.device.type, BUDGET["other"]) // max(width, 1))
    return (slice(start, start + step) for start in range(0, max(len(x), 1), step))


@torch.no_grad()
def map_blocks(function: Callable[[Tensor], Tensor], x: Tensor, width: int) -> Tensor:
    """function(x), one block of rows at a time."""
    result = None
    for rows in row_blocks(x, width):
        part = function(x[rows])
        if result is None:
            result = part.new_empty(len(x), *part.shape[1:])
        result[rows] = part
    assert result is not None
    return result
