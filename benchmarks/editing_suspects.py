"""Planted wrong labels, as `suspects` and cleanlab rank them."""

from collections import defaultdict

import numpy as np
from editing_pets import Pets, Table, softmax
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict

from rbflow.inspection.examples import ExampleIndex

LOOK_ALIKES = (
    ("american_pit_bull_terrier", "staffordshire_bull_terrier"),
    ("basset_hound", "beagle"),
    ("bengal", "egyptian_mau"),
    ("birman", "ragdoll"),
    ("british_shorthair", "russian_blue"),
    ("chihuahua", "miniature_pinscher"),
)
SWAPPED = 3  # Of each breed, which makes as many as the flips: 5% of the labels.
SEEDS = 4


def swapped(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y = truth.copy()
    for pair in LOOK_ALIKES:
        for right, wrong in pair, pair[::-1]:
            y[rng.choice(np.flatnonzero(truth == right), SWAPPED, replace=False)] = wrong
    return y


def flipped(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    classes, y = np.unique(truth, return_inverse=True)
    some = rng.choice(len(y), 2 * SWAPPED * len(LOOK_ALIKES), replace=False)
    y[some] += rng.integers(1, len(classes), len(some))
    return classes[y % len(classes)]


def suspects(pets: Pets) -> Table:
    """The score was chosen on the training images, so here the test images are trained on."""
    from cleanlab.rank import get_label_quality_scores

    table, truth = [], pets.y[pets.test]
    for mistakes, plant in ("look-alikes swapped", swapped), ("random flips", flipped):
        figures = defaultdict(list)
        for seed in range(SEEDS):
            labels = plant(truth, np.random.default_rng(seed))
            model, wrong = pets.fit(pets.test, labels), labels != truth
            X, y = model.examples.features, model.examples.labels
            p = cross_val_predict(softmax(X, y), X, y, cv=5, method="predict_proba")
            scores = {
                "rbflow": ExampleIndex(model).suspects().sort_values("index")["score"].to_numpy(),
                "cleanlab": -get_label_quality_scores(y, p),
                "cleanlab, by margin": -get_label_quality_scores(y, p, method="normalized_margin"),
            }
            for name, score in scores.items():
                found = wrong[np.argsort(-score)[: len(y) // 10]].sum() / wrong.sum()
                figures[name].append([average_precision_score(wrong, score), found])
        means = {name: np.mean(found, 0) for name, found in figures.items()}
        cells = {name: f"{precision:.3f} ({top:.0%})" for name, (precision, top) in means.items()}
        table.append({"mistakes": mistakes} | cells)
    return table
