"""Whether prediction intervals and sets cover as asked, and how wide they are."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import train_test_split

from benchmarks.mixed.results import LEVELS, results
from benchmarks.pages import Table
from benchmarks.peers import lightgbm, peers
from benchmarks.run import Result, Run
from benchmarks.tables import CLASSES, NUMBERS, split

COVERED = [f"at {level:.0%}" for level in LEVELS]


def intervals(run: Run) -> dict[str, pd.DataFrame]:
    found, ratio = results(run, ["rbflow"], NUMBERS), "width"
    if peers(run, "LightGBM"):
        theirs = pd.DataFrame(
            run.result("conformal LightGBM", table, seed, partial(_conformal, run, table, seed))
            for table, seed in zip(found["table"], found["seed"].tolist(), strict=True)
        )
        found[ratio := "width over LightGBM's"] = found["width"] / theirs["width"]
    covered = np.average(found["fifths"].tolist(), axis=0, weights=found["test rows"])
    rows = {"covered at 90%": list(map("{:.1%}".format, covered))}
    if widths := found.query("table == 'diamonds'")["fifths' widths"].tolist():
        rows["a diamond's width, $"] = list(map("{:,.0f}".format, np.mean(widths, axis=0)))
    fifths = pd.DataFrame(rows, ["lowest", "second", "third", "fourth", "highest"]).T
    return {"coverage": _means(found, COVERED, ratio), "fifths": fifths.rename_axis("fifth")}


def sets(run: Run) -> pd.DataFrame:
    rarest = [f"rarest, per_class={per_class}" for per_class in (False, True)]
    return _means(results(run, ["rbflow"], CLASSES), COVERED + rarest, "classes in a set")


def _means(found: pd.DataFrame, shares: list[str], size: str) -> pd.DataFrame:
    means = found.groupby("table", sort=False)[[*shares, size]].mean()
    means.loc["mean"] = means.mean()
    return means[shares].map("{:.1%}".format).join(means[size].map("{:.2f}".format))


def _conformal(run: Run, table: str, seed: int) -> Result:
    """LightGBM is fitted on four fifths of the training rows, and calibrated on the rest."""
    s = split(run, table, seed)
    X, held, y, y_held = train_test_split(s.X, s.y, test_size=0.2, random_state=seed)
    errors = np.sort(np.abs(lightgbm(X, y, seed)(held) - y_held))
    return {"width": 2 * errors[int(np.ceil(0.9 * (len(errors) + 1))) - 1]}


def mapie(run: Run) -> Table:
    """A model that predicts zero makes the scores the targets themselves."""
    from mapie.regression import SplitConformalRegressor

    from rbflow.model.conformal import quantile

    rng, equal = np.random.default_rng(0), []
    zero = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
    for count in (25, 39, 100, 101, 999, 5000):
        scores = rng.exponential(size=count)
        for level in LEVELS:
            peer = SplitConformalRegressor(zero, level).conformalize(np.zeros((count, 1)), scores)
            limit = peer.predict_interval([[0]])[1][0, 1, 0]
            equal.append(abs(limit - quantile(scores, level)) < 1e-12)
    return [{"cases": len(equal), "in which the two limits are equal": sum(equal)}]
