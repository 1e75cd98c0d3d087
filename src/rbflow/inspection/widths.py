"""What makes one row's interval wide or narrow.

Its width is a constant times exp(weights . terms), so the logarithm splits exactly among the
columns and the size of the prediction. Each part is measured from the mean of some training rows.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rbflow.data.features import Matrix
from rbflow.inspection.display.wording import listed, shorten
from rbflow.inspection.flags import Term
from rbflow.model.conformal import Intervals
from rbflow.model.fitted import Model

ALIKE = 1.2  # Two widths within this factor are about the same.
CAUSES = 2
LEAST_CAUSE = 1 / 3  # Of the strongest.


class Width(NamedTuple):
    """An interval's `size`, beside the `usual` one: the median of training rows.

    `causes` are clauses on why the row's errors are expected to be `larger`, or smaller. `unusual`
    ones say why it was widened beyond that, and `limit` is where it was cut off.
    """

    size: float
    usual: float
    larger: bool
    causes: list[str]
    unusual: list[str]
    limit: float | None

    def sentence(self, amount: Callable[[float], str]) -> str:
        than = "about the same as"
        if not self.usual / ALIKE <= self.size <= self.usual * ALIKE:
            than = "wider than" if self.size > self.usual else "narrower than"
        said = [f"The range spans {amount(self.size)}, {than} the usual {amount(self.usual)}."]
        if self.causes:
            errors = "larger" if self.larger else "smaller"
            said += [f"The model's errors tend to be {errors} where {listed(self.causes)}."]
        elif not self.unusual:
            said += ["It comes from the model's errors on examples that were held out of training."]
        if self.unusual:
            said += [f"It is widened because {listed(self.unusual)}."]
        if self.limit is not None:
            said += [
                f"It is cut off at {amount(self.limit)}, past which the model predicts nothing."
            ]
        return " ".join(said)


def width_of(
    model: Model,
    x: Matrix,
    interval: list[float],
    coverage: float,
    terms: Sequence[Term],
    rows: Matrix,
) -> Width:
    """Of the `interval` of the one row x, which has these `terms`. `rows` are from training."""
    noise, groups = model.conformal, model.encoder.groups
    assert isinstance(noise, Intervals)
    both = np.concatenate([x, rows])
    predicted = model.task.predict(model.outputs(both))
    sizes = np.diff(noise.predict(both, predicted, coverage))[:, 0]
    found = noise.terms(both, predicted)
    parts, n = (found[0] - found[1:].mean(0)) * noise.weights[:-1], x.shape[1]
    causes = [(t.clause, sum(parts[groups[name]].sum() for name in t.columns)) for t in terms]
    causes = causes or [(f"the {model.encoder.noun} looks like this one", parts[:n].sum())]
    causes.append(("the prediction is of this size", parts[n:].sum()))
    expected = noise.of_terms(found)
    ratio = float(expected[0] / np.median(expected[1:]))
    side = 0 if 1 / ALIKE <= ratio <= ALIKE else np.sign(ratio - 1)
    ranked = sorted(causes, key=lambda cause: -side * cause[1])[:CAUSES]
    named = [
        text for text, part in ranked if side * part > max(LEAST_CAUSE * side * ranked[0][1], 0)
    ]
    size = interval[1] - interval[0]
    unusual = [
        f"{shorten(one.column, 40)} is "
        + ("new to the model" if one.latest is None else "later than in any training row")
        for one in model.outlooks
        if size > 1.01 * sizes[0] and one.rows(model.encoder, x)[0]
    ]
    limit = next((float(end) for end in noise.ends if end in interval), None)
    return Width(size, float(np.median(sizes[1:])), ratio > 1, named, unusual, limit)
