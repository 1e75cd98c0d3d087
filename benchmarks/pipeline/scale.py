"""Time and peak memory, on Linux or macOS: to a first result, and on large made-up data."""

import json
import os
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

import numpy as np
from ruamel.yaml import YAML

from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow.pipeline import STAGES

GIGABYTE = 1e9 if sys.platform == "darwin" else 1e9 / 1024  # in the units of ru_maxrss
FEATURES, CLASSES, BASELINE_ROWS = 50, 10, 2000


class Embeddings:
    """Stands for the encoder of embeddings that are already made."""

    kind = "image"
    groups: ClassVar[dict[str, slice]] = {}


def fit(run: Run) -> Table:
    """`rbflow fit` beside `dvc repro`, for the same model, each in a new folder."""
    given = [run.file("as-published/penguins.csv"), "--target", "species"]

    def seconds(*command: object, cwd: str) -> float:
        start = time.perf_counter()
        subprocess.run(list(map(str, command)), cwd=cwd, check=True, capture_output=True)
        return time.perf_counter() - start

    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        seconds("rbflow", "init", ".", "--data", *given, cwd=first)
        dvc = seconds("dvc", "repro", cwd=first)
        own = seconds("rbflow", "fit", *given, "--out", "penguins", cwd=second)
    times = {"`dvc repro`, s": f"{dvc:.1f}", "`rbflow fit`, s": f"{own:.1f}"}
    return [times | {"ratio": f"{own / dvc:.2f}"}]


def write_table(file: Path, n_rows: int) -> None:
    """500 overlapping blobs in 12 dimensions, each of one class, seen through 50 noisy columns.

    Three more columns hold categories, of which the first hints at the class.
    """
    random = np.random.default_rng(0)
    blobs, view = random.normal(size=(500, 12)), random.normal(size=(12, FEATURES))
    with file.open("w") as out:
        print(
            *(f"x{j}" for j in range(FEATURES)), "hint", "shop", "plan", "label", sep=",", file=out
        )
        for _ in range(n_rows // 10_000):
            blob = random.integers(len(blobs), size=10_000)
            X = random.normal(random.normal(blobs[blob], 0.5) @ view, 0.5)
            hint = (blob + random.integers(3, size=len(X))) % CLASSES
            others = random.integers([40, 4], size=(len(X), 2))
            rows = np.column_stack([X, hint, others, blob % CLASSES])
            np.savetxt(out, rows, fmt=["%.3f"] * FEATURES + ["c%d"] * 3 + ["%d"], delimiter=",")


def measured(command: list[str], folder: Path) -> tuple[float, float]:
    """(CPU seconds, peak GB) of a command and its children."""
    process = subprocess.Popen(command, cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / GIGABYTE


def pipeline(n_rows: int) -> dict[str, tuple[float, float]]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_table(folder / "table.csv", n_rows)
        subprocess.run(["rbflow", "init", ".", "--data", "table.csv"], cwd=folder, check=True)
        params = YAML().load(folder / "params.yaml")
        params["baselines"].update(max_rows=BASELINE_ROWS, models=["boosting", "linear"])
        YAML().dump(params, folder / "params.yaml")
        costs = {name: measured(["dvc", "repro", "--single-item", name], folder) for name in STAGES}
        seconds, peaks = zip(*costs.values(), strict=True)
        metrics = json.loads((folder / "reports" / "metrics.json").read_bytes())
        print(f"{n_rows:,} rows: {metrics['rbf']['accuracy']:.1%} right", file=sys.stderr)
        return costs | {"all": (sum(seconds), max(peaks))}


def rows(run: Run, small: int = 100_000, large: int = 1_000_000) -> Table:
    few, many = pipeline(small), pipeline(large)
    return [
        {
            "stage": name,
            f"{small:,} rows, CPU s": f"{few[name][0]:.0f}",
            f"{large:,} rows, CPU s": f"{many[name][0]:.0f}",
            "ratio": f"{many[name][0] / few[name][0]:.1f}",
            f"{small:,} rows, peak GB": f"{few[name][1]:.2f}",
            f"{large:,} rows, peak GB": f"{many[name][1]:.2f}",
        }
        for name in few
    ]


def fit_embeddings(n_rows: int, n_features: int = 512, n_classes: int = 1000) -> list[str]:
    """Unit vectors around one direction for each class, as a pretrained CNN gives them."""
    from rbflow.settings import ValidationSettings
    from rbflow.training.centers import place_centers
    from rbflow.training.data import Plan, Targets, TrainingSet
    from rbflow.training.fit import fit_model

    random = np.random.default_rng(0)
    # As in real embeddings, a few directions carry most of what separates the classes.
    means = random.normal(size=(n_classes, n_features)) / np.sqrt(1 + np.arange(n_features) / 8)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        X, y = np.empty((count, n_features), np.float32), np.arange(count) % n_classes
        for rows in np.array_split(np.arange(count), 50):
            block = random.normal(means[y[rows]], 1.3)
            X[rows] = block / np.linalg.norm(block, axis=1, keepdims=True)
        return X, y

    (X, y), (X_test, y_test) = draw(n_rows), draw(10_000)
    targets, clock = Targets.of(y, ValidationSettings(), 0), [time.process_time()]
    placement = place_centers(X, targets, False, Plan())
    clock.append(time.process_time())
    model = fit_model(TrainingSet(Embeddings(), X, targets), Plan(), placement)
    clock.append(time.process_time())
    accuracy = np.mean(model.outputs(X_test).argmax(1) == y_test)
    clock.append(time.process_time())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / GIGABYTE
    class_means = np.stack([X[code::n_classes].mean(0) for code in range(n_classes)])
    nearest = (X_test @ class_means.T - np.square(class_means).sum(1) / 2).argmax(1)
    seconds = (f"{step:.1f}" for step in np.diff(clock))
    accuracies = (f"{100 * share:.1f}" for share in (accuracy, np.mean(nearest == y_test)))
    return [f"{n_rows:,}", f"{len(model.centers):,}", *seconds, f"{peak:.2f}", *accuracies]


def embeddings(run: Run) -> Table:
    # A process for each size, since a process's peak memory never falls.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        found = list(pool.map(fit_embeddings, (50_000, 200_000)))
    times = ["cluster, CPU s", "train, CPU s", "predict 10,000, CPU s"]
    header = ["embeddings", "centers", *times, "peak GB", "accuracy", "nearest class mean"]
    return [dict(zip(header, row, strict=True)) for row in found]
