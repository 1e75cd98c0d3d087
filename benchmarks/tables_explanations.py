"""Whether explanations say what the model does, and whether suspects find wrong labels."""

from copy import deepcopy
from pathlib import Path

import numpy as np
from pages import write_table
from tables_data import splits

from rbflow import RBFClassifier
from rbflow.inspection.explanations import Explainer
from rbflow.model.fitted import Model

ROWS, MASKED = 1000, 2


def faithfulness(data: Path) -> None:
    [split] = splits("letter", data)
    rng, rows = np.random.default_rng(0), []
    for name, kernel in ("default", "auto"), ("quadratic", "quadratic"):
        model = RBFClassifier(kernel=kernel).fit(split.X, split.y).model_
        features = model.encoder.transform(split.X_test[:ROWS])
        shuffled = deepcopy(model)
        weight = shuffled.network.output.weight
        weight.copy_(weight[:, rng.permutation(weight.shape[1])])
        found = Explainer(model).explain_features(features)
        columns = list(model.encoder.groups)
        top = [list(why.feature_effects)[:MASKED] for why in found]
        chance = [rng.choice(columns, MASKED, replace=False) for _ in found]
        rows.append(
            {
                "head": name,
                "accuracy": f"{np.mean(model.predict(split.X_test) == split.y_test):.1%}",
                "top prototype of the predicted class": f"{_agreement(model, features):.1%}",
                "with shuffled output weights": f"{_agreement(shuffled, features):.1%}",
                f"changed by masking the top {MASKED}": f"{_changed(model, features, top):.1%}",
                f"by a random {MASKED}": f"{_changed(model, features, chance):.1%}",
            }
        )
    write_table("benchmarks.md", "faithfulness", rows)


def _agreement(model: Model, features: np.ndarray) -> float:
    return np.mean(
        [
            w.reasons[0].prototype.label == w.label
            for w in Explainer(model).explain_features(features)
        ]
    )


def _changed(model: Model, features: np.ndarray, columns: list) -> float:
    """How often the prediction changes when each row's `columns` take their mean."""
    masked = features.copy()
    for row, names in zip(masked, columns, strict=True):
        for name in names:
            row[model.encoder.groups[name]] = model.summary.mean_features[
                model.encoder.groups[name]
            ]
    return np.mean(model.outputs(masked).argmax(1) != model.outputs(features).argmax(1))


def suspects(data: Path) -> None:
    row = {"split": "flips in the top 10% of suspects"}
    for split in splits("digits", data)[:3]:
        rng = np.random.default_rng(split.seed)
        classes, y = np.unique(split.y, return_inverse=True)
        flipped = rng.choice(len(y), round(0.05 * len(y)), replace=False)
        y[flipped] = (y[flipped] + rng.integers(1, len(classes), len(flipped))) % len(classes)
        top = RBFClassifier(random_state=split.seed).fit(split.X, y).suspects(len(y) // 10)
        row[str(split.seed)] = f"{np.isin(flipped, top['index']).sum()} of {len(flipped)}"
    write_table("benchmarks.md", "suspects", [row])
