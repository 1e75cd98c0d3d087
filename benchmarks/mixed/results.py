"""One model on one split: its loss, its time, and what else the tables need of it."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.peers import NEURAL, PEERS
from benchmarks.run import Result, Run, timed
from benchmarks.tables import NUMBERS, Split, split
from rbflow import RBFClassifier, RBFRegressor

LEVELS = (0.8, 0.9, 0.95)


def results(run: Run, models: list[str], tables: Iterable[str]) -> pd.DataFrame:
    """A row for each table, seed and model. On a split the models run one after another."""
    return pd.DataFrame(
        run.result(model, table, seed, partial(measure, run, model, table, seed))
        for table in run.chosen(tables)
        for seed in run.seeds
        for model in models
    )


def measure(run: Run, name: str, table: str, seed: int, **options: Any) -> Result:
    s, numbers = split(run, table, seed), table in NUMBERS
    loss = partial(root_mean_squared_error if numbers else log_loss, s.y_test)
    if peer := (PEERS | NEURAL).get(name):
        predict, seconds = timed(peer, s.X, s.y, seed)
        return {"loss": loss(predict(s.X_test)), "seconds": seconds}
    kind = RBFRegressor if numbers else RBFClassifier
    model, seconds = timed(kind(random_state=seed, **options).fit, s.X, s.y)
    return {
        "loss": loss((model.predict if numbers else model.predict_proba)(s.X_test)),
        "seconds": seconds,
        "recipe": model.choice_["recipe"],
        "centers": model.choice_["n_centers"],
        "top five": top_five(model, s),
        "test rows": len(s.y_test),
    } | (_intervals if numbers else _sets)(model, s)


def _intervals(model: RBFRegressor, s: Split) -> Result:
    found, fifths = {}, np.array_split(np.argsort(model.predict(s.X_test)), 5)
    for level in LEVELS:
        low, high = model.predict_interval(s.X_test, level).T
        covered, widths = (low <= s.y_test) & (s.y_test <= high), high - low
        found[f"at {level:.0%}"] = covered.mean()
        if level == 0.9:
            found["width"] = float(widths.mean())
            found["fifths"] = [covered[rows].mean() for rows in fifths]
            found["fifths' widths"] = [float(widths[rows].mean()) for rows in fifths]
    return found


def _sets(model: RBFClassifier, s: Split) -> Result:
    truth, found = model.classes_ == s.y_test[:, None], {}
    for level in LEVELS:
        found[f"at {level:.0%}"] = model.predict_set(s.X_test, level)[truth].mean()
    rarest = s.y_test == pd.Series(s.y).value_counts().index[-1]
    for per_class in False, True:
        sets = model.predict_set(s.X_test, 0.9, per_class=per_class)
        found[f"rarest, per_class={per_class}"] = sets[truth][rarest].mean()
    return found | {"classes in a set": model.predict_set(s.X_test, 0.9).sum(1).mean()}


def top_five(model: Any, s: Split) -> float:
    """The five shares' sizes, over those plus the remainder's, for the median test row."""
    found = model.explain(s.X_test[:200], top=5)
    sizes = np.array([sum(abs(reason.share) for reason in why.reasons) for why in found])
    return float(np.median(sizes / (sizes + np.abs([why.remainder for why in found]))))
