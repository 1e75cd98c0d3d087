"""Two fitted models on the same labelled rows: whether the new one should replace the old."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.comparison.overlap import Mask, trained_groups, trained_rows
from rbflow.comparison.scorers import SIGNIFICANCE, Predictions, Scorer, Scores, matters
from rbflow.comparison.scores import log_losses, paired_t_test
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import as_text
from rbflow.data.targets import measurements
from rbflow.data.uncertainty import Units, margin
from rbflow.data.units import units_of
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.inspection.bins import binned
from rbflow.inspection.importance import ranked_columns
from rbflow.model.fitted import Model
from rbflow.tasks.losses import NumberLoss

COVERAGE = 0.9
LEAST_ROWS = 20  # In a segment.
SEGMENT_COLUMNS, SEGMENT_RANGES = 6, 4

Array = NDArray[np.float64]


class Entrant(NamedTuple):
    """A model, and the rows as it reads them."""

    name: str
    model: Model
    X: Any
    features: Matrix


class Measure(NamedTuple):
    """The mean of each row's `errors` or, with `root`, the root of that. Lower is better."""

    name: str
    errors: Callable[[NDArray[Any], Predictions], Array]
    root: bool = False


class Difference(NamedTuple):
    """Two scores, and the `gain` of old less new with its 95% interval."""

    rows: int
    old: float
    new: float
    low: float
    high: float
    p_value: float

    @property
    def gain(self) -> float:
        return self.old - self.new

    def verdict(self, tests: int = 1) -> int:
        """1 if the new model is better beyond noise, -1 if worse by enough to matter, or else 0."""
        if self.p_value * tests >= SIGNIFICANCE:
            return 0
        return 1 if self.gain > 0 else -int(matters(self.gain, self.old))


def deciding_measure(model: Model, scorer: Scorer) -> Measure:
    """The one by which `model` must be better: what it was trained, or told, to keep low."""
    if costs := scorer.costs:
        return Measure("cost", lambda y, found: costs.paid(y, found.predicted))
    if not isinstance(loss := model.task.loss, NumberLoss):
        return Measure("log loss", lambda y, found: log_losses(y, np.asarray(found.probabilities)))
    if loss.measure != "rmse" and loss.allows(scorer.y).all():  # A refund has no deviance.
        name = loss.measure if loss.predicts_mean else f"{loss.measure} loss"
        return Measure(name, lambda y, found: loss.errors(y, found.predicted))
    return Measure("RMSE", lambda y, found: np.square(found.predicted - y), root=True)


@dataclass(frozen=True)
class Side:
    """One model's answers. `covered` and `size` are of its intervals or sets, if it has any."""

    predictions: Predictions
    covered: float | None
    size: float | None


@dataclass(frozen=True)
class Comparison:
    """`names` are the scored rows' numbers or paths, and `left_out` counts the others by reason.

    `segments` gives each row's segment in each of some columns.
    """

    model: Model  # The new one.
    scorer: Scorer
    old: Side
    new: Side
    names: NDArray[Any]
    left_out: dict[str, int]
    segments: dict[str, pd.Categorical]

    @cached_property
    def measure(self) -> Measure:
        return deciding_measure(self.model, self.scorer)

    @cached_property
    def errors(self) -> list[Array]:
        return [self.measure.errors(self.scorer.y, s.predictions) for s in (self.old, self.new)]

    @cached_property
    def overall(self) -> Difference:
        return self.among(np.ones(len(self.names), bool))

    @property
    def wins(self) -> bool:
        return self.overall.verdict() > 0

    @cached_property
    def scores(self) -> tuple[Scores, Scores]:
        return self.scorer.scores(self.old.predictions), self.scorer.scores(self.new.predictions)

    @cached_property
    def by_segment(self) -> list[tuple[str, str, Difference]]:
        return [
            (column, value, self.among(rows))
            for column, segments in self.segments.items()
            for value in segments.categories
            if LEAST_ROWS <= (rows := segments == value).sum() < len(rows)
        ]

    def among(self, rows: Mask) -> Difference:
        old, new = (errors[rows] for errors in self.errors)
        units = self.scorer.units
        units = None if units is None else pd.factorize(units[rows])[0]
        scores, half = np.array([old.mean(), new.mean()]), margin(old - new, units)
        ends = scores[0] - scores[1] + np.array([-1, 1]) * (np.inf if np.isnan(half) else half)
        if self.measure.root:  # a - b = (a^2 - b^2) / (a + b)
            ends = ends / ((scores := np.sqrt(scores)).sum() or 1)
        figures = [*scores.tolist(), *ends.tolist(), paired_t_test(old, new, units)]
        return Difference(len(old), *figures)

    def metrics(self) -> dict[str, Any]:
        """Under flat names."""
        found = {f"decision.{key}": value for key, value in self.overall._asdict().items()}
        found |= {"decision.gain": self.overall.gain, "decision.new_wins": int(self.wins)}
        for name, side, scores in zip(
            ("old", "new"), (self.old, self.new), self.scores, strict=True
        ):
            own = scores | {"coverage": side.covered}
            found |= {f"{name}.{key}": value for key, value in own.items()}
        return found


