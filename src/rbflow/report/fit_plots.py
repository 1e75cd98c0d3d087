"""The pictures of a regression: predicted against actual, the residuals, and the RMSE."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbflow.report import canvas
from rbflow.report.results import Results
from rbflow.report.wording import model_name

_MAX_POINTS = 3000


@canvas.style()
def predicted_figure(results: Results) -> bytes:
    figure = Figure((9, 4.2))
    y, predicted = results.y, results.predictions["rbf"]
    left, right = (canvas.panel(figure, x, 0.55, 3.5, 3.25) for x in (0.9, 5.35))
    for axes, values in (left, y), (right, y - predicted):
        _cloud(axes, predicted, values, results.shows_examples)
        axes.set_xlabel("predicted")
        for axis in axes.xaxis, axes.yaxis:
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_number_tick)
    left.axline((float(predicted[0]),) * 2, slope=1, color=canvas.CONTRAST, lw=1)
    right.axhline(0, color=canvas.CONTRAST, lw=1)
    left.set_title("Actual against predicted")
    right.set_title("Residuals: actual minus predicted")
    return canvas.png(figure)


@canvas.style()
def rmse_figure(metrics: dict[str, dict[str, Any]]) -> bytes:
    height = 0.42 * len(metrics) + 0.2
    figure = Figure((7, height + 0.8))
    axes = canvas.panel(figure, 1.45, 0.38, 5.2, height)
    colors = [canvas.ACCENT if model == "rbf" else canvas.LINE for model in metrics]
    names = [model_name(model, "regression") for model in metrics]
    axes.barh(names, [scores["rmse"] for scores in metrics.values()], 0.6, color=colors)
    axes.set_title("Test RMSE")
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(_number_tick)
    return canvas.png(figure)


def _cloud(axes: Axes, x: np.ndarray, y: np.ndarray, single_rows: bool) -> None:
    if single_rows:
        rows = np.random.default_rng(0).permutation(len(x))[:_MAX_POINTS]
        axes.scatter(
            x[rows], y[rows], np.clip(5000 / len(rows), 4, 20), canvas.ACCENT, alpha=0.5, lw=0
        )
    else:
        axes.hexbin(x, y, gridsize=14, mincnt=1, cmap="Blues", vmin=-0.01 * len(x))


def _number_tick(value: float, _position: float) -> str:
    return f"{value + 0.0:,.10g}"
