"""What a model predicts, as an answer speaks of it."""

import math
import re
import unicodedata
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from rbflow.inspection.display.charts import class_color, level_color
from rbflow.inspection.display.wording import fixed, shorten
from rbflow.inspection.quantities import code_of_interest
from rbflow.model.fitted import Model

_SAYS_NOTHING = re.compile(r"[-+\d.]+|yes|no|true|false|[ynft]", re.IGNORECASE)


class Tag(NamedTuple):
    """A class's name, or a rounded number, and its color."""

    text: str
    color: str
    value: Any


@dataclass(frozen=True)
class Subject:
    """`noun` is what one input is called, and `positive` the code of the class of interest.

    A number has no `classes`. It has so many decimal `places`, its color changes at `edges`, and
    it is written with its currency or `unit`.
    """

    name: str | None
    noun: str
    classes: list[Any]
    positive: int = 0
    places: int = 0
    edges: tuple[float, ...] = ()
    unit: str = ""

    @classmethod
    def of(cls, model: Model, positive: Any = None) -> "Subject":
        """The class of interest is by default the costliest to miss, and then the rarest."""
        task: Any = model.task
        about = shorten(model.target, 40) if model.target else None, model.encoder.noun
        if not task.has_classes:
            unit = shorten(model.provenance.parameters.get("target_unit") or "", 12)
            return cls(*about, [], 0, _places(task.unit, task.edges), tuple(task.edges), unit)
        if positive is not None:
            return cls(*about, model.classes.tolist(), task.code(positive))
        return cls(*about, model.classes.tolist(), code_of_interest(model))

    @property
    def target(self) -> str:
        return self.name or ("the class" if self.classes else "the target")

    @property
    def binary(self) -> bool:
        return len(self.classes) == 2

    def named(self, label: Any) -> str:
        """A label such as 1 or "yes" means nothing without the target's name."""
        text = shorten(label, 40)
        return f"“{f'{self.name} = ' if self.name and _SAYS_NOTHING.fullmatch(text) else ''}{text}”"

    def amount(self, number: Any, sign: str = "") -> str:
        """Such as -$1,200, 36.7 mm or 12%."""
        text = fixed(number, self.places, sign)
        if self.unit and unicodedata.category(self.unit[-1]) == "Sc":
            digits = text.lstrip("+-")
            return text.removesuffix(digits) + self.unit + digits
        return f"{text}{' ' * (self.unit not in ('', '%'))}{self.unit}"

    def tag(self, label: Any) -> Tag:
        """Of a class, which may be given as text or be new to the model, or of a number."""
        if not self.classes:
            level = bisect_left(self.edges, label) / max(len(self.edges), 1)
            return Tag(self.amount(label), level_color(level), label)
        code = self._codes.get(str(label), len(self.classes))
        return Tag(str(label), class_color(code), str(label))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {str(label): code for code, label in enumerate(self.classes)}


def _places(spread: float, some: list[float]) -> int:
    """As many as some targets have, but from a tenth to a thousandth of their spread."""
    magnitude = math.floor(math.log10(spread))
    least, most = max(0, 1 - magnitude), max(0, 3 - magnitude)
    return next((n for n in range(least, most) if all(round(v, n) == v for v in some)), most)
