"""All whose labels can be reviewed: a model's examples and, in a workspace, its test rows."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from rbflow.cli.live import cases
from rbflow.cli.live.cases import Cases
from rbflow.cli.training_rows import FileRows
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.reference import table_encoder
from rbflow.model.examples import Examples
from rbflow.model.fitted import Model
from rbflow.pipeline.held_out_rows import HeldOutRows
from rbflow.pipeline.workspace import Workspace
from rbflow.training.label_scores import RIVAL
from rbflow.views.app.catalogue import Catalogue
from rbflow.views.app.controls import IMAGE


class Reviewed:
    """The `catalogue` is of a model that lists the test rows as further examples, and is never
    saved. A test row's index is `first` plus its place. One of a class that the model lacks is
    left out, and all are if the data can no longer be read.
    """

    def __init__(self, catalogue: Catalogue, examples: Cases, root: Path | None) -> None:
        self.catalogue, self.cases = catalogue, examples
        self.first = catalogue.model.examples.next_index
        self.held_out: HeldOutRows | None = None
        self._tested = Cases("")
        if root:
            with suppress(RBFlowError, OSError), collected():
                self._join(HeldOutRows(Workspace(root, root), catalogue.model))

    @property
    def model(self) -> Model:
        return self.catalogue.model

    def is_tested(self, index: int) -> bool:
        return index >= self.first

    def files_of(self, index: int) -> dict[str, Path]:
        """A test row's pictures."""
        assert self.held_out
        return self._tested.files_of(int((self.held_out.places == index - self.first).argmax()))

    def _join(self, held_out: HeldOutRows) -> None:
        model, rows, old = self.model, held_out.rows, self.model.examples
        targets = cases.known_targets(model, rows[held_out.target])
        if targets is None or not (known := pd.notna(targets)).any():
            return
        index, cells, titles = self.first + held_out.places, None, dict(self.catalogue.titles)
        if model.encoder.groups:
            tested, names = cases.of_rows(FileRows(model, rows), ""), rows.index.to_numpy(object)
            titles |= dict(zip(index.tolist(), tested.names, strict=True))
            own = table_encoder(model, "Rows").cells(rows)[known]
            cells = pd.concat([old.cells, own], ignore_index=True)
        else:
            names = rows["path"].to_numpy(object)
            tested = Cases("", files={IMAGE: names})
        features = held_out.features()[known]
        labels = model.task.encode(np.array(targets[known].tolist()))
        scores, suggested = self.catalogue.index.label_scores
        own_scores, own_suggested = _label_scores(model, features, labels)
        assert old.names is not None
        examples = Examples(
            np.concatenate([old.features, features]),
            np.concatenate([old.labels, labels]),
            np.concatenate([scores, own_scores]),
            np.concatenate([suggested, own_suggested]),
            np.concatenate([old.names.astype(object), names[known]]),
            old.pictures,
            old.center_rows,
            np.concatenate([old.given(np.arange(len(old.labels))), index[known]]),
            cells=cells,
        )
        catalogue = Catalogue(replace(model, stored_examples=examples), titles, cross_fits=False)
        self.cases = cases.of_examples(catalogue)
        self.catalogue, self.held_out, self._tested = catalogue, held_out, tested


def _label_scores(model: Model, features: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    """On the examples' scale. The model itself is one that never saw a test row."""
    outputs, y = torch.from_numpy(model.outputs(features)), torch.from_numpy(labels)
    scores = model.task.losses(outputs, y)
    if model.examples.by_ensemble:
        scores = scores + RIVAL * outputs.softmax(1).scatter(1, y[:, None], 0).amax(1)
    return scores.float().numpy(), model.task.predict(outputs.numpy())
