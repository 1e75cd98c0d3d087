"""New breeds, unseen breeds and wrong labels among the pets, under two frozen backbones."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, pairwise_distances, roc_auc_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.preprocessing import normalize

from benchmarks.images.sets import ImageSet, fashion_set, idx_images, pets_set
from benchmarks.pages import Table
from benchmarks.run import Run, timed
from benchmarks.tables import sample
from rbflow import CNNRBFClassifier
from rbflow.settings import EmbedSettings, FineTuneSettings

BACKBONES = ("auto", "resnet50")
CATS = (
    "abyssinian bengal birman bombay british_shorthair egyptian_mau maine_coon persian ragdoll "
    "russian_blue siamese sphynx"
)
LOOK_ALIKES = (
    ("american_pit_bull_terrier", "staffordshire_bull_terrier"),
    ("basset_hound", "beagle"),
    ("bengal", "egyptian_mau"),
    ("birman", "ragdoll"),
    ("british_shorthair", "russian_blue"),
    ("chihuahua", "miniature_pinscher"),
)
SWAPPED = 3  # Of each breed, which makes as many as the flips: 5% of the labels.


def adding(run: Run) -> Table:
    """The times are those of the first five breeds, from image files and with no cache."""
    pets, table = pets_set(run), []
    for backbone in BACKBONES:
        whole, fitting = timed(CNNRBFClassifier(backbone).fit, pets.X, pets.y)
        test, figures, seconds = pets.test(whole), [], []
        for breeds in _fives(pets, 4):
            model, new = _without(pets, backbone, breeds), np.isin(pets.y, breeds)
            seconds.append(timed(model.set_params(cache=None).add, pets.X[new], pets.y[new])[1])
            covered = model.predict_set(test, 0.9)[model.classes_ == pets.y_test[:, None]]
            alarms = model.novelty(test) > model.novelty_threshold_
            figures.append([pets.accuracy(model), covered.mean(), alarms.mean()])
        names = "trained on all", "after adding", "coverage of 90% sets", "false alarms"
        means = (f"{100 * x:.1f}" for x in (pets.accuracy(whole), *np.mean(figures, 0)))
        ratio = {"time, over that of training": f"{seconds[0] / fitting:.2f}"}
        table.append({"backbone": backbone} | dict(zip(names, means, strict=True)) | ratio)
    return table


def shots(run: Run) -> Table:
    pets, table = pets_set(run), []
    for backbone, count in product(BACKBONES, (1, 5, 20)):
        figures = defaultdict(list)
        for seed, breeds in enumerate(_fives(pets, 4)):
            order = np.random.default_rng(seed).permutation(len(pets.y))
            new = np.concatenate([order[pets.y[order] == breed][:count] for breed in breeds])
            model = _without(pets, backbone, breeds).add(pets.X[new], pets.y[new])
            X, y, test = _features(pets, model)
            answers = {
                "rbflow": model.predict(pets.test(model)),
                "nearest class mean": model.classes_[(test @ normalize(_means(X, y)).T).argmax(1)],
                "softmax": model.classes_[_softmax(X, y, "balanced").predict(test)],
            }
            for name, labels in answers.items():
                right = labels == pets.y_test
                figures[name].append([right.mean(), right[np.isin(pets.y_test, breeds)].mean()])
        cells = {n: "{:.1f} ({:.1f})".format(*100 * np.mean(f, 0)) for n, f in figures.items()}
        table.append({"backbone": backbone, "examples a new breed": count} | cells)
    return table


def novelty(run: Run) -> Table:
    pets, table = pets_set(run), []
    unseen = {"five breeds": _fives(pets, 7), "cats": [CATS.split()]}
    for backbone, name in product(BACKBONES, unseen):
        found = [dict(_novelty_figures(pets, backbone, breeds)) for breeds in unseen[name]]
        means = {key: np.mean([one[key] for one in found]) for key in found[0]}
        shares = "false alarms", "flagged"
        cells = {key: f"{x:.1%}" if key in shares else f"{x:.3f}" for key, x in means.items()}
        table.append({"backbone": backbone, "unseen": name} | cells)
    return table


def _novelty_figures(pets: ImageSet, backbone: str, breeds: Any) -> Iterator[tuple[str, float]]:
    model, unseen = _without(pets, backbone, breeds), np.isin(pets.y_test, breeds)
    (X, y, test), auroc = _features(pets, model), partial(roc_auc_score, unseen)
    means, scores = _means(X, y), model.novelty(pets.test(model))
    root = np.linalg.cholesky(ledoit_wolf(X - means[y], assume_centered=True)[0])
    whitened = (solve_triangular(root, part.T, lower=True).T for part in (test, means))
    yield "rbflow", auroc(scores)
    yield "without examples", auroc(model.model_.without_examples().novelty(pets.test(model)))
    yield "maximum softmax", auroc(-_softmax(X, y).predict_proba(test).max(1))
    yield "Mahalanobis", auroc(pairwise_distances(*whitened).min(1))
    yield "nearest neighbour", auroc(pairwise_distances(test, X).min(1))
    yield "false alarms", np.mean(scores[~unseen] > model.novelty_threshold_)
    yield "flagged", np.mean(scores[unseen] > model.novelty_threshold_)


def digits(run: Run) -> Table:
    """A CNN that is trained on clothes is shown digits."""
    clothes, (images, _) = fashion_set(run), idx_images(run, "mnist/t10k")
    unseen = np.repeat([False, True], [len(clothes.X_test), len(images)])
    both = replace(clothes, X_test=[*clothes.X_test, *images])
    model, softmax = both.rbf(), both.softmax(EmbedSettings(), FineTuneSettings())
    flagged = (scores := model.novelty(both.X_test)) > model.novelty_threshold_
    return [
        {
            "rbflow": f"{roc_auc_score(unseen, scores):.3f}",
            "maximum softmax": f"{roc_auc_score(unseen, -softmax.max(1)):.3f}",
            "false alarms": f"{flagged[~unseen].mean():.1%}",
            "flagged": f"{flagged[unseen].mean():.1%}",
        }
    ]


def suspects(run: Run) -> Table:
    """The score was chosen on the training images, so here the test images are trained on."""
    from cleanlab.rank import get_label_quality_scores

    pets, table = pets_set(run), []
    mistakes = {"look-alikes swapped": _swapped, "random flips": _flipped}
    for backbone, kind in product(BACKBONES, mistakes):
        figures = defaultdict(list)
        for seed in range(4):
            labels = mistakes[kind](pets.y_test, np.random.default_rng(seed))
            model = replace(pets, X=pets.X_test, y=labels).rbf(backbone=backbone)
            (X, y, _), wrong = _features(pets, model), labels != pets.y_test
            p = cross_val_predict(_softmax(X, y), X, y, cv=5, method="predict_proba")
            scores = {
                "rbflow": model.suspects(len(y)).sort_values("index")["score"].to_numpy(),
                "cleanlab": -get_label_quality_scores(y, p),
                "cleanlab, by margin": -get_label_quality_scores(y, p, method="normalized_margin"),
            }
            for name, score in scores.items():
                found = wrong[np.argsort(-score)[: len(y) // 10]].sum() / wrong.sum()
                figures[name].append([average_precision_score(wrong, score), found])
        cells = {name: "{:.3f} ({:.0%})".format(*np.mean(f, 0)) for name, f in figures.items()}
        table.append({"backbone": backbone, "mistakes": kind} | cells)
    return table


def _swapped(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y = truth.copy()
    for pair in LOOK_ALIKES:
        for right, wrong in pair, pair[::-1]:
            y[rng.choice(np.flatnonzero(truth == right), SWAPPED, replace=False)] = wrong
    return y


def _flipped(truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    classes, y = np.unique(truth, return_inverse=True)
    some = rng.choice(len(y), 2 * SWAPPED * len(LOOK_ALIKES), replace=False)
    y[some] += rng.integers(1, len(classes), len(some))
    return classes[y % len(classes)]


def _fives(pets: ImageSet, count: int) -> np.ndarray:
    """Disjoint sets of five breeds."""
    return np.random.default_rng(1).permutation(np.unique(pets.y))[: 5 * count].reshape(-1, 5)


def _without(pets: ImageSet, backbone: str, breeds: Any) -> CNNRBFClassifier:
    kept = ~np.isin(pets.y, breeds)
    return replace(pets, X=pets.X[kept], y=pets.y[kept]).rbf(backbone=backbone)


def _features(pets: ImageSet, model: CNNRBFClassifier) -> tuple[np.ndarray, ...]:
    """For the peers: the model's training features, their class codes, and the test features."""
    head = model.model_
    return head.examples.features, head.examples.labels, head.encoder.transform(pets.test(model))


def _softmax(X: np.ndarray, y: np.ndarray, class_weight: str | None = None) -> LogisticRegression:
    """Its penalty is chosen on a fifth of the rows."""
    model = LogisticRegression(tol=1e-3, max_iter=300, class_weight=class_weight)
    held = sample(y, len(y) // 5)

    def score(model: LogisticRegression, X: np.ndarray, y: np.ndarray) -> float:
        return np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()

    search = GridSearchCV(
        model, {"C": [10, 100, 1000]}, scoring=score, cv=PredefinedSplit(held - 1)
    )
    return search.fit(X, y).best_estimator_


def _means(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.stack([X[y == label].mean(0) for label in np.unique(y)])
