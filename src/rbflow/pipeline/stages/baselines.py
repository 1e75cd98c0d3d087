"""Stage 6: tune the baselines on the RBF network's rows, and keep their test predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from rbflow.comparison.baselines import fit_baseline, size_facts
from rbflow.comparison.grids import BASELINES
from rbflow.comparison.scorers import Predictions
from rbflow.data.features import Roles
from rbflow.findings import collected
from rbflow.model.costs import Costs, decision_costs
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.scoring import scorer_of
from rbflow.pipeline.workspace import Record, Workspace, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.progress import progress
from rbflow.training.data import candidate_tasks


@dataclass(frozen=True)
class Outcome:
    """A fitted baseline's predictions on the test rows. `facts` repeat from run to run."""

    name: str
    predictions: Predictions
    facts: dict[str, Any]
    fit_seconds: float
    predict_seconds: float


def run(workspace: Workspace, params: Params) -> Record:
    data, record, facts = Dataset.of(workspace), Record(), {}
    with workspace.writing("baselines") as folder:
        for found in _outcomes(data, params):
            name, choice = found.name, found.facts["choice"]
            predicted, probabilities = found.predictions
            np.save(folder / f"{name}.predicted.npy", predicted)
            if probabilities is not None:
                np.save(folder / f"{name}.probabilities.npy", probabilities.astype(np.float32))
            facts[name] = found.facts
            record.choices |= {f"{name}.{key}": value for key, value in choice.items()}
            record.metrics[f"{name}.fit_seconds"] = found.fit_seconds
            record.metrics[f"{name}.predict_seconds"] = found.predict_seconds
            chosen = ", ".join(f"{key} {_short(value)}" for key, value in choice.items())
            print(f"{name}: {chosen}, on {found.facts['training_rows']:,} rows", flush=True)
        repeated: dict[str, list[float]] = {}
        for split in progress(Dataset.resamples(workspace), "Cross-validating"):
            scorer = scorer_of(split, params)
            for found in _outcomes(split, params):
                repeated.setdefault(found.name, []).append(
                    scorer.scores(found.predictions)[scorer.main]
                )
        write_json(folder / "baselines.json", {"models": facts, "cross_validation": repeated})
    return record


def _outcomes(data: Dataset, params: Params) -> Iterator[Outcome]:
    """Where the CNN is trained, a linear head is trained with it, and gives the embeddings."""
    train, test, targets = data.features("train"), data.features("test"), data.targets
    tasks = candidate_tasks(targets, params.train, data.names("train"))
    targets = replace(targets, task=tasks[-1])
    means = getattr(targets.task.loss, "predicts_mean", True)
    suited = [  # Only boosting can learn a quantile.
        name
        for name, one in BASELINES[targets.task.name].items()
        if data.kind in one.max_rows and (means or not one.grid)
    ]
    names: list[str] = [name for name in dict.fromkeys(params.baselines.models) if name in suited]
    heads: list[Outcome] = []
    with collected():  # `train` has reported a weight for a class that is absent.
        costs = decision_costs(targets.task, targets.y, params.train)
    weights = dict(zip(data.labels, costs.class_weights.tolist(), strict=False)) if costs else None
    if names and (plan := data.plan(params)).finetune:
        from rbflow.comparison.softmax import train_softmax
        from rbflow.data.images.embedding import encode_images
        from rbflow.training.fine_tuning import holdout

        start, images, tested = perf_counter(), data.images("train"), data.images("test")
        assert images and tested
        plan = replace(plan, train=replace(plan.train, class_weight=weights))
        trained = train_softmax(data.training_set(params), plan)
        seconds, test = perf_counter() - start, encode_images(trained.encoder, tested)
        for head in {"softmax", "linear"} & set(names):
            names.remove(head)
            outputs, waited = _timed(trained.outputs, tested)
            p = softmax(outputs, axis=1) if head == "softmax" else None
            size = sum(weights.numel() for weights in trained.linear.parameters())
            facts = size_facts({"epochs": len(trained.history)}, len(train), size)
            predictions = _untilted(Predictions(targets.task.predict(outputs), p), costs)
            heads = [Outcome(head, predictions, facts, seconds, waited)]
        train = encode_images(trained.encoder, images) if names else train
        # Only the images that this CNN did not learn from can judge a setting.
        targets = replace(targets, folds=holdout(targets.folds))
    limits: dict[str, Any] = {"kind": data.kind, "max_rows": params.baselines.max_rows}
    limits |= {"layout": data.about.get("layout"), "losses": [task.loss for task in tasks]}
    signs, exposures = (data.about.get(key, []) for key in ("signs", "exposures"))
    limits["roles"] = Roles(signs=dict(signs), exposures=exposures)
    for name in names:
        found = fit_baseline(name, train, targets, class_weight=weights, seed=params.seed, **limits)
        predicted, waited = _timed(found.predict, test)
        predictions = _untilted(Predictions(predicted, found.probabilities(test)), costs)
        yield Outcome(name, predictions, found.facts, found.fit_seconds, waited)
    yield from heads


def _short(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.4g}"


def _untilted(predictions: Predictions, costs: Costs | None) -> Predictions:
    """Class weights are for the decision. Left in the probabilities, they would raise the loss."""
    if costs is None or (p := predictions.probabilities) is None:
        return predictions
    plain = p / np.where(costs.class_weights > 0, costs.class_weights, 1)
    return Predictions(predictions.predicted, plain / plain.sum(1, keepdims=True))


def _timed(predict: Callable[[Any], NDArray[Any]], inputs: Any) -> tuple[NDArray[Any], float]:
    start = perf_counter()
    return predict(inputs), perf_counter() - start