def check_comparable(old: Model, new: Model) -> None:
    def about(model: Model) -> str:
        what = "the class" if model.task.has_classes else "the number"
        return f"{what}{f' {model.target!r}' if model.target else ''} of {model.encoder.noun}s"

    alike = old.encoder.kind == new.encoder.kind and old.task.name == new.task.name
    if not alike or len({old.target, new.target} - {None}) > 1:
        raise RBFlowError(
            f"The old model predicts {about(old)}, and the new one {about(new)}. Give two models "
            "of the same target."
        )
    if old.task.has_classes and len(_Labels(old, new).names) == len([*old.classes, *new.classes]):
        raise RBFlowError(
            f"The two models have no class in common: the old one has {str(old.classes[0])!r}, "
            f"and the new one {str(new.classes[0])!r}. Give two models of the same target."
        )


def compare(
    old: Entrant,
    new: Entrant,
    targets: pd.Series,
    *,
    by: Sequence[str] = (),
    unseen: bool = False,
    known_groups: bool = False,
) -> Comparison:
    """`targets` are the rows' cells, under the rows' names. `by` names columns of the new X.

    `unseen` vouches that a model without examples was trained on none of the rows. With
    `known_groups`, new rows of a group that a model was trained on are scored too.
    """
    labels = _Labels(old.model, new.model) if new.model.task.has_classes else None
    y = labels.codes(targets) if labels else measurements(targets, "Correct or empty it.")
    reasons = {"with no target": y < 0 if labels else np.isnan(y)}
    for one in old, new:
        own = labels.as_coded_by(one.model, y) if labels else y
        for reason, rows in _exclusions(one, own, unseen, known_groups):
            reasons[reason] = reasons.get(reason, False) | rows
    kept, left_out = np.ones(len(y), bool), {}
    for reason, rows in sorted(reasons.items(), reverse=True):
        if count := int((rows & kept).sum()):
            left_out[reason], kept = count, kept & ~rows
    if kept.sum() < 2:
        raise _nothing_left(left_out, new.model.encoder.noun)
    _check_recency(old.model, new.model)
    if len({_level(one.model) for one in (old, new)}) > 1:
        report(
            "The models do not both predict the mean, or the same quantile. Both are judged by "
            "the new one's loss, which favours it."
        )
    y, costs = y[kept], new.model.costs
    scorer = Scorer.of(y, labels.names if labels else (), _units(old, new, kept), costs)
    before, after = (_side(one.model, one.features[kept], y, labels) for one in (old, new))
    segments = {}
    if labels:
        segments["the true class"] = pd.Categorical.from_codes(y, pd.Index(labels.names))
    private = [c.name for c in getattr(new.model.encoder, "used", ()) if c.identifying]
    for name in by or [n for n in ranked_columns(new.model) if n not in private][:SEGMENT_COLUMNS]:
        bins = binned(new.model, new.X[name][kept], SEGMENT_RANGES)
        values = np.array(bins.names)
        segments[name] = pd.Categorical(values[bins.codes], pd.unique(values))
    names = targets.index.to_numpy()[kept]
    return Comparison(new.model, scorer, before, after, names, left_out, segments)


_TRAINED, _GROUPED = "that a model was trained on", "in a group that a model was trained on"


def _exclusions(
    one: Entrant, y: NDArray[Any], unseen: bool, known_groups: bool
) -> Iterator[tuple[str, Mask]]:
    model, seen = one.model, np.zeros(len(y), bool)
    if model.has_examples:
        seen, alike = trained_rows(model, one.X, one.features, y)
        yield _TRAINED, seen
        if alike.mean() > 0.01:
            report(
                "Some of the scored rows equal a training row. The table has so few distinct rows "
                "that new ones do, and nothing shows that the file holds the training rows, so "
                "they count as new."
            )
    elif not unseen:
        raise RBFlowError(
            f"{one.name} was saved without its examples, so the {model.encoder.noun}s that it was "
            "trained on cannot be told from others. Give a file of new ones only, and add --unseen."
        )
    if not ((group := model.structure.group) or model.structure.has_groups):
        return
    if group is None or group not in one.X:
        lack = f"The rows have no column {group!r}" if group else f"{one.name} has no group column"
        report(
            f"{lack}, so each row counts as a new group of its own. If they are not, the scores "
            "flatter and the interval is too narrow."
        )
    elif not known_groups:
        yield _GROUPED, trained_groups(model, one.X[group], seen)


