"""One call that plots any of a model's answers."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from rbflow.errors import RBFlowError
from rbflow.inspection.contributions import Contributions
from rbflow.inspection.counterfactuals.changes import Counterfactuals
from rbflow.inspection.curves import Effect
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.drift.findings import Drift
from rbflow.inspection.explanations import Explanation, Prototype, Prototypes
from rbflow.inspection.groups.scores import GroupScores
from rbflow.inspection.groups.segments import WeakSegments
from rbflow.inspection.importance import Importances
from rbflow.inspection.reasons import Reasons
from rbflow.views.drawing import draw, inches, style

_KINDS = Effect, Contributions, Reasons, Counterfactuals, Drift, GroupScores, WeakSegments
_FRAMES = {kind.question: kind for kind in _KINDS}


def plot(answer: Any, ax: Axes | None = None) -> Axes:
    """Plot one of a model's answers.

    Parameters
    ----------
    answer : object
        An `Explanation`, a list of `Prototype`, importances as an array or a Series, a fitted
        estimator (for its importances), or the frame from `effect`, `contributions`,
        `counterfactual`, `drift`, `group_scores` or `weak_segments`. Of group scores, the first
        metric is drawn, so filter the frame to see another.
    ax : matplotlib.axes.Axes, default=None
        Where to draw. The default is a new figure, which also has room for a date's cycles.

    Returns
    -------
    matplotlib.axes.Axes
        The axes. A notebook shows them, and `ax.figure.savefig` saves them.
    """
    if ax is not None:
        return draw(_typed(answer).chart(), ax)
    from matplotlib import pyplot

    charts = _typed(answer).charts()
    (width, height), rows = inches(charts[0]), len(charts)
    with style():
        size = width, height * rows**0.7
        figure = pyplot.subplots(rows, figsize=size, layout="constrained")[0]
    return [draw(*pair) for pair in zip(charts, figure.axes, strict=True)][-1]


def _typed(answer: Any) -> Answer:
    """The answer that an estimator's result was made from."""
    some = answer if isinstance(answer, list | tuple) else [answer]
    if some and all(isinstance(one, Prototype) for one in some):
        return Prototypes(some)
    if some and isinstance(some[0], Explanation):
        if len(some) > 1:
            raise RBFlowError(f"These are {len(some):,} explanations. Plot one, such as [0].")
        return some[0].answer
    if isinstance(answer, Answer):
        return answer
    if isinstance(answer, pd.Series) and answer.attrs.get("answer") == Contributions.question:
        answer = answer.to_frame().T
    if isinstance(answer, pd.DataFrame) and answer.attrs.get("answer") in _FRAMES:
        return _FRAMES[answer.attrs["answer"]].from_frame(answer)
    if isinstance(answer, pd.Series) and answer.dtype.kind == "f":
        return Importances(answer)
    bare = isinstance(answer, np.ndarray) and answer.ndim == 1 and answer.dtype.kind == "f"
    bare = bare and np.isclose(answer.sum(), 1)
    shares = answer if bare else getattr(answer, "feature_importances_", None)
    if shares is not None:
        names = getattr(answer, "feature_names_in_", None)
        numbered = [f"column_{n + 1}" for n in range(len(shares))]
        return Importances(pd.Series(shares, numbered if names is None else names))
    raise RBFlowError(
        f"Cannot plot this {type(answer).__name__}. Give an explanation, prototypes, a model that "
        f"was fitted on a table, its importances, or the frame from {', '.join(_FRAMES)}."
    )
