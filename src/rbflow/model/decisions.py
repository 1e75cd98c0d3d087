"""From probabilities and novelty to a label, or to no answer."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.errors import RBFlowError
from rbflow.tasks.classification import Classification


def decide(
    task: Classification,
    p: NDArray[np.float64],
    novelty: NDArray[np.float64],
    novelty_threshold: float,
    *,
    min_confidence: float | None = None,
    abstain_on_novel: bool = False,
    threshold: float | None = None,
    positive: Any = None,
    probabilities: bool = False,
) -> pd.DataFrame:
    """label, confidence, novelty, is_novel and, on request, p_<class> for each row.

    With `threshold`, one of two classes (`positive`, by default the second) is chosen when its
    probability reaches it. `confidence` is the chosen label's probability. The label is None where
    that is under `min_confidence` or, with `abstain_on_novel`, where the row is novel.
    """
    classes = task.classes
    for name, value in ("min_confidence", min_confidence), ("threshold", threshold):
        if value is not None and not 0 <= value <= 1:
            raise RBFlowError(f"{name} must be between 0 and 1; got {value!r}.")
    if threshold is not None and len(classes) != 2:
        raise RBFlowError(
            f"A threshold needs two classes, and this model has {len(classes)}. "
            "To abstain when unsure, set a minimum confidence."
        )
    if threshold is None and positive is not None:
        raise RBFlowError("The positive class matters only with a threshold. Give one too.")

    codes = p.argmax(1)
    if threshold is not None:
        code = 1 if positive is None else task.code(positive)
        codes = np.where(p[:, code] >= threshold, code, 1 - code)
    confidence, is_novel = p[np.arange(len(p)), codes], novelty > novelty_threshold
    labels = classes.astype(object)[codes]
    labels[(confidence < (min_confidence or 0)) | (is_novel & abstain_on_novel)] = None
    columns = {"confidence": confidence, "novelty": novelty, "is_novel": is_novel}
    if probabilities:
        columns |= {f"p_{label}": p[:, code] for code, label in enumerate(classes)}
    return pd.DataFrame({"label": pd.Series(labels, dtype=object), **columns})
