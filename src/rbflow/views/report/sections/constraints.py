"""A check of the monotone constraints: each column is swept, in some of the test rows."""

from typing import Any, NamedTuple

import numpy as np
import torch

from rbflow.inspection.quantities import quantity
from rbflow.inspection.reference import evenly
from rbflow.views.report.results import Results

ROWS, VALUES = 100, 60
ROUNDING = 1e-9  # Of the size of the answers.
_WORK = 4e9  # Predictions times centers times features: a large model has fewer rows swept.


class Sweep(NamedTuple):
    """Of all `steps` between two values, some `moved` the right way, and some were `broken`."""

    column: str
    rule: str
    rows: int
    values: int
    steps: int
    moved: int
    broken: int


def sweeps(results: Results) -> list[Sweep]:
    """Over the test rows' values, and a whole range beyond them on each side."""
    model, found = results.model, []
    encoder: Any = model.encoder
    signs = getattr(encoder, "signs", {})
    for name, sign in signs.items():
        work = len(signs) * VALUES * len(model.summary.support) * encoder.n_features
        rows = evenly(results.features, int(np.clip(_WORK // work, 10, ROWS)))
        column, part = encoder.columns[encoder.input_names.index(name)], encoder.groups[name]
        low, high = column.numbers(model.summary.feature_range[:, part.start])
        usual = np.quantile(results.features[:, part.start], np.linspace(0, 1, VALUES // 2))
        wide = np.linspace(2 * low - high, 2 * high - low, VALUES // 2)
        values = np.unique(np.r_[column.numbers(usual), wide])
        column.encode(values, own := np.zeros((len(values), column.width), np.float32))
        swept = np.repeat(rows, len(values), axis=0)
        swept[:, part] = np.tile(own, (len(rows), 1))
        answers = quantity(model, torch.from_numpy(model.outputs(swept)), 1).numpy()
        answers = answers.reshape(len(rows), len(values))
        steps, noise = sign * np.diff(answers), ROUNDING * np.abs(answers).max(1, keepdims=True)
        what = f"the chance of {results.named(1)}" if results.labels else "the prediction"
        rule = f"As it rises, {what} never {'falls' if sign > 0 else 'rises'}."
        counts = steps.size, int(np.sum(steps > noise)), int(np.sum(~(steps >= -noise)))
        found.append(Sweep(name, rule, *answers.shape, *counts))
    return found
