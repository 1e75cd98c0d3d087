"""The points that `dvc plots` draws."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.atomic import atomic_folder
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.workspace import write_json
from rbflow.tasks.regression import Regression

_PLOTTED_ROWS = 5_000


def write_plots(
    path: Path, scores: dict[str, float], main: str, model: Model, data: Dataset, predicted: NDArray
) -> None:
    """DVC's confusion template counts rows itself, so a large test set is sampled."""
    rows = np.random.default_rng(0).permutation(len(predicted))[:_PLOTTED_ROWS]
    task, labels = model.task, data.labels
    if isinstance(task, Regression):  # Ranges of the target stand in for classes.
        ends = ["", *(f"{edge:,.6g}" for edge in task.edges), ""]
        labels = [f"{n}: {low}..{high}" for n, (low, high) in enumerate(pairwise(ends), 1)]
    pairs = sorted(
        zip(task.strata(data.y("test")[rows]), task.strata(predicted[rows]), strict=True)
    )
    # A network that was solved in closed form has no epochs, and DVC refuses an empty plot.
    history: list[Any] = model.provenance.history or [{"epoch": 0, "loss": None}]
    plots = {
        "comparison": [{"model": name, main: s, "score": s} for name, s in scores.items()],
        "confusion": [{"actual": labels[a], "predicted": labels[p]} for a, p in pairs],
        "loss": [{"validation_loss": None} | epoch for epoch in history],
    }
    with atomic_folder(path) as folder:
        for name, points in plots.items():
            write_json(folder / f"{name}.json", points)
