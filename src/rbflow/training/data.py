"""The inputs of a fit. `prepare` builds the targets too, so this module does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.hashes import Hashes
from rbflow.data.images import Images
from rbflow.data.structure import Structure
from rbflow.errors import RBFlowError, setting
from rbflow.settings import ClusterSettings, FineTuneSettings, TrainSettings, ValidationSettings
from rbflow.tasks.base import Task
from rbflow.tasks.classification import Classification
from rbflow.tasks.losses.choice import number_losses
from rbflow.tasks.regression import Regression

if TYPE_CHECKING:
    from pandas import DataFrame

    from rbflow.data.features import Encoder
    from rbflow.nn.refine import Rows


@dataclass(frozen=True)
class Targets:
    """Coded targets, their weights, and for each row the fold that it validates, or -1.

    Where a table is so large that one holdout judges the choices, `further_folds` adds four more.
    For rows in time order it adds earlier stretches.
    If a target is mistyped, `y` has what the other rows predict for it, and `given` the original.
    If the weights are counts, `pieces` says how many cases each row stands for.
    """

    task: Task
    y: NDArray[Any]
    folds: NDArray[np.int64]
    name: str | None = None
    weights: NDArray[np.float64] | None = None
    further_folds: NDArray[np.int64] | None = None
    groups: NDArray[np.int64] | None = None  # A table's `group_keys`, or the units of images.
    given: NDArray[Any] | None = None
    pieces: NDArray[np.int64] | None = None
    column_folds: NDArray[np.int64] | None = None  # Every row's, by which a table's columns learn.
    units: NDArray[np.intp] | None = None  # Of those folds.
    times: NDArray[np.float64] | None = None  # If the latest rows validate.
    structure: Structure = field(default_factory=Structure)

    @classmethod
    def of(
        cls,
        values: NDArray[Any],
        validation: ValidationSettings,
        seed: int,
        *,
        task_type: type[Task] = Classification,
        name: str | None = None,
        weights: NDArray[np.float64] | None = None,
        groups: Any = None,
        times: NDArray[np.float64] | None = None,
        structure: Structure | None = None,
        folds: NDArray[np.int64] | None = None,
        features: NDArray[np.float32] | None = None,
        columns: Sequence[Hashes] = (),
        kin: Sequence[NDArray[Any]] = (),
    ) -> "Targets":
        """Folds are drawn unless the data brings its own.

        The `features` show mistyped targets. They show copies too, unless a table's `columns` do.
        """
        from rbflow.data.copies import combined, count_pieces, equal_embeddings, find_copies
        from rbflow.data.splits import Split, group_keys

        task = task_type.fit(learned := task_type.learned(values, features))
        y, given = task.encode(learned), task.encode(values)
        labels, copies, pieces, further = task.split_labels(y), None, None, None
        structure = structure or Structure()
        if structure.ordered:
            times = np.arange(len(y), dtype=np.float64)
        if features is not None and columns:
            copies = find_copies(columns, y, labels)
            if weights is not None and groups is None and times is None:
                pieces = count_pieces(columns, y, weights)
        elif features is not None:
            groups = Split.of(labels, groups, equal_embeddings(features)).units
        split = alike = Split.of(labels, groups, copies, *kin)
        if times is not None:  # In use, too, a later row may repeat an earlier one.
            split = Split.of(labels, alike.units if structure.ordered else groups, times=times)
        if folds is not None:  # A given row does not validate if its copy trains.
            folds = np.where(np.bincount(split.units, folds < 0)[split.units], -1, folds)
        if folds is None or folds.max() < 0:
            folds = split.folds(validation.n_folds, validation.validation_fraction, seed)
            if validation.n_folds == "auto" and folds.max() == 0:
                further = split.further_folds(folds, seed)
        pieces = pieces if validation.n_folds and validation.validation_fraction else None
        together = own.units if (own := Split.of(labels, groups)).grouped else None
        if columns and groups is not None:
            together = group_keys(groups, np.arange(len(y)))
        parts = weights, further, together, given if (y != given).any() else None, pieces
        found = cls(task, y, folds, name, *parts, times=times, structure=structure)
        if not columns:
            return found
        drawn = folds if further is None else further
        if times is not None:  # A stretch's scores would lack its level, and new rows' would not.
            drawn = np.full(len(y), -1)
        if pieces is not None:  # The rows of one input must get the same features.
            alike, drawn = Split.of(labels, combined(columns)), np.full(len(y), -1)
        return replace(found, column_folds=alike.covering_folds(drawn, seed), units=alike.units)

    @property
    def forward(self) -> bool:
        """Whether a further fold is predicted from the earlier rows alone: those of a higher fold,
        or of none."""
        return self.times is not None and self.further_folds is not None

    @property
    def lesson(self) -> dict[str, Any]:
        """What `TableEncoder.learn` takes."""
        rows = {"folds": self.column_folds, "units": self.units, "weights": self.weights}
        return {"targets": self.y, **rows}

    def written_out(self, seed: int) -> tuple[NDArray[np.intp], "Targets"]:
        """The row behind each case, and the cases' targets. Most rows are one case each."""
        rows = np.arange(len(self.y))
        if self.pieces is None or self.weights is None:
            return rows, self
        rows = rows.repeat(self.pieces)
        how: Any = {"task_type": type(self.task), "weights": (self.weights / self.pieces)[rows]}
        cases = self.of(self.task.decode(self.y[rows]), ValidationSettings(), seed, **how)
        return rows, replace(cases, task=self.task, y=self.y[rows], name=self.name, given=None)

    @property
    def strata(self) -> NDArray[np.int64]:
        return self.task.strata(self.y)

    def row_weights(self, class_weight: Any) -> NDArray[np.float32]:
        """Each row's own weight times its class's, with a mean of one."""
        weights = self.task.row_weights(self.y, class_weight)
        if self.weights is None:
            return weights
        both = weights * (self.weights / self.weights.max())
        return (both / both.mean()).astype(np.float32)

    def part(self, rows: NDArray[np.intp]) -> "Targets":
        """Some of the rows, with no folds."""
        weights = None if self.weights is None else self.weights[rows]
        return Targets(self.task, self.y[rows], np.full(len(rows), -1), self.name, weights)

    def rows(self, features: NDArray[np.float32], class_weight: Any, device: Any) -> "Rows":
        from rbflow.nn.devices import resolve_device, to_tensor
        from rbflow.nn.refine import Rows

        parts = features, self.y, self.row_weights(class_weight)
        x, y, weights = (to_tensor(part, resolve_device(device)) for part in parts)
        return Rows(x, y, weights, self.task.losses)


