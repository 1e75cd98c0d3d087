"""Whether a target that is written in numbers holds measurements or the codes of classes.

Rows of 40 and of 41 years are alike, whereas rows of class 40 and of class 41 are no more alike
than those of any other two classes.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from rbflow.data.limits import MAX_CLASSES
from rbflow.data.tables import cells
from rbflow.data.tables.names import AMOUNT_NAME

Inputs = Callable[[NDArray[np.intp]], NDArray[Any]]  # The features of some rows, by position.

FEW_VALUES = 10
# Neighbouring codes differ by at least this share of what any two do.
UNLIKE, UNLIKE_IF_SMOOTH = 0.5, 0.75
_SAMPLE_VALUES, _SAMPLE_ROWS = 100_000, 4_000
_CODE = re.compile(r"(^|[^a-z])(id|code|category|zip)$")


def looks_like_measurements(labels: ArrayLike, inputs: Inputs | None = None) -> bool:
    """Without `inputs`, only numbers that seldom repeat do. A series' name counts too."""
    rows, written = pd.factorize(np.asarray(labels), use_na_sentinel=False)
    counts, text = np.bincount(rows), pa.array(map(str, written[:_SAMPLE_VALUES]), pa.string())
    scattered = len(counts) > max(len(rows) / 2, FEW_VALUES) or len(counts) > MAX_CLASSES
    values = cells.parse_numbers(text, cells.shown_decimal([text], "."))[0]
    if (known := np.isfinite(values)).mean() < 0.9:
        many = scattered or (inputs is not None and len(counts) > FEW_VALUES)
        return bool(many and cells.shared_unit(text))
    numbers, whole = np.unique(values[known]), not (values[known] % 1).any()
    if scattered or len(numbers) <= (FEW_VALUES if whole else 2):
        return scattered
    if inputs is None:
        lone = len(counts) > 50 and (counts == 1).mean() >= 0.2 and np.ptp(numbers) > len(counts)
        return bool(lone if whole else len(counts) > 20 and counts.min() <= 2)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(getattr(labels, "name", ""))).lower()
    if _CODE.search(name) or cells.matches(text, r"^0\d").any():
        return False
    if AMOUNT_NAME.search(name) or (
        len(numbers) > FEW_VALUES and (not whole or _thin_out(numbers))
    ):
        return True
    ranks = np.where(known, np.searchsorted(numbers, values), -1)[rows]
    logs = np.log(np.bincount(ranks[ranks >= 0]))
    smooth = bool(np.square(np.diff(logs)).mean() + 0.01 < 0.7 * logs.var())  # As ages are.
    if (unlike := _unlikeness(ranks, inputs)) is not None:
        return unlike < (UNLIKE_IF_SMOOTH if smooth else UNLIKE)
    return smooth or not (whole and numbers[0] in (0, 1) and numbers[-1] < 1.1 * len(numbers))


def _thin_out(numbers: NDArray[np.float64]) -> bool:
    """Whether the distinct values lie farther apart as they grow, as counts and amounts do."""
    low, high = numbers[0], np.quantile(numbers, 0.9)
    lower = numbers[numbers <= high] < (low + high) / 2
    return bool(high > 5 * low and lower.mean() > 0.5 + 1 / np.sqrt(len(lower)))


def _unlikeness(ranks: NDArray[np.intp], inputs: Inputs) -> float | None:
    """|mean_k - mean_k+1|^2 over |mean_k - mean_l|^2, or None if the latter is noise.

    The two ends take no part, as a zero or a cap may be a case of its own.
    """
    rng = np.random.default_rng(0)
    recurring = np.flatnonzero(np.bincount(ranks[ranks >= 0]) > 1)
    if len(recurring := (recurring[1:-1] if len(recurring) > 8 else recurring)[:1000]) < 3:
        return None
    order = pd.Series(ranks).sample(frac=1, random_state=0)
    sample = order[order.isin(recurring)].groupby(order).head(_SAMPLE_ROWS // len(recurring))
    x = pd.DataFrame(inputs((sample := sample.sort_index()).index.to_numpy()))

    def distances(labels: NDArray[np.intp]) -> tuple[float, float]:
        """Between neighbours, and between any two. Neither counts the means' own noise."""
        by_value = x.groupby(labels)
        means, sizes = by_value.mean().to_numpy(), by_value.size().to_numpy()
        noise = by_value.var().to_numpy().sum(1) / sizes

        def along(turn: NDArray[np.intp]) -> float:
            a, b = turn[:-1], turn[1:]
            squares = np.square(means[a] - means[b]).sum(1) - noise[a] - noise[b]
            return float(np.average(squares, weights=1 / (1 / sizes[a] + 1 / sizes[b])))

        turns = (rng.permutation(len(means)) for _ in range(20))
        return along(np.arange(len(means))), float(np.mean([*map(along, turns)]))

    neighbours, any_two = distances(sample.to_numpy())
    chance = [distances(rng.permutation(sample.to_numpy()))[0] for _ in range(8)]
    return neighbours / any_two if any_two > 3 * np.sqrt(np.square(chance).mean()) else None
