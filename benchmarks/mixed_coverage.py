"""Whether prediction intervals and sets cover as asked, and how wide they are."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from mixed_accuracy import PAGE
from mixed_data import CLASSES, NUMBERS, SEEDS, split
from mixed_peers import lightgbm
from mixed_runs import LEVELS, kept, runs
from pages import write_table
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import train_test_split
from tables_data import Split

from rbflow.model.conformal import quantile


def coverage(data: Path) -> None:
    numbers, classes = (runs(["rbflow"], tables, data) for tables in (NUMBERS, CLASSES))
    peer = [
        kept(
            f"conformal.{table}.{seed}", lambda t=table, s=seed: _split_conformal(split(t, data, s))
        )
        for table in NUMBERS
        for seed in SEEDS
    ]
    numbers["width over LightGBM's"] = numbers["size 0.9"] / [run["width"] for run in peer]
    _write("intervals", numbers, ["width over LightGBM's"], [])
    rarest = [f"rarest, per_class={per_class}" for per_class in (False, True)]
    _write(
        "sets",
        classes.rename(columns={"size 0.9": "classes in a set"}),
        ["classes in a set"],
        rarest,
    )

    fifths = np.average(numbers["fifths"].tolist(), axis=0, weights=numbers["test rows"])
    widths = np.mean(numbers.query("table == 'diamonds'")["fifths' widths"].tolist(), axis=0)
    names = ["lowest", "second", "third", "fourth", "highest"]
    rows = {
        "covered at 90%": map("{:.1%}".format, fifths),
        "a diamond's width, $": map("{:,.0f}".format, widths),
    }
    write_table(
        PAGE,
        "fifths",
        [{"fifth": name, **dict(zip(names, cells, strict=True))} for name, cells in rows.items()],
    )
    write_table(PAGE, "mapie", [_beside_mapie()])


def _write(name: str, found: pd.DataFrame, ratios: list[str], shares: list[str]) -> None:
    shares = [*(f"covered {level}" for level in LEVELS), *shares]
    means = found.groupby("table", sort=False)[shares + ratios].mean()
    means.loc["mean"] = means.mean()
    shown = pd.concat(
        [means[shares].map("{:.1%}".format), means[ratios].map("{:.2f}".format)], axis=1
    )
    shown = shown.rename(columns={f"covered {level}": f"at {level:.0%}" for level in LEVELS})
    write_table(PAGE, name, shown.reset_index().to_dict("records"))


def _split_conformal(s: Split) -> dict[str, Any]:
    """LightGBM is fitted on four fifths of the training rows, and calibrated on the rest."""
    X, held, y, y_held = train_test_split(s.X, s.y, test_size=0.2, random_state=s.seed)
    return {"width": 2 * quantile(np.abs(lightgbm(X, y, s.seed)(held) - y_held), 0.9)}


def _beside_mapie() -> dict[str, str]:
    """A model that predicts zero makes the scores the targets themselves."""
    from mapie.regression import SplitConformalRegressor

    rng, gaps = np.random.default_rng(0), []
    zero = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
    for count in (25, 39, 100, 101, 999, 5000):
        scores = rng.exponential(size=count)
        for level in LEVELS:
            peer = SplitConformalRegressor(zero, level).conformalize(np.zeros((count, 1)), scores)
            gaps.append(abs(peer.predict_interval([[0]])[1][0, 1, 0] - quantile(scores, level)))
    return {
        "cases": str(len(gaps)),
        "in which the two limits are equal": str(sum(g < 1e-12 for g in gaps)),
    }
