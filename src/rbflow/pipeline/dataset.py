"""The split data set, as `prepare` and `embed` hand it to the later stages."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbflow.pipeline.workspace import Workspace, read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

Part = Literal["train", "test"]


@dataclass(frozen=True)
class Dataset:
    """Arrays are read on demand, so that a stage holds only those that it uses."""

    folder: Path
    workspace: Workspace

    @classmethod
    def of(cls, workspace: Workspace) -> "Dataset":
        return cls(workspace.output_of("prepare"), workspace)

    @classmethod
    def resamples(cls, workspace: Workspace) -> list["Dataset"]:
        """One data set for each fold of each repeat of the cross-validation."""
        splits = sorted((workspace.stages / "resamples").glob("split-*"))
        return [cls(folder, workspace) for folder in splits]

    @cached_property
    def about(self) -> dict[str, Any]:
        """kind, target, labels, n_classes, columns and notes."""
        return read_json(self.folder / "dataset.json")

    @property
    def kind(self) -> str:
        return self.about["kind"]

    @property
    def labels(self) -> list[str]:
        """The training rows' classes, then any that only test rows have."""
        return self.about["labels"]

    @property
    def classes(self) -> NDArray[np.str_]:
        return np.array(self.labels[: self.about["n_classes"]])

    @property
    def folds(self) -> NDArray[np.int64]:
        return np.load(self.folder / "folds.npy")

    def y(self, part: Part) -> NDArray[np.int64]:
        return np.load(self.folder / f"{part}.y.npy")

    def features(self, part: Part) -> NDArray[np.float32]:
        folder = self.folder if self.kind == "table" else self.workspace.output_of("embed")
        return np.load(features_file(folder, part))

    def names(self, part: Part) -> NDArray[Any]:
        """Each row's number in its file, or its image's path."""
        if self.kind == "image":
            return self.images(part)["path"].to_numpy(str)
        return np.load(self.folder / f"{part}.names.npy")

    def images(self, part: Part) -> "pd.DataFrame":
        return self.workspace.read_manifest(self.folder / f"{part}.parquet")

    def training_images(self) -> dict[str, Any]:
        """The fields of `finetuning.TrainingImages`."""
        images = self.images("train")
        given = {"images": list(images["path"]), "digests": list(images["digest"])}
        return given | {"y": self.y("train"), "classes": self.classes, "folds": self.folds}


def features_file(folder: Path, part: str) -> Path:
    return folder / f"{part}.features.npy"


def write_labels(
    folder: Path, train: ArrayLike, test: ArrayLike, folds: NDArray[np.int64], **about: Any
) -> None:
    """What tables and images have in common: class codes, folds and the description."""
    import pandas as pd

    classes = sorted(pd.unique(np.asarray(train)).tolist())
    labels = classes + sorted(set(np.asarray(test).tolist()) - set(classes))
    for part, given in (("train", train), ("test", test)):
        np.save(folder / f"{part}.y.npy", pd.Index(labels).get_indexer(given).astype(np.int64))
    np.save(folder / "folds.npy", folds)
    write_json(folder / "dataset.json", {"labels": labels, "n_classes": len(classes), **about})
