"""64-bit hashes of features, to find equal rows without sorting whole rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def feature_hashes(features: NDArray[np.float32], columns: Iterable[slice]) -> list[Hashes]:
    """A hash of each row, for each column."""
    factors: Any = np.random.default_rng(0).integers(2**63, size=features.shape[1], dtype=np.uint64)
    parts = (((features[:, part] + 0).view(np.uint32), factors[part] | 1) for part in columns)
    return [np.einsum("nd,d->n", bits, own, dtype=np.uint64) for bits, own in parts]


def fingerprints(features: NDArray[np.float32]) -> Hashes:
    return feature_hashes(features, [slice(None)])[0]
