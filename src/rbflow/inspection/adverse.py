"""The contributions that surely raise a prediction, at a small part of the cost of all of them.

A contribution is a mean over walks from background rows. A few of those walks estimate it, once the
part of each gain that is due to its background row is taken out, as a control variate. A column
whose sign, size or first place is in doubt gets one walk from every background row and then, if its
sign still is, all the walks of `contributions`. No row's result depends on another row.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.columns.base import OrderedColumn
from rbflow.data.features import Matrix
from rbflow.inspection.contributions import background, column_orders, column_terms, within_reach
from rbflow.inspection.quantities import quantity
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model
from rbflow.model.profile import INTERVALS, amounts
from rbflow.nn.base import TERMS, Additive
from rbflow.nn.modes import standard_modes
from rbflow.nn.shapley import Value, all_gains, column_gains, in_blocks
from rbflow.nn.threads import threads_for

Array = NDArray[np.float64]

WALKS = 32  # For every row and column. As many background rows give the control variate.
SURE = 5.0, 2.5, 1.0  # Standard errors above zero: after the first walks, the second, and all.
SMALLEST = 0.01  # Of the predictions' standard deviation. Less is within the sampling error.
ROUGH = 0.05  # Of the same. A first estimate with a larger standard error is in doubt.
PRIOR = 4  # Walks' worth of belief that a gain moves one for one with the control variate.


class AdverseAmounts:
    """A function from features to (rows, used columns), with 0 where a column is no reason."""

    @torch.no_grad()
    @standard_modes()
    @threads_for()
    def __init__(self, model: Model, code: int) -> None:
        self.model, self.code, rows = model, code, background(model)
        self.form, self.exact = model.network.additive(quick=True), model.network.additive()
        self.terms, self.value = column_terms(model, self.form), self._value(self.form)
        self.others, self.orders = self.terms(rows), column_orders(model, len(rows))
        self.few = evenly(np.arange(len(rows)), WALKS)
        self.first = all_gains(self.value, self.others[self.few], self.orders[self.few, 0])
        typical = _each(
            all_gains(self.value, self.others, self.orders[:, 0]), self.others[self.few]
        )
        self.control = typical.mean(0) - typical.mean((0, 1))
        self.spread = float(self.value(self.others.sum(1)).std(correction=0))
        self.deciles = list(_deciles(model))

    @torch.no_grad()
    @standard_modes()
    @threads_for()
    def __call__(self, features: Matrix) -> Array:
        features, columns = within_reach(self.model, features), self.others.shape[1]
        found, step = np.zeros((len(features), columns)), max(1, TERMS // self.others[0].numel())
        for start in range(0, len(features), step):
            found[start : start + step] = self._block(features[start : start + step])
        return found

    def _block(self, features: Matrix) -> Array:
        own, smallest = self.terms(features), SMALLEST * self.spread
        means, errors = _estimate(_each(self.first, own), self.control[self.few], self.control)
        helped = self._better_than_usual(features, means + errors > smallest)
        means[helped] = errors[helped] = 0
        close = means + errors / 2 > (means - errors / 2).max(1, keepdims=True)
        rough = (close & (close.sum(1, keepdims=True) > 1)) | (errors > ROUGH * self.spread)
        rounds = (SURE[0], self.orders[:, :1], rough), (SURE[1], self.orders, False)
        for sure, orders, also in rounds:
            doubtful = ((means < sure * errors) | also) & (means + errors > smallest)
            for j in np.flatnonzero(doubtful.any(0)).tolist():
                rows, control = doubtful[:, j], self.control[:, j].repeat(orders.shape[1])
                gains = _each(
                    column_gains(self.value, self.others, orders, j), own[self.model.tensor(rows)]
                )
                means[rows, j], errors[rows, j] = _estimate(gains, control, control)
        return np.where(means > np.maximum(smallest, SURE[2] * errors), means, 0)

    def _better_than_usual(self, features: Matrix, asked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Where a row's prediction is monotone in a column, and lower than at its median.

        A contribution is measured from the mean, so a few very high incomes can make it count
        against an income that is well above the usual one.
        """
        model, found, value = self.model, np.zeros_like(asked), self._value(self.exact)
        terms, slack = column_terms(model, self.exact), 1e-9 * self.spread
        own, parts = terms(features), list(model.encoder.groups.values())
        for j, column, deciles in self.deciles:
            cells = features[:, parts[j]]
            if not (rows := asked[:, j] & ~column.missing(cells)).any():
                continue
            usual = np.tile(model.summary.mean_features, (len(deciles), 1))
            usual[:, parts[j]] = deciles
            some = own[model.tensor(rows)]
            moved = torch.cat([terms(usual)[:, j].expand(len(some), -1, -1), some[:, j, None]], 1)
            some[:, j] = 0
            levels = in_blocks(value, moved + some.sum(1, keepdim=True)).cpu().numpy()
            places = np.column_stack([np.tile(deciles[:, 0], (len(some), 1)), cells[rows, 0]])
            steps = np.diff(np.take_along_axis(levels, places.argsort(1), 1))
            monotone = (steps >= -slack).all(1) | (steps <= slack).all(1)
            found[rows, j] = monotone & (levels[:, -1] < levels[:, len(deciles) // 2] - slack)
        return found

    def _value(self, form: Additive) -> Value:
        return lambda sums: quantity(self.model, form.head(sums).double(), self.code)


def _each(gains: Callable[[Tensor], Tensor], rows: Tensor) -> Array:
    """One row at a time, since float32's rounding depends on the shape of a product."""
    return torch.stack([gains(one) for one in rows]).cpu().numpy()


def _estimate(gains: Array, control: Array, everywhere: Array) -> tuple[Array, Array]:
    """The means of `gains` (rows, walks, ...) over all walks, and their standard errors.

    The `control` variate is that of these walks. Its mean is zero over those `everywhere`.
    """
    excess, prior = control.mean(0), PRIOR * everywhere.var(0) + 1e-300
    squares = len(control) * control.var(0) + prior
    slopes = ((gains * (control - excess)).sum(1) + prior) / squares
    rest = gains - slopes[:, None] * control
    return rest.mean(1), rest.std(1) * np.sqrt(1 / len(control) + excess**2 / squares)


def _deciles(model: Model) -> Iterator[tuple[int, OrderedColumn, Matrix]]:
    """Each used column that is one number, after its place, and the features of its deciles."""
    if model.profile is None:
        return
    names, step = list(model.encoder.groups), INTERVALS // 10
    for (column, feature), edges in zip(amounts(model.encoder), model.profile.edges, strict=True):
        if not isinstance(column, OrderedColumn) or len(column.parts) > 1 or feature:
            continue
        if np.isfinite(positions := edges[1 + step : -1 : step]).all():
            yield names.index(column.name), column, column.at(positions)
