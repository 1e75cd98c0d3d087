"""Counterfactuals beside DiCE's, for the same model and rows."""

import random
from contextlib import redirect_stderr, redirect_stdout, suppress
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.pages import Table
from benchmarks.peers import peers
from benchmarks.questions.models import fitted
from benchmarks.run import Run, timed

ROWS = 30
# The table, the goal, the columns that may vary, and DiCE's methods.
CASES = [
    ("credit_data", "good", None, ["random", "genetic"]),
    ("credit_data", "good", ["Amount", "Time"], ["random"]),
    ("concrete", (45.0, 80.0), None, ["random", "genetic"]),
]


def counterfactuals(run: Run) -> Table:
    rows = []
    for table, to, vary, methods in CASES:
        model, s = fitted(run, table)
        X = s.X_test.dropna()  # DiCE takes no missing values.
        X = X[~_reached(model, X, to)][:ROWS]
        results = {"rbflow": timed(model.counterfactual, X, to, vary=vary)}
        for method in methods if peers(run, "DiCE") else ():
            results[f"DiCE, {method}"] = _dice(model, s.X.assign(y=s.y), X, to, vary, method)
        for name, (found, seconds) in results.items():
            case = {"table": table + (f" ({', '.join(vary)})" if vary else ""), "method": name}
            times = {"ms a row": f"{1000 * seconds / len(X):,.0f}"}
            times["over rbflow's"] = f"{seconds / results['rbflow'][1]:.1f}"
            rows.append(case | _scores(model, s.X, X, found, to) | times)
    return rows


def _reached(model: Any, X: pd.DataFrame, to: Any) -> np.ndarray:
    answers = model.predict(X)
    return answers == to if isinstance(to, str) else (to[0] <= answers) & (answers <= to[1])


def _scores(
    model: Any, training: pd.DataFrame, X: pd.DataFrame, found: pd.DataFrame, to: Any
) -> dict[str, str]:
    numbers = X.select_dtypes("number").columns
    found = found.dropna(how="all").astype(dict.fromkeys(numbers, float))
    found = found[_reached(model, found, to)]
    before = X.loc[found.index]
    moves = (found[numbers] - before[numbers]).abs() / training[numbers].std()
    others = found.drop(columns=numbers).astype(str) != before.drop(columns=numbers).astype(str)
    familiar = model.novelty(found) <= model.novelty(before).clip(model.novelty_threshold_)
    return {
        "found": f"{len(found) / len(X):.0%}",
        "found and not novel": f"{familiar.sum() / len(X):.0%}",
        "columns changed": f"{((moves > 1e-5).sum(axis=1) + others.sum(axis=1)).mean():.2f}",
        "distance": f"{(moves.sum(axis=1) + others.sum(axis=1)).mean():.2f}",
    }


def _dice(
    estimator: Any, training: pd.DataFrame, X: pd.DataFrame, to: Any, vary: Any, method: str
) -> tuple[pd.DataFrame, float]:
    import dice_ml
    from raiutils.exceptions import UserConfigValidationException

    numbers, classes = list(X.select_dtypes("number")), isinstance(to, str)
    plain = {name: object for name in X if name not in numbers}
    training, X = training.dropna().astype(plain), X.astype(plain)
    goal: dict[str, Any] = {"desired_range": list(to)}
    if classes:
        goal = {"desired_class": list(estimator.classes_).index(to)}
        training["y"] = np.searchsorted(estimator.classes_, training["y"])
    explainer = dice_ml.Dice(
        dice_ml.Data(dataframe=training, continuous_features=numbers, outcome_name="y"),
        dice_ml.Model(
            estimator, backend="sklearn", model_type="classifier" if classes else "regressor"
        ),
        method=method,
    )

    def each() -> pd.DataFrame:
        random.seed(0)
        np.random.seed(0)
        found = {}
        for index in X.index:
            with suppress(UserConfigValidationException):  # It found none.
                result = explainer.generate_counterfactuals(
                    X.loc[[index]], total_CFs=1, features_to_vary=vary or "all", **goal
                ).cf_examples_list[0]
                sparse = result.final_cfs_df_sparse
                found[index] = (result.final_cfs_df if sparse is None else sparse).iloc[0]
        return pd.DataFrame.from_dict(found, orient="index").reindex(X.index, columns=X.columns)

    # DiCE writes numbers into columns of text, which pandas' string type refuses.
    with (
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()),
        pd.option_context("future.infer_string", False),
    ):
        return timed(each)
