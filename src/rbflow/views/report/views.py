"""Examples and explanations, arranged for a person to read on a page or a terminal."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import expit

from rbflow.data.images.decoding import thumbnail
from rbflow.data.tables.frames import as_frame
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.contributions import contributions
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.explanations import Explainer
from rbflow.nn.kernels import KERNELS
from rbflow.tasks import Regression
from rbflow.training.cross_fitting import cross_fit
from rbflow.views.report.cases import (
    COVERAGE,
    Case,
    ColumnRow,
    Example,
    Match,
    Part,
    Segment,
    Split,
    Tag,
)
from rbflow.views.report.segments import outcome_shares, outcome_text
from rbflow.views.report.subject import Subject
from rbflow.views.wording import class_color, level_color

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Explanation, Prototype, Reason
    from rbflow.model.fitted import Model

MAX_COLUMNS = 8
MAX_TRAITS = 3
_INPUT_PIXELS = 256


@dataclass(frozen=True)
class Listing:
    """Training examples that answer one question, which may be about the input `query`."""

    title: str
    examples: list[Example]
    query: Example | None = None


class Viewer:
    """`positive` is the class of interest."""

    def __init__(self, model: "Model", positive: Any = None) -> None:
        self.model, self.explainer = model, Explainer(model)
        self.index = ExampleIndex(model, cross_fit)
        self.spread = model.task.unit if isinstance(model.task, Regression) else None
        self.subject = Subject.of(model, positive)
        self._codes = {str(label): code for code, label in enumerate(self.subject.classes)}

    def tag(self, label: Any) -> Tag:
        if isinstance(task := self.model.task, Regression):
            level = float(task.strata(np.array(label))) / max(len(task.edges), 1)
            return Tag(self.subject.amount(label), level_color(level), label)
        code = self._codes.get(str(label), len(self._codes))
        return Tag(str(label), class_color(code), str(label))

    @cached_property
    def key_columns(self) -> list[str]:
        """A table's few most important columns, or those in which the centers differ most."""
        summary, centers, groups = self.model.summary, self.model.centers, self.model.encoder.groups
        if self.model.importances is not None:
            ranked = np.argsort(-self.model.importances, kind="stable")[:MAX_COLUMNS]
            return [list(groups)[j] for j in ranked]
        weights = summary.support + 1.0
        spread = np.zeros(centers.shape[1])
        mean = np.average(centers, 0, weights)
        for code in np.unique(summary.center_labels):
            own = summary.center_labels == code
            spread += weights[own].sum() * (np.average(centers[own], 0, weights[own]) - mean) ** 2
        return sorted(groups, key=lambda name: -spread[groups[name]].sum())[:MAX_COLUMNS]

    def examples(self, indices: Any, **facts: Sequence[Any]) -> list[Example]:
        """The training examples at `indices`, each with its own item of every fact."""
        if not len(indices):
            return []
        columns = list(self.model.encoder.groups)
        rows = self.index.rows(indices).to_numpy(object).tolist()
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

    def segment(self, prototype: "Prototype", examples: bool = True) -> Segment:
        subject = self.subject
        written = subject.named if subject.classes else subject.amount
        classes = subject.classes[::-1] if subject.positive else subject.classes
        shares = outcome_shares(prototype, classes) if classes else {}
        return Segment(
            prototype,
            outcome_text(prototype, self.model.encoder.noun, classes, written),
            [(self.tag(label), share) for label, share in shares.items() if share],
            [trait.text for trait in prototype.traits[:MAX_TRAITS]],
            self._named_examples(prototype.examples if examples else []),
        )

    def _named_examples(self, indices: list[int]) -> list[Example]:
        """Without their values, which are slow to decode in a wide table."""
        if not indices:
            return []
        model, rows = self.model, self.model.examples.kept(indices)
        names = indices if model.examples.names is None else model.examples.names[rows].tolist()
        labels = model.task.decode(model.examples.labels[rows]).tolist()
        return [
            Example(model.encoder.title(name), self.tag(label), self.index.picture(index))
            for index, name, label in zip(indices, names, labels, strict=True)
        ]

    def explain(
        self,
        inputs: Any,
        names: Sequence[str],
        top: int = 3,
        *,
        by_column: bool = True,
        **rules: Any,
    ) -> list[Case]:
        """`rules` choose the class to explain, as in `Explainer.explain`."""
        model, subject = self.model, self.subject
        found = self.explainer.explain(inputs, top, **rules)
        if rules.get("positive") is not None:
            subject = Subject.of(model, rules["positive"])
        rule = next((key for key in ("label", "threshold") if rules.get(key) is not None), "costs")
        # Of two classes, every card speaks of the same one.
        fixed = subject.classes[subject.positive] if len(subject.classes) == 2 else None
        labels = [why.label if len(subject.classes) > 2 else fixed for why in found]
        with collected():  # What is odd about the inputs has been said.
            parts = self._contributions(inputs, labels) if by_column else []
            intervals = self._intervals(inputs)
        views, cases = model.encoder.views(inputs), []
        for i, (why, label, name) in enumerate(zip(found, labels, names, strict=True)):
            picture = heat = toward = away = None
            if views and why.heat_map is not None:
                picture, heat = _jpeg(views[i]), _jpeg(_with_heat(views[i], why.heat_map))
            if subject.classes:
                other = why.runner_up if label == why.label else why.label
                toward, away = self.tag(label), self.tag(other)
            reasons = self._reasons(why)
            cases.append(
                Case(
                    input=Example(name, picture=picture),
                    why=why,
                    subject=subject,
                    winner=self.tag(why.label),
                    toward=toward,
                    away=away,
                    parts=list(map(self._part, reasons)),
                    split=_split(parts[i], reasons, bool(subject.classes)) if parts else None,
                    heat=heat,
                    novelty_limit=model.detector.threshold,
                    rule=rule,
                    interval=(intervals[i][0], intervals[i][1]) if intervals else None,
                )
            )
        return cases

    def _contributions(self, inputs: Any, labels: list[Any]) -> list[pd.Series]:
        """Each row's, toward its own one of the `labels`. Images have none."""
        if not self.model.encoder.groups:
            return []
        table = as_frame(inputs)
        found: dict[int, pd.Series] = {}
        for label in set(labels):
            rows = [i for i, own in enumerate(labels) if own == label]
            parts = contributions(self.model, table.iloc[rows], label)
            found |= {i: row for i, (_, row) in zip(rows, parts.iterrows(), strict=True)}
        return [found[i] for i in range(len(labels))]

    def _intervals(self, inputs: Any) -> list[list[float]]:
        """There are none for classes, or if the model has too few held-out rows."""
        with suppress(RBFlowError):
            if self.spread:
                return self.model.intervals(self.model.encoder.transform(inputs), COVERAGE).tolist()
        return []

    def _reasons(self, why: "Explanation") -> list["Reason"]:
        """Once the class's own prototypes run out, the next ones add next to nothing."""
        first, *others = why.reasons
        least = first.share / 10
        kept = [
            r for r in others if self.spread or r.prototype.label == why.label or r.share > least
        ]
        return [
            first,
            *kept,
            *([why.against] if why.against and why.against.share < -least else []),
        ]

    def _part(self, reason: "Reason") -> Part:
        model, prototype = self.model, reason.prototype
        kernel = KERNELS[model.network.shape["kernel"]]
        activation = reason.weight + model.summary.baseline_activation[prototype.center]
        near = bool(activation > model.summary.mean_activation[prototype.center]) == kernel.falls
        near |= model.network.kind == "exemplar"  # Its centers act only by being the nearest.
        return Part(reason, near, self.segment(prototype))


