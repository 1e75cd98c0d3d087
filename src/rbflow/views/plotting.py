"""One call that plots any of a model's answers."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbflow.errors import RBFlowError
from rbflow.inspection.explanations import Explanation, Prototype
from rbflow.views import answers, canvas
from rbflow.views.charts import Bars, Chart
from rbflow.views.drawing import draw

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FRAMES = ("effect", "contributions", "counterfactual", "drift", "group_scores", "weak_segments")


def plot(answer: Any, ax: "Axes | None" = None) -> "Axes":
    """Plot one of a model's answers.

    Parameters
    ----------
    answer : object
        An `Explanation`, a list of `Prototype`, importances as an array or a Series, a fitted
        estimator (for its importances), or the frame from `effect`, `contributions`,
        `counterfactual`, `drift`, `group_scores` or `weak_segments`. Of group scores, the first
        metric is drawn, so filter the frame to see another.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. The default is a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. A notebook shows them, and `ax.figure.savefig` saves them.
    """
    chart = _chart(answer)
    if ax is None:
        from matplotlib import pyplot

        size = (8.5, 1.3 + 0.34 * max(len(chart.bars), 2)) if isinstance(chart, Bars) else (6, 3.8)
        with canvas.style():
            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    return draw(chart, ax)


def _chart(answer: Any) -> Chart | Bars:
    if isinstance(answer, list | tuple) and answer:
        if all(isinstance(one, Prototype) for one in answer):
            return answers.prototypes(answer)
        if isinstance(answer[0], Explanation) and len(answer) > 1:
            raise RBFlowError(f"These are {len(answer):,} explanations. Plot one, such as [0].")
        answer = answer[0] if isinstance(answer[0], Explanation) else answer
    if isinstance(answer, Explanation):
        return answers.explanation(answer)
    if isinstance(answer, Prototype):
        return answers.prototypes([answer])
    if isinstance(answer, pd.DataFrame) and answer.attrs.get("answer") in _FRAMES:
        return getattr(answers, answer.attrs["answer"])(answer)
    if isinstance(answer, pd.Series) and answer.attrs.get("answer") == "contributions":
        return answers.contributions(answer.to_frame().T)
    if isinstance(answer, pd.Series) and answer.dtype.kind == "f":
        return answers.importances(answer)
    bare = isinstance(answer, np.ndarray) and answer.ndim == 1 and answer.dtype.kind == "f"
    shares = (
        answer
        if bare and np.isclose(answer.sum(), 1)
        else getattr(answer, "feature_importances_", None)
    )
    if shares is not None:
        names = getattr(answer, "feature_names_in_", None)
        numbered = [f"column_{n + 1}" for n in range(len(shares))]
        return answers.importances(pd.Series(shares, numbered if names is None else names))
    raise RBFlowError(
        f"Cannot plot this {type(answer).__name__}. Give an explanation, prototypes, a model that "
        f"was fitted on a table, its importances, or the frame from {', '.join(_FRAMES)}."
    )