@dataclass(frozen=True)
class TrainingSet:
    """Encoded training rows. With `images`, the encoder can be trained as well.

    `cells` are those of `TableEncoder.cells`, which the examples keep. `positions` gives the rows'
    places among those that the user passed, if some were left out.
    """

    encoder: "Encoder"
    features: NDArray[np.float32]
    targets: Targets
    names: NDArray[Any] | None = None
    images: Images | None = None
    cells: "DataFrame | None" = None
    positions: NDArray[np.int64] | None = None
    tuned: bool = False  # Whether the encoder was already fine-tuned on some of these rows.

    def under(self, task: Task) -> "TrainingSet":
        return replace(self, targets=replace(self.targets, task=task))

    @property
    def row_names(self) -> Any:
        known = (some for some in (self.names, self.positions) if some is not None)
        return next(known, range(len(self.features)))


@dataclass(frozen=True)
class Plan:
    """What the user asked for. `parameters` repeats it under the estimators' names."""

    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    finetune: FineTuneSettings | None = None  # None keeps the encoder as it is.
    seed: int = 0
    device: str = "auto"
    parameters: dict[str, Any] = field(default_factory=dict)
    shareable: bool = False  # Whether to choose only among networks that hold no row's features.


def candidate_tasks(targets: Targets, settings: TrainSettings, names: Any) -> list[Task]:
    """The task under each loss that the settings leave open. The last one's loss judges all."""
    if isinstance(task := targets.task, Regression):
        losses = number_losses(task.loss, targets.y, settings, names)
        return [task if loss == task.loss else task.under(loss) for loss in losses]
    for name in settings.of_numbers:
        raise RBFlowError(
            f"{setting(f'train.{name}')} is for a target of numbers, and this one has classes. "
            f"Leave it out, or {setting('set data.task to regression', 'use a regressor')}."
        )
    if settings.monotonic_cst and task.n_outputs > 2:
        raise RBFlowError(
            f"{setting('train.monotonic_cst')} needs a number or two classes, and this target has "
            f"{task.n_outputs} classes. Merge some, or leave out the constraints."
        )
    return [task]
