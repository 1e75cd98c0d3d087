"""Prototypes and explanations, as a user gets them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.charts import MAX_BARS, Bar, Bars
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.tables import Aside, Table
from rbflow.inspection.display.wording import count, percent
from rbflow.inspection.examples import Example
from rbflow.inspection.traits import Trait

SHOWN = 5  # Explanations in a list.
NAMED_SHARE = 0.1  # Of a prototype's rows, below which a further class is not named.
HEADER = ["prototype", "own target", "examples", "how they turned out", "what sets them apart"]

T = TypeVar("T")


@dataclass(frozen=True)
class Prototype:
    """One center of the network, and the segment of the training examples that are nearest to it.

    Attributes
    ----------
    center : int
        Its position in `centers_`.
    label : label
        The class that it stands for. For numbers, the target of its `row` or, without one, the mean
        target of the training examples around it.
    support : int
        The number of training examples to which it is the nearest center.
    examples : list of int
        The positions of the nearest training examples of its class.
    values : dict or None
        For a table, its value in each column, held within the training range.
    row : int or None
        The position of the training row that it is, counted from 0. None if it is no single row, or
        the model was saved without examples; `values` are then learned or averaged.
    outcome : float or None
        How its `support` turned out: the share that has its label, which can be low, or their mean
        target. None if it has no support.
    outcomes : dict or None
        For classes, how many of its support have each label, the commonest first. None if the
        model was saved without examples.
    traits : list of Trait
        For a table, what sets its support apart from all training rows, the strongest first.
    pictures : list of bytes
        For images, a JPEG thumbnail of each of `examples`.
    shown : list
        The `examples` with their names, for display.
    subject : object
        What the model predicts, for display.
    """

    center: int
    label: Any
    support: int
    examples: list[int]
    values: dict[str, Any] | None
    row: int | None = None
    outcome: float | None = None
    outcomes: dict[Any, int] | None = None
    traits: list[Trait] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list, compare=False)
    shown: list[Example] = field(default_factory=list, compare=False)
    subject: Subject = field(kw_only=True, compare=False)

    @property
    def shares(self) -> dict[Any, float]:
        """Of each label among its rows, as far as the model remembers them.

        Of two classes, the one of interest comes first, so that prototypes are easy to compare.
        """
        classes = self.subject.classes
        if not classes or self.outcome is None:
            return {}
        shares = {label: n / self.support for label, n in (self.outcomes or {}).items()}
        shares = shares or {self.label: self.outcome}
        if self.subject.binary:
            rest = 1 - sum(shares.values())
            return {c: shares.get(c, rest) for c in classes[:: -1 if self.subject.positive else 1]}
        return shares

    @property
    def turned_out(self) -> str:
        """Such as "20% “survived”". Its rows need not have its label."""
        if not (shares := list(self.shares.items())[: 1 if self.subject.binary else 3]):
            mean = " on average" * (self.support > 1)
            return "" if self.outcome is None else self.subject.amount(self.outcome) + mean
        named = [shares[0], *(item for item in shares[1:] if item[1] >= NAMED_SHARE)]
        return ", ".join(f"{percent(s, 0)} {self.subject.named(label)}" for label, s in named)

    @property
    def summary(self) -> str:
        if not self.support:
            return f"a prototype with no {self.subject.noun}s of its own"
        return ": ".join(filter(None, [count(self.support, self.subject.noun), self.turned_out]))

    @property
    def description(self) -> str:
        return "; ".join(trait.text for trait in self.traits)

    @property
    def title(self) -> str:
        trait = f": {self.traits[0].text.rpartition(' (')[0]}" if self.traits else ""
        return f"{'#' if trait else 'prototype '}{self.center}{trait}"

    def __repr__(self) -> str:
        parts = self.subject.tag(self.label).text, self.summary, self.description
        return f"<Prototype {self.center}: {'; '.join(filter(None, parts))}>"

    def _repr_html_(self) -> str:
        return Prototypes([self])._repr_html_()


class _Sliced(list[T]):
    """A list whose slices keep its way of being shown."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found


class Prototypes(_Sliced[Prototype], Answer):
    @property
    def largest(self) -> list[Prototype]:
        return sorted(self, key=lambda one: -one.support)

    def frame(self) -> pd.DataFrame:
        rows = [(p.center, p.label, p.support, p.turned_out, p.description) for p in self.largest]
        return pd.DataFrame(rows, columns=HEADER)

    def text(self) -> list[str | Table]:
        rows = [
            (
                str(p.center),
                p.subject.tag(p.label).text,
                f"{p.support:,}",
                p.turned_out,
                p.description,
                Aside(p.pictures),
            )
            for p in self.largest
        ]
        return [Table(HEADER, rows)]

    def chart(self) -> Bars:
        bars = [Bar(one.title, one.support, one.summary) for one in self.largest[:MAX_BARS]]
        some = f"The {len(bars)} largest of " * (len(bars) < len(self))
        return Bars(some + count(len(self), "prototype"), "training examples nearest to it", bars)


