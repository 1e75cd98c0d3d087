"""All that the report needs to know about one experiment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from rbflow.comparison.scorers import Numbers
from rbflow.comparison.seasons import SEASONS, Guess, Past, seasonal_guess
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import fact, shorten
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model

# A center or a group of fewer rows all but copies them, so it goes when examples do.
LEAST_ANONYMOUS_ROWS = 5
_GUESSED_CATEGORIES, _ROWS_FOR_A_GUESS = 200, 20
_SAMPLED_ROWS = 100_000
_SAMPLED_OUTPUTS = 4_000_000


@dataclass(frozen=True)
class Results:
    """A trained model, its test rows, and how it and the baselines did on them.

    `labels` names every class, the model's own first. `y` and `predictions` are codes into it or,
    where there are no labels, numbers.
    `names` holds each test row's number or image path. `metrics`, `predictions` and
    `cross_validation` are keyed by model, and the network's key is "rbf".
    `rows` are a table's test rows as they were read, and `groups` some of their columns.
    `of_interest` is a class's label. `given_split` says where test rows came from that were not
    drawn. `past` holds the training rows of a split by time, and `past_categories` their values in
    the column within which the seasonal guess is made.
    """

    model: Model
    metrics: dict[str, dict[str, Any]]
    features: NDArray[np.float32]
    y: NDArray[Any]
    labels: list[str]
    names: Any
    predictions: dict[str, NDArray[Any]]
    source: str
    columns: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cross_validation: dict[str, list[float]] | None = None
    include_examples: bool = True
    rows: pd.DataFrame | None = None
    groups: Sequence[str] = ()
    of_interest: Any = None
    units: NDArray[np.intp] | None = None  # Of the test rows, as in `Split`.
    hashes: Sequence[tuple[str, str]] = ()  # Each source's name and SHA-256.
    given_split: str = ""
    past: Past | None = None
    past_categories: pd.Series | None = None
    settings: Sequence[str] = ()  # Their names, which the summary avoids.

    @property
    def measure(self) -> str:
        """The key of the metric that leads."""
        return self.metrics["rbf"].get("measure", "accuracy" if self.labels else "rmse")

    @cached_property
    def scorer(self) -> Numbers:
        """For a number."""
        chose = self.measure != "rmse"
        return Numbers(self.y, (), self.units, None, self.model.task.loss if chose else None, chose)

    @property
    def level(self) -> float | None:
        """Of the quantile that the model predicts."""
        return getattr(self.scorer.loss, "level", None)

    @cached_property
    def exposures(self) -> NDArray[np.float64]:
        """Of every test row. Without such a column, each is 1."""
        name = self.scorer.loss and getattr(self.model.encoder, "exposure", None)
        return self._cells(name) if name else np.ones(len(self.y))

    @cached_property
    def plain_guess(self) -> tuple[str, NDArray[np.float64]]:
        """The best answers that take no notice of the inputs, and what they are."""
        if self.level:
            return "one fixed value", np.full(len(self.y), np.quantile(self.y, self.level))
        rate = self.y.sum() / (self.exposures.sum() or 1)
        return f"the average{' rate' * bool(np.ptp(self.exposures))}", rate * self.exposures

    @cached_property
    def clock(self) -> Any:
        """The column of the rows' times, if the model reads it."""
        used = getattr(self.model.encoder, "used", ())
        return next((c for c in used if c.name == self.model.structure.time), None)

    @cached_property
    def times(self) -> NDArray[np.float64]:
        """Of test rows in time order: days since 1970 for dates, or else numbers or places."""
        if self.clock and not self.clock.textual:
            return self._cells(self.clock.name)
        return np.arange(1.0, len(self.y) + 1)

    @cached_property
    def seasonal(self) -> Guess | None:
        if self.past is None:
            return None
        dated, n = bool(self.clock and self.clock.calendar), len(self.subject.classes)

        def guess(past: Past, rows: Any) -> Guess:
            at = self.times[rows], self.exposures[rows]
            return seasonal_guess(past, *at, dated, n, self.scorer.loss)

        overall = guess(self.past, slice(None))
        if (known := self.past_categories) is None:
            return overall
        own, sizes = self._cells(str(known.name)), known.value_counts()
        values, ways = overall.values.copy(), set()
        for value in sizes.index[sizes >= _ROWS_FOR_A_GUESS][:_GUESSED_CATEGORIES]:
            if (rows := own == value).any():
                words, values[rows] = guess(self.past.among((known == value).to_numpy()), rows)
                ways.add(words)
        if not ways:
            return overall
        words = ways.pop() if len(ways) == 1 else "the same season or the latest rows"
        return Guess(f"{words}, within each common value of {shorten(known.name, 40)!r}", values)

    @property
    def has_season(self) -> bool:
        starts = tuple(season.words.partition("{")[0] for season in SEASONS)
        return self.seasonal is not None and self.seasonal.words.startswith(starts)

    @property
    def guess_name(self) -> str:
        return "seasonal guess" if self.has_season else "simple guess"

    @property
    def counting(self) -> str:
        """What tests and intervals count, if that is not single rows, after a space."""
        structure, noun = self.model.structure, self.noun
        if self.units is None:
            return ""
        if not (structure.forward or structure.group or structure.has_groups):
            return f" Tests and intervals count {noun}s that are copies, or nearly so, as one."
        whole = "stretches of time" if structure.forward else "groups"
        return f" Tests and intervals count whole {whole}, since the {noun}s of one are alike."

    def _cells(self, name: str) -> NDArray[np.float64]:
        encoder: Any = self.model.encoder
        column = encoder.columns[encoder.input_names.index(name)]
        return column.read(self.table[name], encoder.opened(self.table)[2])

    @property
    def shows_examples(self) -> bool:
        """Whether single rows and images, from training or test, may appear."""
        return self.include_examples and self.model.has_examples

    @property
    def largest_share(self) -> float:
        """The accuracy of always answering with the test rows' commonest class."""
        return float(np.bincount(self.y).max() / len(self.y))

    @cached_property
    def subject(self) -> Subject:
        return Subject.of(self.model, self.of_interest)

    @property
    def noun(self) -> str:
        return self.subject.noun

    @property
    def target(self) -> str:
        return self.subject.target

    @property
    def stakes(self) -> str:
        """What the user called the model's costs."""
        asked = self.model.provenance.parameters
        return "class weights" if asked.get("class_weight") and not asked.get("costs") else "costs"

    @property
    def binary(self) -> bool:
        return self.subject.binary

    @property
    def positive(self) -> int:
        return self.subject.positive

    def named(self, code: int) -> str:
        return self.subject.named(self.labels[code])

    def amount(self, number: Any, sign: str = "") -> str:
        return self.subject.amount(number, sign)

    def error(self, number: float) -> str:
        """A number's main score, or the like. A deviance is not in the target's units."""
        return self.amount(number) if self.measure == "rmse" else fact(float(number))

    @cached_property
    def table(self) -> pd.DataFrame:
        return self.model.encoder.decode(self.features) if self.rows is None else self.rows

    @cached_property
    def sample(self) -> NDArray[np.int64]:
        """The test rows that curves and groups are drawn from: all, unless they are very many."""
        most = min(_SAMPLED_ROWS, _SAMPLED_OUTPUTS // self.model.task.n_outputs)
        return evenly(np.arange(len(self.y)), most)

    @cached_property
    def outputs(self) -> NDArray[np.float64]:
        """Of the sample."""
        return self.model.outputs(self.features[self.sample])

    @cached_property
    def probabilities(self) -> NDArray[np.float64]:
        """Of the sample."""
        return softmax(self.outputs, axis=1)

    @property
    def likeliest(self) -> NDArray[np.int64]:
        """Of every test row."""
        return self._of_all[0]

    @property
    def chances(self) -> NDArray[np.float64]:
        """Of the class of interest, for every test row."""
        return self._of_all[1]

    @cached_property
    def _of_all(self) -> list[NDArray[Any]]:
        blocks: Any = [self.probabilities]
        if len(self.sample) < len(self.y):
            parts = np.array_split(self.features, 1 + len(self.y) // len(self.sample))
            blocks = map(self.model.probabilities, parts)
        found = [(p.argmax(1), p[:, self.positive].copy()) for p in blocks]
        return [np.concatenate(part) for part in zip(*found, strict=True)]
