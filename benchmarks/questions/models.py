"""The models that are questioned, each fitted once."""

from typing import Any

import numpy as np

import rbflow
from benchmarks.run import Run
from benchmarks.tables import NUMBERS, Split, split

TRAINING_ROWS = 3500  # At most, so that the largest table tests a batch far larger than training.


def fitted(run: Run, name: str) -> tuple[Any, Split]:
    """`name` is a table's, and may have a recipe after a comma."""
    table, _, recipe = name.partition(", ")
    s, folder = split(run, table), run.own_cache / "models" / name
    rows = np.sort(np.random.default_rng(0).permutation(len(s.y))[:TRAINING_ROWS])
    s = s._replace(X=s.X.iloc[rows], y=s.y[rows])
    if not folder.exists():
        kind = rbflow.RBFRegressor if table in NUMBERS else rbflow.RBFClassifier
        kind(recipe=recipe or "auto").fit(s.X, s.y).save(folder)
    return rbflow.load(folder), s
