"""For a model with a log link: actual against expected, and each column's effect as a factor."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rbflow.data.uncertainty import margin
from rbflow.inspection.bins import binned
from rbflow.inspection.curves import effect_chart, on_one_scale
from rbflow.inspection.display.charts import GRAY, ORANGE, Axis, Bars, Chart, Series
from rbflow.inspection.effects import effect, has_effect
from rbflow.inspection.importance import ranked_columns
from rbflow.tasks.losses import fit_loss
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

MAX_COLUMNS = 20
RANGES = 5
_CURVES_WORK = 2_000_000  # Curves times centers times features: a large model gets fewer.


class Line(NamedTuple):
    """Totals over some test rows. `half` is half the width of their ratio's 95% interval."""

    name: str
    rows: int
    exposure: float
    actual: float
    expected: float
    half: float

    @property
    def ratio(self) -> float:
        return self.actual / self.expected if self.expected else np.nan

    @property
    def interval(self) -> str:
        low, high = self.ratio - self.half, self.ratio + self.half
        return f"{max(low, min(self.ratio, 0)):.2f} to {high:.2f}" * bool(np.isfinite(high))

    @property
    def stands_out(self) -> bool:
        return bool(self.rows >= 10 and abs(self.ratio - 1) > self.half)


class Review(NamedTuple):
    """`exposure` names that column. `more` counts the columns that were left out for space."""

    exposure: str | None
    total: Line
    deciles: list[Line]
    lift: Chart
    columns: dict[str, list[Line]]
    factors: list[Chart | Bars]
    more: int


def review(results: Results) -> Review | None:
    model: Any = results.model
    if not model.task.loss.log_link:
        return None
    exposure = getattr(model.encoder, "exposure", None)
    ranked = [name for name in ranked_columns(model) if name != exposure]
    work = max(len(model.summary.support), 300) * model.encoder.n_features
    names = ranked[: np.clip(_CURVES_WORK // work, 3, MAX_COLUMNS)]
    used = {column.name: column for column in getattr(model.encoder, "used", ())}
    plain = [name for name in names if not (used[name].opaque or used[name].identifying)]
    columns = {}
    for name in dict.fromkeys([*results.groups, *plain]):
        bins = binned(model, results.table[name], RANGES)
        columns[name] = _lines(results, bins.codes, bins.names)
    tenths = _deciles(results)
    deciles = _lines(results, tenths, [str(n + 1) for n in range(tenths.max() + 1)])
    total = _line(results, "All rows", np.ones(len(results.y), bool))
    factors = factor_charts(results, [name for name in names if has_effect(used[name])])
    lift = _lift(results, deciles or [total], exposure)
    return Review(exposure, total, deciles, lift, columns, factors, len(ranked) - len(names))


def _deciles(results: Results) -> np.ndarray:
    """Of the predicted rate, with equal exposure. Rows of one rate stay together."""
    sizes = results.exposures
    rates = np.unique(results.predictions["rbf"] / sizes.clip(1e-12), return_inverse=True)[1]
    own = np.bincount(rates, sizes)
    middles = (own.cumsum() - own / 2) / (own.sum() or 1)
    return (10 * middles).astype(int).clip(max=9)[rates]


def _lines(results: Results, codes: np.ndarray, names: Any) -> list[Line]:
    least = 1 if results.shows_examples else LEAST_ANONYMOUS_ROWS
    masks = ((str(name), codes == code) for code, name in enumerate(names))
    return [_line(results, name, rows) for name, rows in masks if rows.sum() >= least]


def _line(results: Results, name: str, rows: np.ndarray) -> Line:
    y, predicted = results.y[rows], results.predictions["rbf"][rows]
    actual, expected, half = float(y.sum()), float(predicted.sum()), np.nan
    if expected > 0 and np.ptp(y):  # With no claim at all, the rows show nothing of the spread.
        units = None if results.units is None else results.units[rows]
        half = margin(y - actual / expected * predicted, units) * len(y) / expected
    return Line(name, len(y), float(results.exposures[rows].sum()), actual, expected, half)


def _lift(results: Results, deciles: list[Line], exposure: str | None) -> Chart:
    x = np.arange(1, len(deciles) + 1)
    actual, expected = np.array(
        [np.divide([one.actual, one.expected], one.exposure or 1) for one in deciles]
    ).T
    series = [Series("expected", x, expected), Series("actual", x, actual, ORANGE, "mark")]
    label = f"{results.target} for a unit of {exposure}" if exposure else f"mean {results.target}"
    across = Axis.around("decile of the prediction", x, whole=True)
    return Chart("By decile", across, Axis.around(label, 0, actual, expected), series)


def factor_charts(results: Results, names: list[str]) -> list[Chart | Bars]:
    """Effects on the logarithm of the prediction add up, so their exponentials multiply."""
    task: Any = results.model.task
    logarithm = fit_loss(task.name, task.loss.spread * np.array([-1.0, 1.0]))
    model = replace(results.model, task=replace(task, loss=logarithm))
    charts = []
    for piece in (piece for name in names for piece in effect(model, name).pieces):
        table = piece.without_tails().table
        common = table["share"] * model.summary.support.sum() >= LEAST_ANONYMOUS_ROWS
        table = table[common] if common.sum() > 1 and not piece.directions else table
        charts.append(_as_factors(effect_chart({"factor": replace(piece, table=table)}, "")))
    return on_one_scale(charts)


def _as_factors(chart: Chart | Bars) -> Chart | Bars:
    if isinstance(chart, Bars):
        bars = [
            bar._replace(text=f"\N{MULTIPLICATION SIGN}{np.exp(bar.value):.2f}")
            for bar in chart.bars
        ]
        return replace(chart, label="factor", bars=bars)
    series = [one._replace(y=np.exp(one.y)) for one in chart.series]
    return replace(chart, series=[Series("", series[0].x[[0, -1]], [1, 1], GRAY, "guide"), *series])
