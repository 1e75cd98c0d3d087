"""Accuracy and cost beside the pipeline's baselines, and Nystroem's features under a ridge."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline

from benchmarks.run import Result, Run, timed
from benchmarks.tables import DENSE, split
from rbflow import RBFClassifier

PEERS = ("SVM", "KNN", "MLP", "boosting", "linear", "Nystroem")


def accuracy(run: Run) -> dict[str, Any]:
    RBFClassifier().fit(*split(run, "iris")[:2])  # The first call pays for lazy imports.
    found = pd.DataFrame(
        run.result("rbflow and baselines", table, 0, partial(_measure, run, table, 0))
        for table in run.chosen(DENSE)
    )
    means = found.groupby("table", sort=False).mean(numeric_only=True)
    scores = means[["RBF", *PEERS]]
    shown = scores.map("{:.2f}".format)
    shown.insert(2, "RBF - SVM", (means["RBF"] - means["SVM"]).map("{:+.2f}".format))
    ranks = scores.round(6).rank(axis=1, ascending=False).mean()
    shown.loc["mean rank"] = ranks.map("{:.2f}".format)
    return {"scores": shown, "cost": [_cost(*item) for item in means.iterrows()]}


def _measure(run: Run, table: str, seed: int) -> Result:
    from rbflow.comparison.baselines import fit_baseline
    from rbflow.data.splits import Split
    from rbflow.training.data import Targets

    s = split(run, table, seed)
    rbf, seconds = timed(RBFClassifier(random_state=seed).fit, s.X, s.y)
    faithful = [why.reasons[0].prototype.label == why.label for why in rbf.explain(s.X_test[:300])]
    found = {
        "RBF": 100 * rbf.score(s.X_test, s.y_test),
        "RBF fit": seconds,
        "RBF predict": min(timed(rbf.predict, s.X_test)[1] for _ in range(3)),
        "rows": len(s.y),
        "centers": len(rbf.centers_),
        "faithful": 100 * np.mean(faithful),
    }
    encoder, y = rbf.model_.encoder, np.searchsorted(rbf.classes_, s.y)
    X, X_test, folds = (
        encoder.transform(s.X),
        encoder.transform(s.X_test),
        Split.of(y).folds(seed=seed),
    )
    targets = Targets(rbf.model_.task, y, folds)
    for name in PEERS:
        fit = partial(fit_baseline, name.lower(), X, targets, layout=encoder.layout, seed=seed)
        if name == "Nystroem":
            fit = partial(_nystroem, X.astype(float), y, folds, seed)
        model, found[f"{name} fit"] = timed(fit)
        codes, found[f"{name} predict"] = timed(model.predict, X_test)
        found[name] = 100 * np.mean(rbf.classes_[codes] == s.y_test)
        if name == "SVM":
            found["support vectors"] = model.facts["n_support_vectors"]
    return found


def _nystroem(X: np.ndarray, y: np.ndarray, folds: np.ndarray, seed: int) -> GridSearchCV:
    model = make_pipeline(
        Nystroem(n_components=min(1000, int(0.7 * len(X))), random_state=seed),
        RidgeClassifierCV(alphas=np.logspace(-5, 1, 4)),
    )
    grid = {"nystroem__gamma": [factor / X.shape[1] for factor in (0.25, 1, 4)]}
    return GridSearchCV(model, grid, cv=PredefinedSplit(folds)).fit(X, y)


def _cost(name: str, row: pd.Series) -> dict[str, str]:
    searches = sum(row[f"{baseline} fit"] for baseline in ("SVM", "KNN", "MLP"))
    return {
        "table": name,
        "training rows": f"{row['rows']:,.0f}",
        "RBF fit, s": f"{row['RBF fit']:.1f}",
        "over the SVM's search": f"{row['RBF fit'] / row['SVM fit']:.2f}",
        "over the SVM's, KNN's and MLP's": f"{row['RBF fit'] / searches:.2f}",
        "predict, times the SVM's speed": f"{row['SVM predict'] / row['RBF predict']:.1f}",
        "centers": f"{row['centers']:,.0f}",
        "support vectors": f"{row['support vectors']:,.0f}",
        "top prototype of the predicted class, %": f"{row['faithful']:.0f}",
    }
