"""The models that are questioned, each fitted once with the defaults."""

from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from mixed_data import NUMBERS, split
from tables_data import Split

import rbflow

PAGE = "benchmarks-questions.md"
TRAINING_ROWS = 3500  # At most, so that the largest table tests a batch far larger than training.
KEPT = Path(".rbflow/benchmarks/questions")


def kept(key: str, fit: Callable[[], Any]) -> Any:
    if not (KEPT / key).exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        fit().save(KEPT / key)
    return rbflow.load(KEPT / key)


def fitted(table: str, data: Path, recipe: str = "auto") -> tuple[Any, Split]:
    s = split(table, data, 0)
    rows = np.sort(np.random.default_rng(0).permutation(len(s.y))[:TRAINING_ROWS])
    s = s._replace(X=s.X.iloc[rows], y=s.y[rows])
    kind = rbflow.RBFRegressor if table in NUMBERS else rbflow.RBFClassifier
    return kept(f"{table}.{recipe}", lambda: kind(recipe=recipe, random_state=0).fit(s.X, s.y)), s


def title(table: str, recipe: str) -> str:
    return table if recipe == "auto" else f"{table}, {recipe}"


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = process_time()
    return function(*arguments, **options), process_time() - start
