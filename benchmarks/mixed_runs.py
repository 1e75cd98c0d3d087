"""One model on one split: its loss, its time, and what else the tables need of it."""

import json
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from mixed_data import SEEDS, split
from mixed_peers import PEERS
from sklearn.metrics import log_loss, root_mean_squared_error
from tables_data import Split

from rbflow import RBFClassifier, RBFRegressor

KEPT = Path(".rbflow/benchmarks/mixed")
LEVELS = (0.8, 0.9, 0.95)
Run = dict[str, Any]


def kept(key: str, measure: Callable[[], Run]) -> Run:
    file = KEPT / f"{key}.json"
    if not file.exists():
        found = measure()
        KEPT.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found))
    return json.loads(file.read_text())


def runs(models: list[str], tables: Any, data: Path) -> pd.DataFrame:
    """A row for each table, seed and model. On a split the models run one after another."""

    def run(model: str, table: str, seed: int) -> Run:
        measure = network_run if model == "rbflow" else lambda s: _peer_run(model, s)
        found = kept(f"{model}.{table}.{seed}", lambda: measure(split(table, data, seed)))
        return {"model": model, "table": table, "seed": seed, **found}

    return pd.DataFrame(run(m, table, seed) for table in tables for seed in SEEDS for m in models)


def network_run(s: Split, **options: Any) -> Run:
    numbers = s.y.dtype.kind == "f"
    start = process_time()
    model = (RBFRegressor if numbers else RBFClassifier)(random_state=s.seed, **options).fit(
        s.X, s.y
    )
    seconds = process_time() - start
    answers = model.predict(s.X_test) if numbers else model.predict_proba(s.X_test)
    found = {"loss": _loss(s, answers), "seconds": seconds, "top five": _top_five(model, s)}
    found |= {"recipe": model.choice_["recipe"], "centers": model.choice_["n_centers"]}
    for level in LEVELS:
        if numbers:
            low, high = model.predict_interval(s.X_test, level).T
            covered, sizes = (low <= s.y_test) & (s.y_test <= high), high - low
        else:
            sets = model.predict_set(s.X_test, level)
            covered, sizes = (sets & (model.classes_ == s.y_test[:, None])).any(1), sets.sum(1)
        found |= {f"covered {level}": covered.mean(), f"size {level}": float(sizes.mean())}
        if numbers and level == 0.9:
            fifths = np.array_split(np.argsort(answers), 5)
            found["fifths"] = [covered[rows].mean() for rows in fifths]
            found["fifths' widths"] = [sizes[rows].mean() for rows in fifths]
    if not numbers:
        rare = pd.Series(s.y).value_counts().index[-1]
        rows, column = s.X_test[s.y_test == rare], list(model.classes_).index(rare)
        for per_class in False, True:
            sets = model.predict_set(rows, 0.9, per_class=per_class)
            found[f"rarest, per_class={per_class}"] = sets[:, column].mean()
    return found | {"test rows": len(s.y_test)}


def _top_five(model: Any, s: Split) -> float:
    """The five shares' sizes, over those plus the remainder's, for the median test row."""
    found = model.explain(s.X_test[:200], top=5)
    sizes = np.array([sum(abs(reason.share) for reason in why.reasons) for why in found])
    return float(np.median(sizes / (sizes + np.abs([why.remainder for why in found]))))


def _peer_run(peer: str, s: Split) -> Run:
    start = process_time()
    predict = PEERS[peer](s.X, s.y, s.seed)
    seconds = process_time() - start
    return {"loss": _loss(s, predict(s.X_test)), "seconds": seconds}


def _loss(s: Split, answers: np.ndarray) -> float:
    return float((log_loss if answers.ndim == 2 else root_mean_squared_error)(s.y_test, answers))


def geometric_mean(values: Any) -> Any:
    return np.exp(np.log(values).mean())
