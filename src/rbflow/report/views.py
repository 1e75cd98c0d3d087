"""Examples and explanations, arranged for a person to read on a page or a terminal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from PIL import Image

from rbflow.data.images.decoding import thumbnail
from rbflow.errors import RBFlowError
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.explanations import Explainer
from rbflow.nn.kernels import KERNELS
from rbflow.report.wording import amount, class_color, level_color, signed
from rbflow.tasks import Regression

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Explanation, Reason
    from rbflow.model.fitted import Model

MAX_COLUMNS = 8
COVERAGE = 0.9
_INPUT_PIXELS = 256


class Tag(NamedTuple):
    """A class's name, or a rounded number, and its color."""

    text: str
    color: str
    value: Any = None


@dataclass(frozen=True)
class Example:
    """A row, with `values`, or an image, with a `picture`. An input has no `tag`."""

    name: str
    tag: Tag | None = None
    picture: bytes | None = None
    values: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        """An image's folder and file: the rest of its path is of no use to a page's reader."""
        return "/".join(PurePath(self.name).parts[-2:])


@dataclass(frozen=True)
class Listing:
    """Training examples that answer one question, which may be about the input `query`."""

    title: str
    examples: list[Example]
    query: Example | None = None


class Match(NamedTuple):
    """A prototype's value in one column. `far` marks those that make most of its distance."""

    value: Any
    far: bool


class ColumnRow(NamedTuple):
    column: str
    value: Any
    effect: float
    matches: list[Match]


class Part(NamedTuple):
    """A prototype's share, which comes from being `near` it or else from being far."""

    reason: "Reason"
    near: bool
    tag: Tag
    examples: list[Example]


@dataclass(frozen=True)
class Case:
    """One explained input. `heat` is its image with the heat map on it."""

    input: Example
    why: "Explanation"
    winner: Tag
    runner_up: Tag | None
    parts: list[Part]
    columns: list[ColumnRow]
    heat: bytes | None
    novelty_limit: float
    spread: float | None = None  # Of a target that is a number.
    interval: tuple[float, float] | None = None  # At COVERAGE.

    def amount(self, number: float) -> str:
        return signed(number) if self.spread is None else amount(number, self.spread)

    def signed(self, number: float) -> str:
        return signed(number) if self.spread is None else amount(number, self.spread, "+")

    @property
    def remainder(self) -> float:
        """The share of all the prototypes that are not among `parts`."""
        return self.why.lead - self.why.bias - sum(part.reason.share for part in self.parts)


