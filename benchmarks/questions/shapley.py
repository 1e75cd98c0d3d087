"""Contributions beside SHAP's model-agnostic explainers, and how their time grows."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.pages import Table
from benchmarks.questions.models import fitted
from benchmarks.run import Run, timed
from rbflow import RBFRegressor
from rbflow.inspection import contributions as ours
from rbflow.inspection.quantities import quantity
from rbflow.model.fitted import Model

TABLES = ["hpc_data", "concrete", "credit_data", "mlc_churn", "attrition", "ames"]
ROWS, COMPARED = 50, 6
ENUMERATED = 13  # Columns. With more, the truth is sampled from 32 times as many orders.


def contributions(run: Run) -> Table:
    return [_beside_shap(run, table) for table in run.chosen([*TABLES, "credit_data, refined"])]


def _beside_shap(run: Run, table: str) -> dict[str, Any]:
    import shap

    estimator, s = fitted(run, table)
    model, X = estimator.model_, s.X_test[:ROWS]
    used, code = list(model.encoder.groups), model.task.n_outputs - 1
    label = model.classes[code] if code else None
    found, seconds = timed(estimator.contributions, X, label)
    predict, background, rows = _coded(model, X[:COMPARED], code)
    masker = shap.maskers.Independent(background, max_samples=len(background))
    explainer = shap.Explainer(predict, masker, seed=0)

    def peer(rows: np.ndarray, **options: Any) -> tuple[np.ndarray, float]:
        values, spent = timed(explainer, rows, silent=True, **options)
        return values.values, spent / len(rows)

    peer(rows[:1])  # It compiles on the first call.
    theirs, their_seconds = peer(rows)
    truth = theirs
    if not found.attrs["exact"]:
        with patch.multiple(ours, NARROW=ENUMERATED, PATHS=32 * ours.PATHS):
            truth = estimator.contributions(X[:COMPARED], label)[used].to_numpy()

    def error(values: np.ndarray) -> float:
        return float(np.linalg.norm(values - truth) / np.linalg.norm(truth))

    own, matched, matched_seconds = error(found[used][:COMPARED].to_numpy()), theirs, their_seconds
    if not found.attrs["exact"]:  # The squared error falls in proportion to the orders.
        each = 2 * len(used) + 1
        orders = max(1, round(500 // each * (error(theirs) / own) ** 2))
        matched, matched_seconds = peer(rows, max_evals=orders * each)
    return {
        "table": table,
        "columns": len(used),
        "error": f"{own:.2%}" if own > 1e-4 else f"{own:.0e}",
        "ms a row": f"{1000 * seconds / ROWS:.1f}",
        "SHAP's defaults: error, ms": f"{error(theirs):.2%}, {1000 * their_seconds:,.0f}",
        "SHAP matched: error, ms": f"{error(matched):.2%}, {1000 * matched_seconds:,.0f}",
        "times as fast": f"{matched_seconds / seconds * ROWS:.1f}",
    }


def _coded(model: Model, X: pd.DataFrame, code: int) -> tuple[Callable, np.ndarray, np.ndarray]:
    """The model, the background and X, with a number for each cell. SHAP parses no table."""
    background = ours.background(model)
    rows = np.concatenate([background, model.encoder.transform(X)])
    values, codes = zip(
        *(
            np.unique(rows[:, p], axis=0, return_inverse=True)
            for p in model.encoder.groups.values()
        ),
        strict=True,
    )

    def predict(coded: np.ndarray) -> np.ndarray:
        features = np.hstack([v[c] for v, c in zip(values, coded.T.astype(int), strict=True)])
        return quantity(model, torch.from_numpy(model.outputs(features)), code).numpy()

    return predict, *np.split(np.column_stack(codes).astype(float), [len(background)])


def growth(run: Run) -> Table:
    rows = []
    for columns in 20, 200:
        X = np.random.default_rng(0).normal(size=(1000, columns))
        y = X[:, :5].sum(1) + X[:, 0] * X[:, 1]
        model = RBFRegressor(64, recipe="exemplar", epochs=3).fit(X, y)
        shapley = timed(model.contributions, X[:20])[1] / 20
        explanation = timed(model.explain, X[:200])[1] / 200
        rows.append(
            {
                "columns": columns,
                "contributions, ms a row": f"{1000 * shapley:.0f}",
                "an explanation, ms a row": f"{1000 * explanation:.2f}",
            }
        )
    return rows
