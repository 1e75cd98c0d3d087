"""Whether novelty tells unseen breeds, and cats, from the pets that a model knows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from editing_classes import without
from editing_pets import Pets, Table, class_means, softmax
from images_training import fashion_task, idx_images
from scipy.linalg import solve_triangular
from sklearn.covariance import ledoit_wolf
from sklearn.metrics import pairwise_distances, roc_auc_score

from rbflow.settings import EmbedSettings, FineTuneSettings

CATS = (
    "abyssinian bengal birman bombay british_shorthair egyptian_mau maine_coon persian ragdoll "
    "russian_blue siamese sphynx"
)
SETS = 7


def novelty(pets: Pets) -> Table:
    table = []
    for name, sets in ("five breeds", pets.fives(SETS)), ("cats", [CATS.split()]):
        found = [_figures(pets, tuple(breeds)) for breeds in sets]
        means = {key: np.mean([one[key] for one in found]) for key in found[0]}
        shares = "false alarms", "flagged"
        cells = {key: f"{x:.1%}" if key in shares else f"{x:.3f}" for key, x in means.items()}
        table.append({"unseen": name} | cells)
    return table


def _figures(pets: Pets, breeds: tuple[str, ...]) -> dict[str, float]:
    model, unseen = without(pets, breeds), np.isin(pets.y[pets.test], breeds)
    X, y, test = model.examples.features, model.examples.labels, pets.features(model, pets.test)
    means = class_means(X, y)
    root = np.linalg.cholesky(ledoit_wolf(X - means[y], assume_centered=True)[0])
    whitened = (solve_triangular(root, part.T, lower=True).T for part in (test, means))
    scores = {
        "rbflow": model.novelty_of(test),
        "without examples": model.without_examples().novelty_of(test),
        "maximum softmax": -softmax(X, y).predict_proba(test).max(1),
        "Mahalanobis": pairwise_distances(*whitened).min(1),
        "nearest neighbour": pairwise_distances(test, X).min(1),
    }
    flagged = scores["rbflow"] > model.detector.threshold
    shares = {"false alarms": flagged[~unseen].mean(), "flagged": flagged[unseen].mean()}
    return {name: roc_auc_score(unseen, score) for name, score in scores.items()} | shares


def digits(data: Path, cache: Path) -> Table:
    """A CNN that is trained on clothes is shown digits."""
    clothes, (images, _) = fashion_task(data, cache), idx_images(data / "mnist", "t10k")
    unseen = np.repeat([False, True], [len(clothes.test_images), len(images)])
    task = replace(clothes, test_images=clothes.test_images + images, test_y=unseen)
    model, twin = task.rbf(), task.softmax(EmbedSettings(), FineTuneSettings())
    scores = model.model_.novelty_of(task.features(model))
    flagged = scores > model.novelty_threshold_
    return [
        {
            "rbflow": f"{roc_auc_score(unseen, scores):.3f}",
            "maximum softmax": f"{roc_auc_score(unseen, -twin.max(1)):.3f}",
            "false alarms": f"{flagged[~unseen].mean():.1%}",
            "flagged": f"{flagged[unseen].mean():.1%}",
        }
    ]
