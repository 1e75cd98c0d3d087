"""How good the probabilities are: ROC, precision-recall and calibration curves."""

import numpy as np
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from rbflow.inspection.display.charts import BLUE, GRAY, Axis, Chart, Series, class_color
from rbflow.inspection.display.wording import percent
from rbflow.inspection.reference import evenly
from rbflow.views.report.results import Results

MAX_CURVES = 5
_POINTS = 150
_ROWS_IN_A_BIN = 20


def ranking_charts(results: Results) -> list[Chart]:
    """Of two classes, the one of interest. Of more, the hardest, each against all the others."""
    p, y = results.probabilities, results.y[results.sample]
    sizes = np.bincount(y, minlength=p.shape[1])[: p.shape[1]]
    codes = np.flatnonzero((sizes > 0) & (sizes < len(y)))
    if results.binary:
        codes = codes[codes == results.positive]
    else:
        found = np.bincount(y, p.argmax(1) == y, p.shape[1])[codes] / sizes[codes]
        codes = np.sort(codes[np.argsort(found, kind="stable")[:MAX_CURVES]])
    if not len(codes):
        return [_calibration(results)]
    roc, precise = [Series("guessing", [0, 1], [0, 1], GRAY, "guide")], []
    for code in codes.tolist():
        own, name, color = y == code, results.named(code), class_color(code)
        alarms, recall, _ = roc_curve(own, p[:, code])
        area = np.trapezoid(recall, alarms)
        roc.append(Series(f"{name}, area {area:.2f}", *_thinned(alarms, recall), color))
        precision, recall, _ = precision_recall_curve(own, p[:, code])
        mean = average_precision_score(own, p[:, code])
        precise.append(Series(f"{name}, area {mean:.2f}", *_thinned(recall, precision), color))
        if results.binary:
            precise.append(Series("guessing", [0, 1], [own.mean()] * 2, GRAY, "guide"))
    recalled = _unit("found (recall)")
    return [
        Chart(
            "ROC curve",
            _unit("false alarms, among the others"),
            recalled,
            roc,
            "Finding more brings more false alarms. The top left corner is perfect.",
        ),
        Chart(
            "Precision and recall",
            recalled,
            _unit("right, among those flagged (precision)"),
            precise,
            "How pure the flagged cases stay as more are found. The top right corner is perfect.",
        ),
        _calibration(results),
    ]


def _calibration(results: Results) -> Chart:
    p, y = results.probabilities, results.y[results.sample]
    codes = np.full(len(y), results.positive) if results.binary else p.argmax(1)
    said, true = p[np.arange(len(y)), codes], y == codes
    bins = np.array_split(np.argsort(said), int(np.clip(len(y) // _ROWS_IN_A_BIN, 1, 10)))
    x, seen = (np.array([part[rows].mean() for rows in bins]) for part in (said, true))
    what = results.named(results.positive) if results.binary else "its likeliest class"
    series = [Series("perfect", [0, 1], [0, 1], GRAY, "guide"), Series("", x, seen)]
    return Chart(
        "Calibration",
        _unit(f"the chance that it gave {what}"),
        _unit("how often that was true"),
        [*series, Series("", x, seen, BLUE, "mark")],
        f"On the dashed line, a chance can be taken at its word. These are "
        f"{percent(np.abs(x - seen).mean()).removesuffix('%')} points from it on average.",
    )


def _unit(label: str) -> Axis:
    return Axis.around(label, [0, 1], shares=True)


def _thinned(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kept = np.unique(np.r_[0, evenly(np.arange(len(x)), _POINTS), len(x) - 1])
    return x[kept], y[kept]
