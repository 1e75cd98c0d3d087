"""Accuracy and cost beside the peers, from one pass over the tables."""

import json
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from pages import write_table
from tables_data import NAMES, Split, splits
from tables_peers import PEERS, fit_peer

from rbflow import RBFClassifier
from rbflow.comparison.baselines import fit_baseline
from rbflow.data.splits import make_folds
from rbflow.training.data import Targets

BASELINES = ("SVM", "KNN", "MLP", "boosting", "linear")
KEPT = Path(".rbflow/benchmarks/tables")


def accuracy(data: Path) -> None:
    RBFClassifier().fit(*splits("iris", data)[0][:2])  # first calls pay for lazy imports
    found = {}
    for name in NAMES:
        found[name] = _figures(name, data)
        _write(pd.DataFrame(found).T)


def _figures(name: str, data: Path) -> dict[str, float]:
    """Means over the set's splits. They are kept, so that a stopped run goes on where it was."""
    file = KEPT / f"{name}.json"
    if not file.exists():
        means = pd.DataFrame([_measure(split) for split in splits(name, data)]).mean()
        KEPT.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(means.to_dict()))
    return json.loads(file.read_text())


def _write(table: pd.DataFrame) -> None:
    models = [name for name in ("RBF", *BASELINES, *PEERS) if table[name].notna().any()]
    ranks = table[models].round(6).rank(axis=1, ascending=False).mean()
    shown = table[models].map("{:.2f}".format).replace("nan", "not run")
    shown.insert(2, "RBF - SVM", (table["RBF"] - table["SVM"]).map("{:+.2f}".format))
    shown.loc["mean rank"] = ranks.map("{:.2f}".format)
    write_table(
        "benchmarks.md", "accuracy", shown.fillna("").reset_index(names="set").to_dict("records")
    )
    write_table("benchmarks.md", "cost", [_cost(*item) for item in table.iterrows()])


def _measure(split: Split) -> dict[str, float]:
    rbf, seconds = _timed(lambda: RBFClassifier(random_state=split.seed).fit(split.X, split.y))
    found = {
        "rows": len(split.y),
        "RBF": 100 * rbf.score(split.X_test, split.y_test),
        "RBF fit": seconds,
        "RBF predict": min(_timed(lambda: rbf.predict(split.X_test))[1] for _ in range(3)),
        "centers": len(rbf.centers_),
        "faithful": 100
        * np.mean(
            [why.reasons[0].prototype.label == why.label for why in rbf.explain(split.X_test[:300])]
        ),
    }
    X, X_test = (rbf.model_.encoder.transform(part) for part in (split.X, split.X_test))
    y = np.searchsorted(rbf.classes_, split.y)
    folds = make_folds(y, seed=split.seed)
    for name in (*BASELINES, *PEERS):
        start = process_time()
        if name in BASELINES:
            model = fit_baseline(
                name.lower(),
                X,
                Targets(rbf.model_.task, y, folds),
                layout=rbf.model_.encoder.layout,
                seed=split.seed,
            )
        else:
            model = fit_peer(name, X.astype(float), y, folds, split.seed)
        found[f"{name} fit"] = process_time() - start
        if model is None:
            found[name] = np.nan
            continue
        codes, found[f"{name} predict"] = _timed(lambda model=model: model.predict(X_test))
        found[name] = 100 * np.mean(rbf.classes_[codes] == split.y_test)
        if name == "SVM":
            found["support vectors"] = model.facts["n_support_vectors"]
    return found


def _cost(name: str, row: pd.Series) -> dict[str, str]:
    searches = sum(row[f"{baseline} fit"] for baseline in ("SVM", "KNN", "MLP"))
    return {
        "set": name,
        "training rows": f"{row['rows']:,.0f}",
        "RBF fit, s": f"{row['RBF fit']:.1f}",
        "over the SVM's search": f"{row['RBF fit'] / row['SVM fit']:.2f}",
        "over the SVM's, KNN's and MLP's": f"{row['RBF fit'] / searches:.2f}",
        "predict, times the SVM's speed": f"{row['SVM predict'] / row['RBF predict']:.1f}",
        "centers": f"{row['centers']:,.0f}",
        "support vectors": f"{row['support vectors']:,.0f}",
        "top prototype of the predicted class, %": f"{row['faithful']:.0f}",
    }


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = process_time()
    return work(), process_time() - start
