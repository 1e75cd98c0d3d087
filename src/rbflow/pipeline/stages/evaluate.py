"""Stage 7: score the saved model and the baselines on the test rows, and compare them."""

from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from rbflow.comparison.scorers import Predictions
from rbflow.comparison.scores import resampled_t_test
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import Dataset, features_file
from rbflow.pipeline.plots import write_plots
from rbflow.pipeline.scoring import scorer_of
from rbflow.pipeline.workspace import Record, Workspace, read_json, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.progress import progress
from rbflow.storage import load_model
from rbflow.training.fit import fit_model


def run(workspace: Workspace, params: Params) -> Record:
    data, tuned = Dataset.of(workspace), workspace.output_of("baselines")
    model = load_model(workspace.output_of("train"), device=params.compute.device)
    baselines = read_json(tuned / "baselines.json")
    scorer = scorer_of(data, params, model)
    features, start = data.test_features(model.encoder), perf_counter()
    network = _predictions(model, features)
    seconds = {"rbf.predict_seconds": perf_counter() - start} | _durations(workspace)
    predictions = {"rbf": network.predicted}
    metrics = {"rbf": scorer.scores(network) | _size(model)}
    for name, facts in baselines["models"].items():
        files = (tuned / f"{name}.{part}.npy" for part in Predictions._fields)
        other = Predictions(*(np.load(file) for file in files if file.exists()))
        predictions[name] = other.predicted
        metrics[name] = scorer.scores(other) | facts | scorer.leads(network, other)

    repeated = _cross_validate(workspace, params) | baselines["cross_validation"]
    for name, found in repeated.items():
        key = f"cv_{scorer.main}"
        metrics[name] |= {key: np.mean(found), f"{key}_sd": np.std(found, ddof=1)}
        if name != "rbf":
            folds = params.cross_validation.n_folds
            metrics[name]["cv_p_value"] = resampled_t_test(repeated["rbf"], found, folds)

    with workspace.writing("evaluate") as folder:
        np.save(features_file(folder, "test"), features)
        np.savez(folder / "predictions.npz", **predictions)  # type: ignore[arg-type]
        write_json(folder / "cross_validation.json", repeated or None)
    for name, scores in metrics.items():
        scores |= {key: seconds.get(f"{name}.{key}") for key in ("fit_seconds", "predict_seconds")}
        if "per_class" in scores:
            scores["per_class"] = scores.pop("per_class")  # Last, since it is long.
        print(f"{name:9}{scorer.line(scores)}")
    main = {name: scores[scorer.main] for name, scores in metrics.items()}
    write_plots(workspace.reports / "plots", main, scorer.main, model, data, network.predicted)
    summary = {name: {k: m[k] for k in scorer.summary if k in m} for name, m in metrics.items()}
    write_json(workspace.reports / "summary.json", summary)
    write_json(workspace.reports / "metrics.json", metrics)
    return Record()


def _predictions(model: Model, features: NDArray[np.float32]) -> Predictions:
    outputs = model.outputs(features)
    probabilities = model.task.loss.expected(outputs) if model.task.has_classes else None
    return Predictions(model.choose(outputs), probabilities)


def _durations(workspace: Workspace) -> dict[str, float]:
    """The network's fit includes placing its centers, as a baseline's includes its search."""
    phases = [workspace.record(stage).metrics for stage in ("cluster", "train")]
    fit = sum(phase.get("fit_seconds", phase.get("seconds", 0)) for phase in phases)
    return workspace.record("baselines").metrics | {"rbf.fit_seconds": fit}


def _size(model: Model) -> dict[str, int]:
    needed = (part for name, part in model.network.state_dict().items() if name != "averages")
    count, support = sum(part.numel() for part in needed), model.summary.support
    rows, size = int(support.sum()), {"n_parameters": count, "size_bytes": 4 * count}
    return {"training_rows": rows, **size, "n_centers": len(support)}


def _cross_validate(workspace: Workspace, params: Params) -> dict[str, list[float]]:
    """The whole fit, with all its choices, once more on each resample."""
    found = []
    for split in progress(Dataset.resamples(workspace), "Cross-validating"):
        model = fit_model(split.training_set(params), split.plan(params))
        scorer = scorer_of(split, params)
        found.append(scorer.scores(_predictions(model, split.features("test")))[scorer.main])
    return {"rbf": found} if found else {}
