"""Stage 6: tune the baselines on the RBF network's rows, and keep their test predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.params import Params
from rbflow.pipeline.workspace import Record, Workspace, write_json
from rbflow.progress import progress

if TYPE_CHECKING:
    from rbflow.encoders.image.encoder import ImageEncoder

Matrix = NDArray[np.float32]


@dataclass(frozen=True)
class Outcome:
    """A fitted baseline's answers on the test rows. `facts` repeat from run to run."""

    name: str
    predicted: NDArray[np.int64]
    probabilities: NDArray[np.floating]
    facts: dict[str, Any]
    fit_seconds: float
    predict_seconds: float


def run(workspace: Workspace, params: Params) -> Record:
    data, record, facts = Dataset.of(workspace), Record(), {}
    with workspace.writing("baselines") as folder:
        for found in _outcomes(data, params):
            name, choice = found.name, found.facts["choice"]
            np.save(folder / f"{name}.predicted.npy", found.predicted)
            np.save(folder / f"{name}.probabilities.npy", found.probabilities.astype(np.float32))
            facts[name] = found.facts
            record.choices |= {f"{name}.{key}": value for key, value in choice.items()}
            record.metrics[f"{name}.fit_seconds"] = found.fit_seconds
            record.metrics[f"{name}.predict_seconds"] = found.predict_seconds
            chosen = ", ".join(f"{key} {value:.4g}" for key, value in choice.items())
            print(f"{name}: {chosen}, on {found.facts['training_rows']:,} rows", flush=True)
        accuracies: dict[str, list[float]] = {}
        for split in progress(Dataset.resamples(workspace), "Cross-validating"):
            for found in _outcomes(split, params):
                right = found.predicted == split.y("test")
                accuracies.setdefault(found.name, []).append(float(right.mean()))
        write_json(folder / "baselines.json", {"models": facts, "cross_validation": accuracies})
    return record


def _outcomes(data: Dataset, params: Params) -> Iterator[Outcome]:
    if data.kind == "image" and params.baselines.models:
        from rbflow.encoders.image.encoder import ImageEncoder

        encoder = ImageEncoder.load(data.workspace.output_of("embed"), params.compute.device)
        if params.finetune.applies(encoder.pretrained):
            yield from _on_trained_twin(encoder, data, params)
            return
    train, test = data.features("train"), data.features("test")
    yield from _classical(train, test, data.folds, data, params)
    if data.kind == "image" and "softmax" in params.baselines.models:
        yield _frozen_softmax(train, test, data, params)


def _classical(
    train: Matrix, test: Matrix, folds: NDArray[np.int64], data: Dataset, params: Params
) -> Iterator[Outcome]:
    for name in dict.fromkeys(params.baselines.models):
        if name == "softmax":
            continue
        from rbflow.comparison.baselines import fit_baseline

        baseline = fit_baseline(
            name,
            train,
            data.y("train"),
            data.classes,
            folds,
            kind=data.kind,
            class_weight=params.train.class_weight,
            max_rows=params.baselines.max_rows,
            seed=params.seed,
        )
        start = perf_counter()
        predicted = baseline.predict(test)
        seconds = perf_counter() - start
        facts = _facts(baseline, baseline.training_rows)
        if baseline.n_support_vectors is not None:
            facts["n_support_vectors"] = baseline.n_support_vectors
        probabilities = baseline.probabilities(test)
        yield Outcome(name, predicted, probabilities, facts, baseline.fit_seconds, seconds)


def _frozen_softmax(train: Matrix, test: Matrix, data: Dataset, params: Params) -> Outcome:
    from rbflow.comparison.twin import fit_softmax

    start = perf_counter()
    head = fit_softmax(
        train,
        data.y("train"),
        data.classes,
        data.folds,
        class_weight=params.train.class_weight,
        device=params.compute.device,
    )
    return _softmax_outcome(head, len(train), perf_counter() - start, test)


def _on_trained_twin(encoder: "ImageEncoder", data: Dataset, params: Params) -> Iterator[Outcome]:
    """The same CNN, trained under a softmax head. The other baselines get its embeddings."""
    from rbflow.comparison.twin import train_twin
    from rbflow.encoders.image.embedding import encode_images
    from rbflow.training.fine_tuning import TrainingImages

    images, cache = TrainingImages(**data.training_images()), data.workspace.cache
    start = perf_counter()
    twin = train_twin(
        encoder,
        images,
        params.finetune,
        cache,
        class_weight=params.train.class_weight,
        seed=params.seed,
        device=params.compute.device,
    )
    seconds = perf_counter() - start
    test = encode_images(twin.encoder, data.images("test"), cache)
    if set(params.baselines.models) != {"softmax"}:
        train = encode_images(twin.encoder, data.images("train"), cache)
        # Only the images that the twin did not learn from can judge a setting.
        yield from _classical(train, test, np.where(images.held_out, 0, -1), data, params)
    if "softmax" in params.baselines.models:
        yield _softmax_outcome(twin, len(images.y), seconds, data.images("test"), cache)


def _softmax_outcome(head: Any, rows: int, fit_seconds: float, *test: Any) -> Outcome:
    start = perf_counter()
    probabilities = head.probabilities(*test)
    seconds = fit_seconds, perf_counter() - start
    predicted = probabilities.argmax(axis=1)
    return Outcome("softmax", predicted, probabilities, _facts(head, rows), *seconds)


def _facts(model: Any, rows: int) -> dict[str, Any]:
    return {
        "choice": model.choice,
        "training_rows": rows,
        "n_parameters": int(model.n_parameters),
        "size_bytes": int(model.size_bytes),
    }
