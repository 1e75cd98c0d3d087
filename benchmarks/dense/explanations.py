"""Whether explanations say what the model does, and whether suspects find wrong labels."""

from copy import deepcopy
from typing import Any

import numpy as np

from benchmarks.pages import Table
from benchmarks.run import Run
from benchmarks.tables import Split, split
from rbflow import RBFClassifier

ROWS, MASKED = 1000, 2


def faithfulness(run: Run) -> Table:
    s, rng, rows = split(run, "letter"), np.random.default_rng(0), []
    for name, kernel in ("default", "auto"), ("quadratic", "quadratic"):
        model = RBFClassifier(kernel=kernel).fit(s.X, s.y)
        top = [list(why.feature_effects)[:MASKED] for why in model.explain(s.X_test[:ROWS])]
        chance = [rng.choice(s.X.columns, MASKED, replace=False) for _ in top]
        rows.append(
            {"head": name, "accuracy": f"{model.score(s.X_test, s.y_test):.1%}"}
            | agreement(model, s.X_test[:ROWS])
            | {f"changed by masking the top {MASKED}": f"{_changed(model, s, top):.1%}"}
            | {f"by a random {MASKED}": f"{_changed(model, s, chance):.1%}"}
        )
    return rows


def agreement(model: Any, X: Any) -> dict[str, str]:
    """How often the top prototype is of the predicted class. Shuffled weights are the control."""

    def share(model: Any) -> str:
        found = model.explain(X, top=1)
        return f"{np.mean([why.reasons[0].prototype.label == why.label for why in found]):.1%}"

    shuffled = deepcopy(model)
    weight = shuffled.model_.network.output.weight
    weight.data = weight.data[:, np.random.default_rng(0).permutation(weight.shape[1])]
    return {
        "top prototype of the predicted class": share(model),
        "with shuffled output weights": share(shuffled),
    }


def _changed(model: RBFClassifier, s: Split, columns: list) -> float:
    """How often the prediction changes when each row's `columns` take their mean."""
    X = s.X_test[: len(columns)].astype(float)
    masked = X.mask(np.array([X.columns.isin(names) for names in columns]), s.X.mean(), axis=1)
    return np.mean(model.predict(masked) != model.predict(X))


def suspects(run: Run) -> Table:
    row = {"split": "flips in the top 10% of suspects"}
    for seed in run.seeds:
        s, rng = split(run, "digits", seed), np.random.default_rng(seed)
        classes, y = np.unique(s.y, return_inverse=True)
        flipped = rng.choice(len(y), round(0.05 * len(y)), replace=False)
        y[flipped] = (y[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)
        top = RBFClassifier(random_state=seed).fit(s.X, y).suspects(len(y) // 10)
        row[str(seed)] = f"{np.isin(flipped, top['index']).sum()} of {len(flipped)}"
    return [row]
