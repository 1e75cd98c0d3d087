"""The split data set, as `prepare` and `embed` hand it to the later stages."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rbflow.data.images import Images
from rbflow.data.structure import Structure
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.pipeline.workspace import Workspace, read_json, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.tasks import TASKS, Classification
from rbflow.training.data import Plan, Targets, TrainingSet

if TYPE_CHECKING:
    import pandas as pd

    from rbflow.data.encoder import TableEncoder
    from rbflow.data.features import Encoder

Part = Literal["train", "test"]
TEST_ROWS, COLUMNS = "test.rows.parquet", "columns.json"
_ROW_ARRAYS: tuple[str, ...] = ("folds", "weights", "further_folds", "groups", "given", "pieces")
_ROW_ARRAYS += ("column_folds", "units", "times")


@dataclass(frozen=True)
class Dataset:
    """A table's. Arrays are read on demand, so that a stage holds only those that it uses."""

    folder: Path
    workspace: Workspace
    as_prepared: bool = False  # Whether to ignore what `embed` made, which may be of older rows.

    @staticmethod
    def of(workspace: Workspace) -> "Dataset":
        kinds = {"table": Dataset, "image": ImageDataset}
        return kinds[workspace.kind](workspace.output_of("prepare"), workspace)

    @staticmethod
    def resamples(workspace: Workspace) -> list["Dataset"]:
        """One data set for each fold of each repeat of the cross-validation."""
        splits = sorted((workspace.stages / "resamples").glob("split-*"))
        return [Dataset(folder, workspace) for folder in splits]

    @cached_property
    def about(self) -> dict[str, Any]:
        """kind, target, task, coding, labels, columns, layout and notes."""
        about = read_json(self.folder / "dataset.json")
        return about | read_json(file) if (file := self.encoded / COLUMNS).exists() else about

    @property
    def embedded(self) -> Path:
        """Where `embed` encodes the table again, if it has images."""
        return self.workspace.stages / "embed" / self.folder.name

    @property
    def encoded(self) -> Path:
        """The folder that has a table's encoder, cells and features."""
        if self.as_prepared or not self.waits_for_images:
            return self.folder
        if not self.embedded.is_dir():
            raise RBFlowError("The table's images are not embedded yet. Run `rbflow embed` first.")
        return self.embedded

    @cached_property
    def waits_for_images(self) -> bool:
        return bool(read_json(self.folder / "dataset.json").get("images"))

    @property
    def kind(self) -> str:
        return self.about["kind"]

    @property
    def labels(self) -> list[str]:
        """The training rows' classes, then any that only test rows have. None for numbers."""
        return self.about["labels"]

    @cached_property
    def targets(self) -> Targets:
        task = TASKS[self.about["task"]].from_dict(self.about["coding"])
        files = (self.folder / f"{name}.npy" for name in _ROW_ARRAYS)
        folds, *rest = (np.load(file) if file.exists() else None for file in files)
        assert folds is not None
        arrays: Any = dict(zip(_ROW_ARRAYS[1:], rest, strict=True))
        arrays["structure"] = Structure(**self.about["structure"])
        return Targets(task, self.y("train"), folds, self.about["target"], **arrays)

    def y(self, part: Part) -> NDArray[Any]:
        return np.load(self.folder / f"{part}.y.npy")

    def features(self, part: Part) -> NDArray[np.float32]:
        return np.load(features_file(self.encoded, part))

    def names(self, part: Part) -> NDArray[Any]:
        """Each row's number in its file, or its image's path."""
        names = np.load(self.folder / f"{part}.names.npy")
        if names.dtype.kind == "U":  # An added row has a name such as "2 of new.csv".
            return np.array([int(n) if n.isdecimal() else n for n in names.tolist()], object)
        return names

    def test_units(self) -> NDArray[np.intp] | None:
        """As in `Split`, or None if each test row is a unit."""
        return np.load(file) if (file := self.folder / "test.units.npy").exists() else None

    def test_rows(self) -> "pd.DataFrame | None":
        """A table's, as they were read, with only the columns that the model uses."""
        import pandas as pd

        if not (file := self.folder / TEST_ROWS).exists():
            return None
        rows = pd.read_parquet(file)
        rows.attrs["folder"] = str(self.workspace.root)
        return rows

    def report_choices(self, params: Params) -> tuple[list[str], Any]:
        """The columns of report.groups and the class of interest, as the data spells them."""
        from rbflow.data.tables.names import find_column

        asked, about = params.report, self.about
        if asked.groups and self.kind == "image":
            raise RBFlowError("report.groups names columns, and images have none. Set it to [].")
        header = [*(column["column"] for column in about["columns"]), about["target"]]
        file = Path(params.data.source).name
        groups = [find_column(name, header, "report.groups", file) for name in asked.groups]
        if (label := asked.class_of_interest) is not None:
            try:
                self.targets.task.code(label)
            except RBFlowError as error:
                raise RBFlowError(f"{error} Set report.class_of_interest.") from None
        return list(dict.fromkeys(groups)), label

    def test_features(self, encoder: Any) -> NDArray[np.float32]:
        """The test features under a fitted model's encoder, which training may have changed."""
        return self.features("test")

    def training_set(self, params: Params) -> TrainingSet:
        parts = self.features("train"), self.targets, self.names("train"), self.images("train")
        cells = read_cells(self.encoded) if self.kind == "table" else None
        return TrainingSet(self.encoder(params), *parts, cells)

    def encoder(self, params: Params) -> "Encoder":
        return read_encoder(self.encoded, params)

    def images(self, part: Part) -> Images | None:
        return None

    def plan(self, params: Params) -> Plan:
        plan = params.plan(fine_tune=False)
        return replace(plan, parameters=plan.parameters | self.about.get("unit", {}))