def _nothing_left(left_out: dict[str, int], noun: str) -> RBFlowError:
    reasons = " and ".join(f"{count:,} {reason}" for reason, count in left_out.items())
    other = " To score new rows of known groups, add --known-groups." * (_GROUPED in left_out)
    return RBFlowError(
        f"No {noun}s are left to score{f' after the {reasons}' if reasons else ' but one'}. Give "
        f"labelled {noun}s that are new to both models.{other}"
    )


def _check_recency(old: Model, new: Model) -> None:
    """A tested model never saw its test rows, which may begin before the old model's rows end."""
    cells = (model.examples.cells for model in (old, new) if model.has_examples)
    time = new.structure.time if old.structure.time == new.structure.time else None
    ends = [own[time].max() for own in cells if own is not None and time in own]
    if len(ends) == 2 and ends[0] > ends[1]:
        report(
            "The old model was trained on later rows than the new one, which favours it. To test "
            "on fewer of the latest rows, fit the new one with a lower prepare.test_size."
        )


def _level(model: Model) -> float | None:
    """The quantile that it predicts, if any."""
    return getattr(model.task.loss, "level", None)


def _units(old: Entrant, new: Entrant, kept: Mask) -> Units:
    for one in new, old:
        if isinstance(one.X, pd.DataFrame):
            with collected():  # Reading the cells has had its say.
                units = units_of(one.model.structure, one.model.encoder, one.X[kept])
            if units is not None:
                return units
    return None


class _Labels:
    """The classes of the new model, then those of the old one, then those of the rows alone."""

    def __init__(self, old: Model, new: Model) -> None:
        self.names = list(map(as_text, new.classes.tolist()))
        self.places = {id(new): np.arange(len(self.names))}
        self.places[id(old)] = self._find(list(map(as_text, old.classes.tolist())))

    def _find(self, labels: list[str]) -> NDArray[np.intp]:
        """1.0 is the class 1, and TRUE the class True, unless both spellings are classes."""
        places = {_plain(name): place for place, name in enumerate(self.names)}
        exact = {name: place for place, name in enumerate(self.names)}
        for label in labels:
            if label not in exact and _plain(label) not in places:
                exact[label] = len(self.names)
                self.names.append(label)
        return np.array([exact.get(x, places.get(_plain(x))) for x in labels], np.intp)

    def codes(self, targets: pd.Series) -> NDArray[np.intp]:
        """-1 where there is no label."""
        texts, known = targets.map(as_text), len(self.names)
        absent = {"", *targets.attrs.get("spelling", {}).get("missing", ())}
        rows, labels = pd.factorize(texts.mask(texts.isin(absent)))
        y = np.append(self._find(list(labels)), -1)[rows]
        if (strange := y >= known).any():
            found = f"Neither model has the class {self.names[known]!r}"
            if strange.sum() == (y >= 0).sum():
                raise RBFlowError(f"{found}, or any other of these labels. Check --target.")
            report(f"{found}, so those rows count as errors of both.")
        return y

    def as_coded_by(self, model: Model, y: NDArray[Any]) -> NDArray[np.intp]:
        """-1 for a class that it lacks."""
        codes = np.full(len(self.names) + 1, -1)
        codes[self.places[id(model)]] = np.arange(len(model.classes))
        return codes[y]


def _plain(label: str) -> str:
    return re.sub(r"(?<=\d)[.,]0+$", "", label.casefold())


def _side(model: Model, features: Matrix, y: NDArray[Any], labels: _Labels | None) -> Side:
    outputs = model.outputs(features)
    side = Side(Predictions(model.choose(outputs)), None, None)
    if labels:
        places = labels.places[id(model)]
        p = np.zeros((len(y), max(own.max() for own in labels.places.values()) + 1))
        np.add.at(p.T, places, model.task.loss.expected(outputs).T)
        side = replace(side, predictions=Predictions(places[side.predictions.predicted], p))
    with suppress(RBFlowError):  # It has too few held-out predictions for a coverage.
        if labels:
            sets, own = (
                model.sets(features, COVERAGE, outputs=outputs),
                labels.as_coded_by(model, y),
            )
            covered, sizes = sets[np.arange(len(y)), own] & (own >= 0), sets.sum(1)
        else:
            low, high = model.intervals(features, COVERAGE, outputs).T
            covered, sizes = (low <= y) & (y <= high), high - low
        side = replace(side, covered=float(covered.mean()), size=float(sizes.mean()))
    return side
