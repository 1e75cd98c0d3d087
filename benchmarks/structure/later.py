"""Loss, coverage and novelty on the last fifth of tables in time order."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.peers import catboost, peers, skrub
from benchmarks.run import Result, Run
from benchmarks.structure.published import PUBLISHED
from rbflow import RBFClassifier, RBFRegressor

# Each one's target and date.
TABLES = {
    "bike_hourly": ("cnt", "date"),
    "nyc_flights": ("late", "sched_dep"),
    "king_county_houses": ("price", "date"),
    "births": ("births", "date"),
}


def measure(run: Run, model: str, table: str, seed: int) -> Result:
    """Only the peers are told of the date."""
    target, date = TABLES.get(table, ("y", "date"))
    X = pd.read_csv(run.file(f"raw/{table}.csv")) if table in TABLES else PUBLISHED[table]()
    is_number = X[target].dtype.kind in "if"
    y, last = X.pop(target).to_numpy(float if is_number else str), np.arange(len(X)) >= 0.8 * len(X)
    loss = partial(root_mean_squared_error if is_number else log_loss, y[last])
    if model != "rbflow":
        X = X.assign(**{date: pd.to_datetime(X[date])})
        fit: Callable = partial(skrub, ordered=True) if model == "skrub" else catboost
        return {"loss": loss(fit(X[~last], y[~last], seed)(X[last]))}
    own = (RBFRegressor if is_number else RBFClassifier)(random_state=seed).fit(X[~last], y[~last])
    if is_number:
        predicted, (low, high) = own.predict(X[last]), own.predict_interval(X[last]).T
        covered = (low <= y[last]) & (y[last] <= high)
    else:
        predicted = own.predict_proba(X[last])
        covered = own.predict_set(X[last])[own.classes_ == y[last, None]]
    novel = own.novelty(X[last]) > own.novelty_threshold_
    return {"loss": loss(predicted), "covered": covered.mean(), "novel": novel.mean()}


def _results(run: Run, model: str, tables: Iterable[str], seeds: Iterable[int]) -> pd.DataFrame:
    return pd.DataFrame(
        run.result(f"{model}, later", table, seed, partial(measure, run, model, table, seed))
        for table in tables
        for seed in seeds
    ).drop(columns="model")


def _compared(run: Run, tables: list[str], others: list[str], averaged: list[str]) -> pd.DataFrame:
    means = {
        model: _results(run, model, tables, run.seeds).groupby("table", sort=False).mean()
        for model in ["skrub", "rbflow", *others]
    }
    base = means.pop("skrub")["loss"]
    ratios = pd.DataFrame({model: found["loss"] / base for model, found in means.items()})
    ratios.loc["geometric mean" + f" of the first {len(averaged)}" * (averaged != tables)] = gmean(
        ratios.loc[averaged]
    )
    shown = ratios.map("{:.3f}".format)
    shown.insert(0, "skrub's loss", base.map("{:,.6g}".format))
    shares = means["rbflow"][["covered", "novel"]].map("{:.1%}".format)
    return shown.join(shares.set_axis(["covered at 90%", "flagged as novel"], axis=1))


def later(run: Run) -> pd.DataFrame:
    tables = run.chosen(TABLES)
    return _compared(run, tables, peers(run, "CatBoost"), tables[:3])


def further(run: Run) -> pd.DataFrame:
    return _compared(run, tables := run.chosen(PUBLISHED), [], tables)


def seeds(run: Run) -> pd.DataFrame:
    """King County's heavy tail makes its RMSE the most sensitive to the seed."""
    own, peer = (_results(run, m, ["king_county_houses"], range(5)) for m in ("rbflow", "skrub"))
    ratios = (own["loss"] / peer["loss"]).map("{:.3f}".format)
    return ratios.to_frame("RMSE over skrub's").T.rename_axis("seed")
