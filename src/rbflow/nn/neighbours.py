"""Exact nearest and farthest neighbours, in blocks."""

import torch
from torch import Tensor

from rbflow.nn.blocks import row_blocks
from rbflow.nn.metrics import euclidean_to

REFERENCE_BLOCK = 2048


@torch.no_grad()
def neighbours(
    queries: Tensor, references: Tensor, k: int = 1, *, farthest: bool = False
) -> tuple[Tensor, Tensor]:
    """Euclidean distances and indices, both (n, k), of each query's neighbours, best first."""
    k = min(k, len(references))
    best = queries.new_full((len(queries), k), -1.0 if farthest else torch.inf)
    indices = torch.zeros_like(best, dtype=torch.long)
    for start in range(0, len(references), REFERENCE_BLOCK):
        block = references[start : start + REFERENCE_BLOCK].to(queries)
        distances = euclidean_to(block)
        for rows in row_blocks(queries, len(block) // 4):
            r2, found = distances(queries[rows]).topk(min(k, len(block)), largest=farthest)
            best[rows], kept = torch.cat([best[rows], r2], 1).topk(k, largest=farthest)
            indices[rows] = torch.cat([indices[rows], found + start], 1).gather(1, kept)
    # Measured again by subtraction, which does not cancel: a row is at distance 0 from itself.
    for rows in row_blocks(queries, k * queries.shape[1]):
        offsets = references[indices[rows].to(references.device)].to(queries) - queries[rows, None]
        best[rows] = offsets.norm(dim=2)
    best, order = best.sort(dim=1, descending=farthest, stable=True)
    return best, indices.gather(1, order)