def _split(parts: pd.Series, reasons: list["Reason"], in_log_odds: bool) -> Split:
    """`parts` ends with the base. Log-odds become chances, each part keeping its proportion."""
    gaps = [{gap.column: gap for gap in reason.features} for reason in reasons]
    start, end = float(parts.iloc[-1]), float(parts.sum())
    effects = parts.iloc[:-1][list(gaps[0])]
    if in_log_odds:
        rise, (start, end) = end - start, expit([start, end]).tolist()
        effects = effects * ((end - start) / rise if abs(rise) > 1e-9 else start * (1 - start))
    # Far is a fifth of the squared distance, unless that itself is under half a width.
    limits = [max(reason.distance**2 / 5, 0.25) for reason in reasons]
    rows = [
        ColumnRow(
            column,
            gaps[0][column].value,
            float(effects[column]),
            [
                Match(own[column].prototype_value, own[column].gap > limit)
                for own, limit in zip(gaps, limits, strict=True)
            ],
        )
        for column in effects.abs().nlargest(MAX_COLUMNS).index
    ]
    return Split(start, rows, len(effects) - len(rows), end)


def _with_heat(view: Image.Image, heat: np.ndarray) -> Image.Image:
    """The image in gray, glowing from red to yellow where it pulls toward the prototype."""
    gray, heat = np.asarray(view.convert("L"))[..., None] / 255, heat[..., None]
    glow = np.concatenate([np.ones_like(heat), 0.1 + 0.8 * heat**2, 0.15 * heat], axis=2)
    mixed = 0.8 * gray * (1 - heat) + heat * glow * (0.45 + 0.55 * gray)
    return Image.fromarray((255 * mixed).round().astype(np.uint8))


def _jpeg(image: Image.Image) -> bytes:
    return thumbnail(image.resize((_INPUT_PIXELS,) * 2, Image.Resampling.BICUBIC), _INPUT_PIXELS)