class ImageDataset(Dataset):
    def features(self, part: Part) -> NDArray[np.float32]:
        return np.load(features_file(self.workspace.output_of("embed"), part))

    def names(self, part: Part) -> NDArray[Any]:
        return np.array(self.images(part).sources)

    def test_features(self, encoder: Any) -> NDArray[np.float32]:
        from rbflow.data.images.embedding import encode_images

        return encode_images(encoder, self.images("test"))

    def encoder(self, params: Params) -> "Encoder":
        from rbflow.data.images.encoder import ImageEncoder

        return ImageEncoder.load(self.workspace.output_of("embed"), params.compute.device)

    def images(self, part: Part) -> Images:
        listed = self.workspace.read_manifest(self.folder / f"{part}.parquet")
        return Images(list(listed["path"]), list(listed["digest"]), self.workspace.cache)

    def plan(self, params: Params) -> Plan:
        pretrained = read_json(self.workspace.output_of("embed") / "encoder.json")["pretrained"]
        return params.plan(fine_tune=params.finetune.applies(pretrained))


def read_table(
    workspace: Workspace, params: Params, like: "tuple[pd.DataFrame, str] | None" = None
) -> "tuple[pd.DataFrame, str]":
    """data.source and its target's name or, given those as `like`, data.test_source."""
    import pandas as pd

    from rbflow.data.tables.reading import read_labelled

    source = workspace.sources[key := "test_source" if like else "source"]
    if "target" in source:
        table = pd.read_parquet(workspace.output_of("fetch") / f"{key}.parquet")
        report(*table.attrs.get("notes", []))
        return table, source["target"]
    group = [] if params.prepare.group is None else [params.prepare.group]
    (train, target), path = like or (None, params.data.target), workspace.locate(source["name"])
    return read_labelled(path, target, params.reading, like=train, keep_text=group)


def read_tables(workspace: Workspace, params: Params) -> "tuple[pd.DataFrame, pd.DataFrame, str]":
    """The tables that hold the training rows and the test rows, and the target's name."""
    train, target = source = read_table(workspace, params)
    test = read_table(workspace, params, source)[0] if params.data.test_source else train
    return train, test, target


def write_encoded(
    folder: Path, encoder: "TableEncoder", cells: "pd.DataFrame", **features: NDArray[np.float32]
) -> None:
    """A table's encoder, its training cells, and the features of each part."""
    from safetensors.numpy import save

    for part, x in features.items():
        np.save(features_file(folder, part), x)
    cells.to_parquet(folder / "cells.parquet")
    write_json(folder / "encoder.json", encoder.to_dict())
    arrays = {name: np.require(array, None, "C") for name, array in encoder.tensors().items()}
    (folder / "encoder.safetensors").write_bytes(save(arrays))
    roles = {"signs": list(encoder.roles.signs.items()), "exposures": encoder.roles.exposures}
    write_json(folder / COLUMNS, {"columns": encoder.summary(), "layout": encoder.layout, **roles})


def read_encoder(folder: Path, params: Params) -> "TableEncoder":
    from safetensors.numpy import load_file

    from rbflow.data.encoder import TableEncoder

    stored, tensors = read_json(folder / "encoder.json"), load_file(folder / "encoder.safetensors")
    return TableEncoder.from_dict(stored, tensors=tensors, device=params.compute.device)


def read_cells(folder: Path) -> "pd.DataFrame":
    import pandas as pd

    cells = pd.read_parquet(folder / "cells.parquet")
    return cells.astype(dict.fromkeys(cells.select_dtypes(exclude="number"), object))


def features_file(folder: Path, part: str) -> Path:
    return folder / f"{part}.features.npy"


def write_targets(
    folder: Path, targets: Targets, test: ArrayLike, units: ArrayLike | None, **about: Any
) -> None:
    """What tables and images have in common: coded targets, folds and the description."""
    import pandas as pd

    task, labels, coded = targets.task, [], np.asarray(test)
    coding = task.to_dict()
    if isinstance(task, Classification):
        classes = task.classes.tolist()
        labels = classes + sorted(set(coded.tolist()) - set(classes))
        coded = pd.Index(labels).get_indexer(test).astype(np.int64)
        coding = Classification(np.array(classes)).to_dict()
    np.save(folder / "train.y.npy", targets.y)
    np.save(folder / "test.y.npy", coded)
    arrays = {name: getattr(targets, name) for name in _ROW_ARRAYS} | {"test.units": units}
    for name, array in arrays.items():
        if array is not None:
            np.save(folder / f"{name}.npy", array)
    described = {"target": targets.name, "task": task.name, "coding": coding, "labels": labels}
    about["structure"] = asdict(targets.structure)
    write_json(folder / "dataset.json", described | about)
