"""Class weights as row weights."""

from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError, suggestion


def row_weights(
    class_weight: str | Mapping[Any, float] | None,
    y: NDArray[np.int64],
    classes: Sequence[Any] | NDArray[Any],
) -> NDArray[np.float32] | None:
    """One weight a row, with a mean of one. A class that a mapping leaves out weighs one.

    Keys match classes by value or as text, since YAML reads the label `1` as a number.
    """
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        weights = 1 / np.bincount(y, minlength=len(classes)).clip(min=1)
    else:
        codes: dict[Any, int] = {str(label): code for code, label in enumerate(classes)}
        codes |= {label: code for code, label in enumerate(classes)}
        weights = np.ones(len(classes))
        for label, weight in class_weight.items():
            code = codes.get(label, codes.get(str(label)))
            if code is None:
                raise RBFlowError(
                    f"class_weight names {label!r}, which is not a class of the training rows."
                    + suggestion(label, classes)
                )
            if not isinstance(weight, Real) or not 0 <= float(weight) < inf:
                raise RBFlowError(f"class_weight for {label!r} must be 0 or more; got {weight!r}.")
            weights[code] = weight
        if not weights.any():
            raise RBFlowError("class_weight is 0 for every class. Give at least one a weight.")
    return (weights[y] / weights[y].mean()).astype(np.float32)
