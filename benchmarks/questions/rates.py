"""Whether intervals and tests hold their stated rates on grouped rows, and on rows in time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import ndtr, ndtri

import rbflow
from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow.comparison.scores import evaluate, evaluate_numbers, mcnemar, paired_t_test
from rbflow.data.structure import Structure
from rbflow.data.units import time_units
from rbflow.findings import collected
from rbflow.inspection.drift import drift
from rbflow.inspection.groups.intervals import impact_ratios, size
from rbflow.inspection.groups.segments import weak_segments
from rbflow.model.fitted import Model

INTERVALS, PAIRS, SEARCHES, MODELS, BATCHES = 300, 1000, 50, 10, 5
SHARED = 0.8  # Of a grouped row's variance, the part that its whole group shares.
TRAINING_GROUPS, TRAINING_DAYS = 100, 1460

Trial = Iterator[tuple[str, bool]]


@dataclass(frozen=True)
class Design:
    """`count` groups of about `rows` rows or, with an autocorrelation `phi`, so many days."""

    count: int
    rows: int = 1
    uneven: bool = False
    phi: float | None = None

    def __str__(self) -> str:
        if self.phi is not None:
            return f"{self.count:,} days, AR {self.phi:g}"
        if self.rows == 1:
            return f"{self.count} independent rows"
        return f"{self.count} groups of {'uneven size' if self.uneven else self.rows}"


DESIGNS = [Design(430), Design(43, 10), Design(43, 10, True), Design(8, 50)]
DESIGNS += [Design(365, phi=phi) for phi in (0, 0.5, 0.9, 0.98)]
DESIGNS += [Design(2000, phi=0.98), Design(30, phi=0.5), Design(30, phi=0.9)]


class Sample:
    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        self.design, self.rng = design, rng
        sizes = rng.lognormal(-0.5, 1, design.count) if design.uneven else np.ones(design.count)
        self.keys = np.arange(design.count).repeat(np.ceil(sizes * design.rows).astype(int))
        self.units = self.keys if design.phi is None else time_units(self.keys)

    def noise(self) -> np.ndarray:
        """A standard normal value for each row."""
        own, phi = self.rng.normal(size=len(self.keys)), self.design.phi
        if phi is None:
            shared = self.rng.normal(size=self.design.count)[self.keys]
            return SHARED**0.5 * shared + (1 - SHARED) ** 0.5 * own
        own[1:] *= (1 - phi**2) ** 0.5
        return lfilter([1], [1, -phi], own)

    def table(self, later: bool = False) -> pd.DataFrame:
        """Three numbers, one of them skewed and often missing, a category, and a group or date."""
        a, b, c, d, e = (self.noise() for _ in range(5))
        X = pd.DataFrame({"a": a, "b": np.where(e > 1, np.nan, np.exp(b))})
        X["c"] = np.array(["x", "y", "z"])[np.digitize(c, [-0.2, 0.8])]
        X["fresh"] = self.rng.normal(size=len(d))
        X["d"] = d
        if self.design.phi is None:
            return X.assign(id=self.keys)
        days = pd.to_timedelta(self.keys + later * TRAINING_DAYS, "D")
        return X.assign(date=pd.Timestamp("2020-01-01") + days)


def rates(run: Run) -> dict[str, Table]:
    return {
        "intervals": _table(_intervals, INTERVALS),
        "tests": _table(_paired, PAIRS),
        "segments": _table(_segments(), SEARCHES),
        "drift": _table(_drift, MODELS),
    }


def _table(trial: Callable[[Sample], Trial], draws: int) -> Table:
    """A trial may give each measure `as rows` too. The two then share a cell."""
    table = []
    for design in DESIGNS:
        rng, found = np.random.default_rng(0), defaultdict(list)
        for _ in range(draws):
            for name, happened in trial(Sample(design, rng)):
                found[name].append(happened)
        shares = {name: f"{np.mean(own):.0%}" for name, own in found.items()}
        table.append({"test rows": str(design)})
        for name in (name for name in shares if not name.endswith(" as rows")):
            before = shares.get(f"{name} as rows")
            table[-1][name] = f"{before} → {shares[name]}" if before else shares[name]
    return table


def _both(sample: Sample) -> list[tuple[str, Any]]:
    return [(" as rows", None), ("", sample.units if sample.design != DESIGNS[0] else None)]


def _intervals(sample: Sample) -> Trial:
    """Whether each holds the true value, which the way of drawing fixes."""
    signal, error, side = sample.noise(), sample.noise(), sample.noise() > 0
    y = (signal > 0).astype(int)
    p = ndtr(error + 2 * y - 1)
    selected = error < ndtri(np.where(side, 0.4, 0.6))
    truth = {"accuracy": ndtr(1), "roc_auc": ndtr(2**0.5), "rmse": 1, "r2": 0.5}
    titles = {"accuracy": "accuracy", "roc_auc": "ROC AUC", "rmse": "RMSE", "r2": "R²"}
    for how, units in _both(sample):
        found = evaluate(y, np.c_[1 - p, p], "ab", units=units)
        found |= evaluate_numbers(signal + error, signal, units)
        for name, true in truth.items():
            if (low := found[f"{name}_low"]) is not None:
                yield titles[name] + how, low <= true <= found[f"{name}_high"]
        if 0 < side.mean() < 1:
            *_, low, high = size(np.abs(error[side]), units if units is None else units[side])
            yield f"a group's MAE{how}", not (low > (2 / np.pi) ** 0.5 or high < (2 / np.pi) ** 0.5)
            *_, low, high = impact_ratios(selected, [side, ~side], units)[0]
            yield f"impact ratio{how}", not (low > 2 / 3 or high < 2 / 3)


def _paired(sample: Sample) -> Trial:
    first, second = sample.noise(), sample.noise()
    y = np.zeros(len(first), bool)
    for how, units in _both(sample):
        yield f"equal accuracy{how}", mcnemar(y, first > 1, second > 1, units) < 0.05
        yield f"equal RMSE{how}", paired_t_test(first**2, second**2, units) < 0.05
    worse = paired_t_test(first**2, (1.5 * second) ** 2, _both(sample)[1][1]) < 0.05
    yield "found: 1.5 times the RMSE", worse


def _fitted(X: pd.DataFrame, y: np.ndarray, **how: Any) -> Model:
    kind = rbflow.RBFClassifier if y.dtype == bool else rbflow.RBFRegressor
    estimator = kind(12, recipe="exemplar", epochs=1, n_folds=2, **how)
    with collected():
        return estimator.fit(X, y).model_


def _segments() -> Callable[[Sample], Trial]:
    """The errors are drawn apart from the columns. The models only say how to read those."""
    X = Sample(DESIGNS[0], np.random.default_rng(0)).table().drop(columns="id")
    classes, numbers = _fitted(X, X["a"].to_numpy() > 0), _fitted(X, X["a"].to_numpy())

    def trial(sample: Sample) -> Trial:
        X, error = sample.table().drop(columns="id", errors="ignore"), sample.noise()
        outputs = np.tile([1.0, 0.0], (len(X), 1))
        center = numbers.choose(outputs[:, :1])
        for how, units in _both(sample):
            found = weak_segments(classes, outputs, (error > 1).astype(int), X, units)
            yield f"classes{how}", bool(found.sentence)
            found = weak_segments(numbers, outputs[:, :1], center + error, X, units)
            yield f"numbers{how}", bool(found.sentence)
        y = center + error * np.where(X["c"] == "x", 4, 1)
        found = weak_segments(numbers, outputs[:, :1], y, X, units)
        yield "found: 4 times the error", "c is x" in found.sentence

    return trial


def _drift(sample: Sample) -> Trial:
    """Each model has training rows of its own, which are grouped or follow in time likewise."""
    design, rng, grouped = sample.design, sample.rng, sample.design.phi is None
    count = TRAINING_DAYS if not grouped else TRAINING_GROUPS if design.rows > 1 else 1000
    X = Sample(replace(design, count=count), rng).table()
    y = (X["a"] + X["d"]).to_numpy() + rng.normal(size=len(X))
    model = _fitted(X, y, **({"group": "id"} if grouped else {"time": "date"}))
    examples = replace(model.examples, groups=None)
    plain = replace(model, structure=Structure(), stored_examples=examples)
    models = {"false alarms as rows": plain, "false alarms": model}
    models["without examples"] = model.without_examples()
    for _ in range(BATCHES):
        new = Sample(design, rng).table(later=True)
        for name, one in models.items():
            yield name, drift(one, [new]).drifted
        for shift in 1, 2:
            moved = new.assign(a=new["a"] + shift, fresh=new["fresh"] + 1)
            found = drift(model, [moved]).table["drifted"]
            yield f"found: {shift} SD", found["a"]
        yield "found: 1 SD, in the independent column", found["fresh"]