class Viewer:
    def __init__(self, model: "Model") -> None:
        self.model, self.index, self.explainer = model, ExampleIndex(model), Explainer(model)
        self.spread = model.task.unit if isinstance(model.task, Regression) else None
        classes = [] if self.spread else model.classes.tolist()
        self._codes = {str(label): code for code, label in enumerate(classes)}

    def tag(self, label: Any) -> Tag:
        if isinstance(task := self.model.task, Regression):
            level = float(task.strata(np.array(label))) / max(len(task.edges), 1)
            return Tag(amount(label, task.unit), level_color(level), label)
        code = self._codes.get(str(label), len(self._codes))
        return Tag(str(label), class_color(code), str(label))

    @cached_property
    def key_columns(self) -> list[str]:
        """The few columns of a table in which the strata's centers differ most."""
        summary, centers = self.model.summary, self.model.centers
        weights = summary.support + 1.0
        spread = np.zeros(centers.shape[1])
        mean = np.average(centers, 0, weights)
        for code in np.unique(summary.center_labels):
            own = summary.center_labels == code
            spread += weights[own].sum() * (np.average(centers[own], 0, weights[own]) - mean) ** 2
        groups = self.model.encoder.groups
        return sorted(groups, key=lambda name: -spread[groups[name]].sum())[:MAX_COLUMNS]

    def examples(self, indices: Any, **facts: Sequence[Any]) -> list[Example]:
        """The training examples at `indices`, each with its own item of every fact."""
        if not len(indices):
            return []
        columns = list(self.model.encoder.groups)
        rows = self.index.rows(indices).itertuples(index=False, name=None)
        facts = {key: np.asarray(items).tolist() for key, items in facts.items()}
        return [
            Example(
                self.model.encoder.title(name),
                self.tag(label),
                self.index.picture(index),
                dict(zip(columns, values, strict=True)),
                {key: items[place] for key, items in facts.items()},
            )
            for place, (index, name, label, *values) in enumerate(rows)
        ]

    def inputs(self, inputs: Any, names: Sequence[str]) -> list[Example]:
        encoder = self.model.encoder
        if views := encoder.views(inputs):
            return [Example(n, picture=thumbnail(v)) for n, v in zip(names, views, strict=True)]
        rows = encoder.as_read(inputs, encoder.transform(inputs)).to_dict("records")
        return [Example(name, values=row) for name, row in zip(names, rows, strict=True)]

    def suspects(self, k: int, only_contradicted: bool = False) -> Listing:
        found = self.index.suspects(k)
        if only_contradicted:
            found = found[found["label"] != found["suggested"]]
        examples = self.examples(found["index"], suggested=found["suggested"], doubt=found["score"])
        return Listing("Labels doubted by a model that was fitted without them", examples)

    def explain(self, inputs: Any, names: Sequence[str], top: int = 3) -> list[Case]:
        views: list[Any] = self.model.encoder.views(inputs) or [None] * len(names)
        cases = list(map(self.case, self.explainer.explain(inputs, top), names, views))
        return (
            self.with_intervals(cases, self.model.encoder.transform(inputs))
            if self.spread
            else cases
        )

    def with_intervals(self, cases: list[Case], features: np.ndarray) -> list[Case]:
        """The cases are left as they are if the model has too few held-out rows."""
        with suppress(RBFlowError):
            ends = self.model.intervals(features, COVERAGE).tolist() if self.spread else []
            cases = [
                replace(c, interval=tuple(e)) for c, e in zip(cases, ends, strict=False)
            ] or cases
        return cases

    def case(self, why: "Explanation", name: str, view: Image.Image | None = None) -> Case:
        picture = heat = None
        if view and why.heat_map is not None:
            picture, heat = _jpeg(view), _jpeg(_with_heat(view, why.heat_map))
        # Once the class's own prototypes run out, the next ones add next to nothing.
        first, *others = why.reasons
        reasons = [
            first,
            *(
                r
                for r in others
                if self.spread or r.prototype.label == why.label or r.share > first.share / 10
            ),
        ]
        if why.against and why.against.share < -first.share / 10:
            reasons.append(why.against)
        parts = list(map(self._part, reasons))
        winner, runner_up = self.tag(why.label), None if self.spread else self.tag(why.runner_up)
        columns = _column_rows(why.feature_effects, reasons)
        given, limit = Example(name, picture=picture), self.model.detector.threshold
        return Case(given, why, winner, runner_up, parts, columns, heat, limit, self.spread)

    def _part(self, reason: "Reason") -> Part:
        model, prototype = self.model, reason.prototype
        kernel = KERNELS[model.network.shape["kernel"]]
        activation = reason.weight + model.summary.resting_activation[prototype.center]
        near = bool(activation > model.summary.mean_activation[prototype.center]) == kernel.falls
        near |= model.network.kind == "exemplar"  # Its centers act only by being the nearest.
        return Part(reason, near, self.tag(prototype.label), self.examples(prototype.examples))


def _column_rows(effects: dict[str, float], reasons: list["Reason"]) -> list[ColumnRow]:
    """The columns with most effect either way, and the one farthest from the top prototype."""
    if not effects:
        return []
    farthest = reasons[0].features[-1].column
    ranked = sorted(effects, key=lambda column: (column != farthest, -abs(effects[column])))
    gaps = [{gap.column: gap for gap in reason.features} for reason in reasons]
    # Far is a fifth of the squared distance, unless that itself is under half a width.
    limits = [max(reason.distance**2 / 5, 0.25) for reason in reasons]
    return [
        ColumnRow(
            column,
            gaps[0][column].value,
            effects[column],
            [
                Match(own[column].prototype_value, own[column].gap > limit)
                for own, limit in zip(gaps, limits, strict=True)
            ],
        )
        for column in sorted(ranked[:MAX_COLUMNS], key=lambda column: -effects[column])
    ]


def _with_heat(view: Image.Image, heat: np.ndarray) -> Image.Image:
    """The image in gray, glowing from red to yellow where it pulls toward the prototype."""
    gray, heat = np.asarray(view.convert("L"))[..., None] / 255, heat[..., None]
    glow = np.concatenate([np.ones_like(heat), 0.1 + 0.8 * heat**2, 0.15 * heat], axis=2)
    mixed = 0.8 * gray * (1 - heat) + heat * glow * (0.45 + 0.55 * gray)
    return Image.fromarray((255 * mixed).round().astype(np.uint8))


def _jpeg(image: Image.Image) -> bytes:
    return thumbnail(image.resize((_INPUT_PIXELS,) * 2, Image.Resampling.BICUBIC), _INPUT_PIXELS)
