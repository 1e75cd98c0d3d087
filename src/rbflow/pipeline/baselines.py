"""Stage 6: tune the baselines on the RBF network's rows, and keep their test predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.comparison.baselines import FAMILIES, fit_baseline, size_facts
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.params import Params
from rbflow.pipeline.workspace import Record, Workspace, write_json
from rbflow.progress import progress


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
    """Where the CNN is trained, "softmax" is its twin, and the others get the twin's embeddings."""
    names = [n for n in dict.fromkeys(params.baselines.models) if data.kind in FAMILIES[n].max_rows]
    train, test, targets = data.features("train"), data.features("test"), data.targets
    twin: list[Outcome] = []
    if names and (plan := data.plan(params)).finetune:
        from rbflow.comparison.twin import train_twin
        from rbflow.encoders.image.embedding import encode_images
        from rbflow.training.fine_tuning import holdout

        start, images, tested = perf_counter(), data.images("train"), data.images("test")
        assert images and tested
        trained = train_twin(data.training_set(params), plan)
        seconds, test = perf_counter() - start, encode_images(trained.encoder, tested)
        if "softmax" in names:
            names.remove("softmax")
            p, waited = _timed(trained.probabilities, tested)
            size = sum(weights.numel() for weights in trained.linear.parameters())
            facts = size_facts({"epochs": len(trained.history)}, len(train), size)
            twin = [Outcome("softmax", p.argmax(1), p, facts, seconds, waited)]
        train = encode_images(trained.encoder, images) if names else train
        # Only the images that the twin did not learn from can judge a setting.
        targets = replace(targets, folds=holdout(targets.folds))
    limits: dict[str, Any] = {"kind": data.kind, "max_rows": params.baselines.max_rows}
    for name in names:
        found = fit_baseline(
            name, train, targets, class_weight=params.train.class_weight, seed=params.seed, **limits
        )
        predicted, waited = _timed(found.predict, test)
        p = found.probabilities(test)
        yield Outcome(name, predicted, p, found.facts, found.fit_seconds, waited)
    yield from twin


def _timed(predict: Callable[[Any], NDArray[Any]], inputs: Any) -> tuple[NDArray[Any], float]:
    start = perf_counter()
    return predict(inputs), perf_counter() - start
