"""The errors of numbers: actual against predicted, and the residuals."""

import numpy as np

from rbflow.inspection.display.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series
from rbflow.views.report.results import Results

_MAX_POINTS = 2000
_LEVELS = 0.1, 0.5, 0.9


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
            low, median, high = np.transpose([np.quantile(values[t], _LEVELS) for t in tenths])
            series = [Series("median", middles, median, BLUE, "mark")]
            series.append(Series("", middles, low, GRAY))
            series.append(Series("eight in ten lie between", middles, high, GRAY))
        ends = np.array([min(series[0].x), max(series[0].x)])
        series.append(
            Series("equal" if results.level else "perfect", ends, slope * ends, ORANGE, "guide")
        )
        across = Axis.around(f"predicted {results.target}", ends)
        charts.append(Chart(title, across, Axis.around(label, *(one.y for one in series)), series))
    return charts
