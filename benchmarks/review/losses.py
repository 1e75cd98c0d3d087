"""The deviance of counts, and the pinball loss of quantiles."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

from benchmarks.peers import lightgbm
from benchmarks.run import Result, Run
from benchmarks.tables import NUMBERS, sample, split
from rbflow import RBFRegressor

COUNTS = {"belgian_mtpl": ("nclaims", "expo"), "nmes_visits": ("visits", None)}
LEVELS = (0.1, 0.9)


def _count(run: Run, model: str, table: str, seed: int) -> Result:
    """LightGBM learns the rate, weighted by the exposure, which is the same as an offset."""
    X, (target, exposure) = pd.read_csv(run.file(f"raw/{table}.csv")), COUNTS[table]
    y = X.pop(target).to_numpy(float)
    test = sample(np.zeros(len(y)), round(0.3 * len(y)), seed)
    if model.startswith("rbflow"):
        fitted = RBFRegressor(loss="poisson", exposure=exposure, random_state=seed)
        predicted = fitted.fit(X[~test], y[~test]).predict(X)
    else:
        years = X.pop(exposure).to_numpy() if exposure else np.ones(len(y))
        X, rates = X.drop(columns="id", errors="ignore"), (y / years)[~test]
        peer = lightgbm(X[~test], rates, seed, weights=years[~test], objective="poisson")
        predicted = peer(X) * years
    total = predicted[~test].sum() / y[~test].sum()
    return {"loss": mean_poisson_deviance(y[test], predicted[test]), "total": total}


def counts(run: Run) -> pd.DataFrame:
    own, peer = (
        run.by_table(model, COUNTS, partial(_count, run, model))
        for model in ("rbflow, Poisson", "LightGBM, Poisson")
    )
    worst = own["total"].agg(lambda totals: (totals - 1).abs().max())
    found = {
        "LightGBM's deviance": peer["loss"].mean().map("{:.4f}".format),
        "rbflow over LightGBM": (own["loss"].mean() / peer["loss"].mean()).map("{:.3f}".format),
        "largest miss of the training total": worst.map("{:.1%}".format),
    }
    return pd.DataFrame(found)


def _quantile(run: Run, model: str, level: float, table: str, seed: int) -> Result:
    s = split(run, table, seed)
    if model == "rbflow":
        predict = RBFRegressor(quantile=level, random_state=seed).fit(s.X, s.y).predict
    else:
        predict = lightgbm(s.X, s.y, seed, objective="quantile", alpha=level)
    predicted = predict(s.X_test)
    loss = mean_pinball_loss(s.y_test, predicted, alpha=level)
    return {"loss": loss, "covered": float(np.mean(s.y_test <= predicted))}


def quantiles(run: Run) -> pd.DataFrame:
    found = {}
    for level in LEVELS:
        own, peer = (
            run.by_table(f"{m}, {level}", NUMBERS, partial(_quantile, run, m, level))
            for m in ("rbflow", "LightGBM")
        )
        own, peer = (one[["loss", "covered"]].mean() for one in (own, peer))
        ratios = own["loss"] / peer["loss"]
        ratios["mean"] = gmean(ratios)
        found[f"{level}: pinball loss over LightGBM's"] = ratios.map("{:.3f}".format)
        for name, part in ("rbflow", own["covered"]), ("LightGBM", peer["covered"]):
            shares = pd.concat([part, pd.Series({"mean": part.mean()})])
            found[f"{level}: below {name}"] = shares.map("{:.1%}".format)
    return pd.DataFrame(found).rename_axis("table")
