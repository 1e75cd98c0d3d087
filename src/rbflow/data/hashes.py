"""64-bit hashes of features, to find equal rows without sorting whole rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]


def fingerprints(features: NDArray[np.float32]) -> Hashes:
    factors: Any = np.random.default_rng(0).integers(2**63, size=features.shape[1], dtype=np.uint64)
    return np.einsum("nd,d->n", (features + 0).view(np.uint32), factors | 1, dtype=np.uint64)
