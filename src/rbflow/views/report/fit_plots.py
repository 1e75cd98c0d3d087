"""The pictures of a regression: predicted against actual, the residuals, and the RMSE."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from rbflow.views import canvas
from rbflow.views.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series
from rbflow.views.report.results import Results
from rbflow.views.wording import model_name

_MAX_POINTS = 2000


def error_charts(results: Results) -> list[Chart]:
    """Without examples, the quantiles in each tenth of the predictions stand in for the rows."""
    y, predicted = results.y, results.predictions["rbf"]
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_POINTS]
    tenths = np.array_split(np.argsort(predicted), int(np.clip(len(y) // 20, 1, 10)))
    middles, charts = [predicted[some].mean() for some in tenths], []
    for title, label, values, slope in (
        ("Actual against predicted", f"actual {results.target}", y, 1),
        ("Residuals", "actual minus predicted", y - predicted, 0),
    ):
        series = [Series("", predicted[rows], values[rows], BLUE, "dots")]
        if not results.shows_examples:
            low, median, high = np.array(
                [np.quantile(values[t], [0.1, 0.5, 0.9]) for t in tenths]
            ).T
            series = [
                Series("median", middles, median, BLUE, "mark"),
                Series("", middles, low, GRAY),
            ]
            series.append(Series("eight in ten lie between", middles, high, GRAY))
        ends = np.array([min(series[0].x), max(series[0].x)])
        series.append(Series("perfect", ends, slope * ends, ORANGE, "guide"))
        across = Axis.around(f"predicted {results.target}", ends)
        charts.append(Chart(title, across, Axis.around(label, *(one.y for one in series)), series))
    return charts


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


def _number_tick(value: float, _position: float) -> str:
    return f"{value + 0.0:,.10g}"
