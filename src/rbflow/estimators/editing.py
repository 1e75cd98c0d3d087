"""The arguments of an edit, read as `fit` reads its own."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.targets import row_weights
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.training.editing import add

if TYPE_CHECKING:
    from rbflow.estimators.base import RBFEstimator


def added(estimator: "RBFEstimator", X: Any, y: Any, groups: Any, sample_weight: Any) -> Model:
    model = estimator.model_
    model.examples  # noqa: B018  A model without them refuses before any image is embedded.
    if model.encoder.kind == "table":
        inputs = estimator._inputs(X)
        rows, *labelled = _counted(estimator, y, len(inputs), groups, sample_weight)
        inputs = inputs.take(rows, axis=0)
        named = isinstance(X, pd.DataFrame) and not isinstance(X.index, pd.MultiIndex)
        return add(model, inputs, *labelled, names=list(inputs.index) if named else None)

    # So that a table model never loads the image libraries.
    from rbflow.data.images.decoding import as_images
    from rbflow.data.images.manifests import list_images
    from rbflow.data.images.splits import given_split

    with TemporaryDirectory(prefix="rbflow-") as scratch:
        cache = Path(getattr(estimator, "cache", None) or scratch).expanduser()
        if y is None and isinstance(X, str | os.PathLike):
            listed, tested, _ = given_split(list_images(X, cache))
            if len(tested):
                report(f"Left out the {len(tested):,} test image(s) of {os.fspath(X)}.")
            X, y = listed["path"], listed["label"].to_numpy()
        sources = as_images(X)
        rows, *labelled = _counted(estimator, y, len(sources), groups, sample_weight)
        sources = [sources[row] for row in rows]
        files = all(isinstance(image, str | os.PathLike) for image in sources)
        embedded = _embedded(model, sources, labelled[0], cache)
    return add(model, embedded, *labelled, names=list(map(os.fspath, sources)) if files else None)


def corrections(estimator: "RBFEstimator", labels: Any) -> NDArray[Any]:
    column = estimator._target_column(labels if np.ndim(labels) else [labels])
    if (missing := column.isna().to_numpy()).any():
        raise RBFlowError(
            f"The label at position {missing.argmax()} is NaN. To forget an example, use remove."
        )
    return estimator._read_targets(column) if len(column) else column.to_numpy()


def _counted(
    estimator: "RBFEstimator", y: Any, count: int, groups: Any, sample_weight: Any
) -> tuple[Any, ...]:
    """The rows that have a target and a weight, then their targets, groups and weights."""
    if y is None or not count:
        raise RBFlowError("add needs at least one example in X, and its target in y.")
    column = estimator._target_column(y if np.ndim(y) else [y])
    if len(column) != count:
        raise RBFlowError(f"X has {count:,} rows, but y has {len(column):,} labels.")
    if groups is not None and len(groups := np.asarray(groups)) != count:
        raise RBFlowError(f"There are {len(groups):,} groups for {count:,} rows.")
    values = estimator._read_targets(column)
    weights = None if sample_weight is None else row_weights(sample_weight, count, "sample_weight")
    rows = np.flatnonzero(~pd.isna(values) & (True if weights is None else weights > 0))
    if not len(rows):
        raise RBFlowError("No added example has both a target and a weight above 0.")
    return rows, *(None if part is None else part[rows] for part in (values, groups, weights))


def _embedded(model: Model, sources: list[Any], labels: NDArray[Any], cache: Path) -> Any:
    from rbflow.data.images import Images
    from rbflow.data.images.depths import check_depths, image_depths
    from rbflow.data.images.embedding import cached_embeddings
    from rbflow.data.images.encoder import Embedded, ImageEncoder
    from rbflow.data.images.manifests import image_digests
    from rbflow.data.images.splits import check_images

    assert isinstance(model.encoder, ImageEncoder)
    images = Images(sources, image_digests(sources, cache), cache)
    check_images(images, labels.tolist())
    check_depths(sources, image_depths(images), model.encoder.blueprint.bits)
    return Embedded(sources, cached_embeddings(model.encoder, images))
