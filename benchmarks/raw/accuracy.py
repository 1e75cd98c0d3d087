"""Loss and time on tables of text and of names."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.peers import catboost, peers, skrub
from benchmarks.run import Result, Run, timed
from benchmarks.tables import Split, sample
from rbflow import RBFClassifier, RBFRegressor

SAMPLED_ROWS = 8_000


class Raw(NamedTuple):
    """Only CatBoost is told of the `text`, and only the peers of the `dates`."""

    group: str
    target: str
    is_number: bool
    text: Sequence[str] = ()
    dates: Sequence[str] = ()
    codes: Sequence[str] = ()


TABLES = {
    "clothing_reviews": Raw("text", "Recommended IND", False, ["Title", "Review Text"]),
    "sms_spam": Raw("text", "type", False, ["text"]),
    "alexa_reviews": Raw("text", "rating", True, ["verified_reviews"], ["date"]),
    "employee_salaries": Raw("names", "current_annual_salary", True, dates=["date_first_hired"]),
    "open_payments": Raw("names", "status", False),
    "insteval": Raw("names", "y", True, codes=["s", "d", "dept"]),
}


def split(run: Run, name: str, seed: int) -> Split:
    """30% of a sample."""
    raw = TABLES[name]
    X = pd.read_csv(run.file(f"raw/{name}.csv"), dtype=dict.fromkeys(raw.codes, str))
    X = X.assign(**{code: "#" + X[code] for code in raw.codes})
    if len(X) > SAMPLED_ROWS:
        X = X.sample(SAMPLED_ROWS, random_state=seed)
    y = X.pop(raw.target).to_numpy(float if raw.is_number else str)
    test = sample(np.zeros(len(y)) if raw.is_number else y, round(0.3 * len(y)), seed)
    return Split(X[~test], y[~test], X[test], y[test], seed)


def measure(run: Run, model: str, table: str, seed: int) -> Result:
    (X, y, X_test, y_test, _), raw = split(run, table, seed), TABLES[table]
    if model == "rbflow":
        kind = RBFRegressor if raw.is_number else RBFClassifier
        fitted, seconds = timed(kind(random_state=seed).fit, X, y)
        predict = fitted.predict if raw.is_number else fitted.predict_proba
    else:
        X, X_test = (
            rows.assign(**{name: pd.to_datetime(rows[name]) for name in raw.dates})
            for rows in (X, X_test)
        )
        fit = {
            "skrub": skrub,
            "CatBoost": partial(catboost, text=raw.text),
        }[model]
        predict, seconds = timed(fit, X, y, seed)
    loss = (root_mean_squared_error if raw.is_number else log_loss)(y_test, predict(X_test))
    return {"loss": loss, "seconds": seconds}


def tables(run: Run) -> dict[str, pd.DataFrame]:
    """Losses are over skrub's."""
    found = pd.DataFrame(
        run.result(model, table, seed, partial(measure, run, model, table, seed))
        for table in run.chosen(TABLES)
        for seed in run.seeds
        for model in ["rbflow", "skrub", *peers(run, "CatBoost")]
    )
    loss, seconds = (
        found.pivot_table(value, "table", "model", sort=False) for value in ("loss", "seconds")
    )
    ratios = loss.drop(columns="skrub").div(loss["skrub"], axis=0)
    groups = pd.Series({name: TABLES[name].group for name in loss.index})
    for group in groups.unique():
        ratios.loc[f"geometric mean, {group}"] = gmean(ratios.loc[groups.index[groups == group]])
    shown = ratios.map("{:.3f}".format)
    shown.insert(0, "skrub's loss", loss["skrub"].map("{:,.6g}".format))
    seconds.loc["geometric mean"] = gmean(seconds)
    return {"loss": shown, "cost": seconds.map("{:.1f}".format).add_suffix(", s")}