@dataclass(frozen=True)
class FeatureGap:
    """One column's part of the squared distance from an input to a prototype.

    Attributes
    ----------
    column : str
        The column's name.
    value : object
        The input's value.
    prototype_value : object
        The prototype's value.
    gap : float
        The part. The parts add up to the squared distance, and can be negative where the metric
        mixes columns.
    """

    column: str
    value: Any
    prototype_value: Any
    gap: float


@dataclass(frozen=True)
class Reason:
    """One prototype's part in a prediction.

    Attributes
    ----------
    prototype : Prototype
        The prototype.
    share : float
        Its part of the lead.
    distance : float
        From the input to the prototype, in widths.
    features : list of FeatureGap
        For a table, the columns, nearest first.
    weight : float
        Its activation, above its baseline. The weights of an exemplar network sum to one.
    output : float
        The lead that it pulls toward: share = weight * (output - bias). For numbers this is its
        learned output weight in the target's units, which can differ from its own target.
    """

    prototype: Prototype
    share: float
    distance: float
    features: list[FeatureGap]
    weight: float = math.nan
    output: float = math.nan


@dataclass(frozen=True)
class Explanation:
    """Why one input got its prediction: the reasons' shares + remainder + bias = lead.

    Attributes
    ----------
    label : label
        The predicted number, or the class that is explained: by default the predicted one.
    runner_up : label or None
        The likeliest other class.
    confidence : float or None
        The probability of the class.
    novelty : float
        How unlike the training data the input is.
    is_novel : bool
        Whether that is above the model's threshold.
    lead : float
        ln(p(label) / p(runner_up)) for classes, and for numbers the prediction itself.
    reasons : list of Reason
        The prototypes with the largest shares, largest first. For numbers, of either sign.
    remainder : float
        The shares of all other prototypes together.
    bias : float
        The lead when every center is at its baseline activation.
    exact : bool
        False with stacked layers. The shares are then first-order estimates, and the remainder
        takes up their error.
    against : Reason or None
        The prototype within the remainder that speaks most against the class.
    feature_effects : dict
        How far the lead would fall if a column took its average value, largest first. These do
        not add up, as `contributions` do.
    heat_map : ndarray or None
        For an image, the regions that bring it nearer to its top prototype, from 0 to 1.
    picture : bytes or None
        For an image, a JPEG of what the network saw.
    describe : callable
        It puts the explanation into words, for display.
    """

    label: Any
    runner_up: Any
    confidence: float | None
    novelty: float
    is_novel: bool
    lead: float
    reasons: list[Reason]
    remainder: float
    bias: float
    exact: bool
    against: Reason | None = None
    feature_effects: dict[str, float] = field(default_factory=dict)
    heat_map: NDArray[np.floating] | None = None
    picture: bytes | None = None
    describe: Callable[["Explanation"], Any] = field(kw_only=True, compare=False)

    @cached_property
    def answer(self) -> Any:
        """Its `Breakdown`. That needs Shapley values, so it is made only when it is shown."""
        return self.describe(self)

    @property
    def words(self) -> dict[str, list[tuple[str, float]]]:
        """For each text that counts, its pieces, with about what each adds to the `lead`."""
        parts = self.answer.waterfall.columns if self.answer.waterfall else ()
        side = self.answer.side
        return {
            p.column: [(w, side * pull) for w, pull in p.remark.marks]
            for p in parts
            if p.remark.marks
        }

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the breakdown, and not the model that would make it."""
        return vars(self) | {"answer": self.answer, "describe": None}

    def __repr__(self) -> str:
        return f"<Explanation: {self.answer.sentence}>"

    def _repr_html_(self) -> str:
        return self.answer._repr_html_()


class Explanations(_Sliced[Explanation]):
    """A list of which only the first are shown."""

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:SHOWN]))}{', ...' * (len(self) > SHOWN)}]"

    def _repr_html_(self) -> str:
        rest = f"<p>These are the first {SHOWN} of {len(self):,}.</p>" * (len(self) > SHOWN)
        return "<hr>".join(why._repr_html_() for why in self[:SHOWN]) + rest
