"""What a model predicts, as a page speaks of it."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rbflow.tasks import Regression
from rbflow.views.wording import shorten

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

_SAYS_NOTHING = re.compile(r"[-+\d.]+|yes|no|true|false|[ynft]", re.IGNORECASE)


@dataclass(frozen=True)
class Subject:
    """`positive` is the code of the class of interest. A number has so many decimal `places`."""

    name: str | None
    classes: list[Any]
    positive: int = 0
    places: int = 0

    @classmethod
    def of(cls, model: "Model", positive: Any = None) -> "Subject":
        """The class of interest is by default the costliest to miss, and then the rarest."""
        name = shorten(model.target, 40) if model.target else None
        if isinstance(task := model.task, Regression):
            return cls(name, [], places=_places(task))
        if positive is not None:
            return cls(name, model.classes.tolist(), task.code(positive))
        summary, examples, n = model.summary, model.stored_examples, task.n_outputs
        sizes: Any = np.bincount(summary.center_labels, summary.support, n)
        sizes = np.bincount(examples.labels, minlength=n) if examples else sizes
        weights = model.costs.class_weights if model.costs else np.ones(n)
        code = np.lexsort((-np.arange(n), sizes, -weights))[0]
        return cls(name, model.classes.tolist(), int(code))

    @property
    def target(self) -> str:
        return self.name or ("the class" if self.classes else "the target")

    def named(self, label: Any) -> str:
        """A label such as 1 or "yes" means nothing without the target's name."""
        text = shorten(label, 40)
        return (
            f"“{self.name} = {text}”"
            if self.name and _SAYS_NOTHING.fullmatch(text)
            else f"“{text}”"
        )

    def amount(self, number: Any, sign: str = "") -> str:
        return f"{round(float(number), self.places) + 0.0:{sign},.{self.places}f}"


def _places(task: Regression) -> int:
    """As many as the targets have, but from a tenth to a thousandth of their spread."""
    magnitude = math.floor(math.log10(task.unit))
    least, most = max(0, 1 - magnitude), max(0, 3 - magnitude)
    exact = (n for n in range(least, most) if all(round(v, n) == v for v in task.edges))
    return next(exact, most)
