"""Stage 7: score the saved model and the baselines on the test rows, and compare them."""

from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.atomic import atomic_folder
from rbflow.comparison.scores import evaluate, mcnemar, resampled_t_test
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import Dataset, features_file
from rbflow.pipeline.params import Params
from rbflow.pipeline.workspace import Record, Workspace, read_json, write_json
from rbflow.progress import progress
from rbflow.storage import load_model
from rbflow.training.fit import fit_model

Metrics = dict[str, dict[str, Any]]

_SUMMARY = ("accuracy", "macro_f1", "cv_accuracy")
_PLOTTED_ROWS = 5_000


def run(workspace: Workspace, params: Params) -> Record:
    data, tuned = Dataset.of(workspace), workspace.output_of("baselines")
    model = load_model(workspace.output_of("train"), device=params.compute.device)
    y, baselines = data.y("test"), read_json(tuned / "baselines.json")

    features = data.test_features(model.encoder)
    start = perf_counter()
    probabilities = model.probabilities(features)
    seconds = _durations(workspace) | {"rbf.predict_seconds": perf_counter() - start}
    predictions = {"rbf": probabilities.argmax(axis=1)}
    metrics = {"rbf": evaluate(y, probabilities, data.labels) | _size(model)}
    for name, facts in baselines["models"].items():
        predictions[name] = predicted = np.load(tuned / f"{name}.predicted.npy")
        scores = evaluate(y, np.load(tuned / f"{name}.probabilities.npy"), data.labels, predicted)
        lead = metrics["rbf"]["accuracy"] - scores["accuracy"]
        duel = {"rbf_lead": lead, "p_value": mcnemar(y, predictions["rbf"], predicted)}
        metrics[name] = scores | facts | duel

    accuracies = _cross_validate(workspace, params) | baselines["cross_validation"]
    for name, found in accuracies.items():
        metrics[name] |= {"cv_accuracy": np.mean(found), "cv_accuracy_sd": np.std(found, ddof=1)}
        if name != "rbf":
            folds = params.cross_validation.n_folds
            metrics[name]["cv_p_value"] = resampled_t_test(accuracies["rbf"], found, folds)

    with workspace.writing("evaluate") as folder:
        np.save(features_file(folder, "test"), features)
        np.savez(folder / "predictions.npz", **predictions)
        write_json(folder / "cross_validation.json", accuracies or None)
    for name, scores in metrics.items():
        scores |= {key: seconds.get(f"{name}.{key}") for key in ("fit_seconds", "predict_seconds")}
        scores["per_class"] = scores.pop("per_class")  # Last, since it is long.
    _write_plots(workspace.reports / "plots", metrics, model, data, predictions["rbf"])
    write_json(workspace.reports / "summary.json", _summary(metrics))
    write_json(workspace.reports / "metrics.json", metrics)
    _print(metrics)
    return Record()


def _durations(workspace: Workspace) -> dict[str, float]:
    """The network's fit includes placing its centers, as a baseline's includes its search."""
    phases = [workspace.record(stage).metrics for stage in ("cluster", "train")]
    fit = sum(phase.get("fit_seconds", phase.get("seconds", 0)) for phase in phases)
    return workspace.record("baselines").metrics | {"rbf.fit_seconds": fit}


def _size(model: Model) -> dict[str, int]:
    count, support = sum(p.numel() for p in model.network.parameters()), model.summary.support
    rows, size = int(support.sum()), {"n_parameters": count, "size_bytes": 4 * count}
    return {"training_rows": rows, **size, "n_centers": len(support)}


def _cross_validate(workspace: Workspace, params: Params) -> dict[str, list[float]]:
    """The whole fit, with all its choices, once more on each resample."""
    accuracies = []
    for split in progress(Dataset.resamples(workspace), "Cross-validating"):
        model = fit_model(split.training_set(params), split.plan(params))
        scores = model.outputs(split.features("test"))
        accuracies.append(float((scores.argmax(axis=1) == split.y("test")).mean()))
    return {"rbf": accuracies} if accuracies else {}


def _summary(metrics: Metrics) -> Metrics:
    """Few enough columns for `dvc metrics show` and `dvc exp show` to fit a terminal."""
    return {
        name: {key: scores[key] for key in _SUMMARY if key in scores}
        for name, scores in metrics.items()
    }


def _write_plots(
    path: Path, metrics: Metrics, model: Model, data: Dataset, predicted: NDArray[np.int64]
) -> None:
    """DVC's confusion template counts rows itself, so a large test set is sampled."""
    rows = np.random.default_rng(0).permutation(len(predicted))[:_PLOTTED_ROWS]
    pairs = sorted(zip(data.y("test")[rows], predicted[rows], strict=True))
    labels = data.labels
    # A network that was solved in closed form has no epochs, and DVC refuses an empty plot.
    histories = [model.provenance.history, *(t["history"] for t in model.provenance.trials)]
    history: list[Any] = next(filter(None, histories), [{"epoch": 0, "loss": None}])
    plots = {
        "comparison": [{"model": name, "accuracy": m["accuracy"]} for name, m in metrics.items()],
        "confusion": [{"actual": labels[a], "predicted": labels[p]} for a, p in pairs],
        "loss": [{"validation_loss": None} | epoch for epoch in history],
    }
    with atomic_folder(path) as folder:
        for name, points in plots.items():
            write_json(folder / f"{name}.json", points)


def _print(metrics: Metrics) -> None:
    for name, m in metrics.items():
        line = (
            f"{name:8}{m['accuracy']:7.2%}  ({m['accuracy_low']:.1%} to {m['accuracy_high']:.1%})"
        )
        if "p_value" in m:
            p = f"p = {m['p_value']:.2g}" if m["p_value"] >= 0.001 else "p < 0.001"
            line += f"  RBF {100 * m['rbf_lead']:+.2f} points, {p}"
        if "cv_accuracy" in m:
            line += f"  cross-validated {m['cv_accuracy']:.2%}"
        print(line)
