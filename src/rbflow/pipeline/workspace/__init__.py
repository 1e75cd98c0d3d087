"""Where a pipeline's files are."""

import hashlib
import json
import os
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rbflow.atomic import atomic_file, atomic_folder, clear_abandoned
from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    import pandas as pd

NAMED_SOURCES = ("builtin:", "uci:", "torchvision:")  # Any other source is a path.


@dataclass
class Record:
    """What a stage measured and chose, for MLflow.

    It holds durations, so no stage depends on it. DVC caches it with the stage's other outputs,
    which lets `report` log a stage that was restored and not run.
    """

    metrics: dict[str, float] = field(default_factory=dict)
    choices: dict[str, Any] = field(default_factory=dict)
    run_id: str | None = None


@dataclass
class Edits:
    """edits.json. Rows are hashed by the `columns` of the first edit, so the data may gain more,
    and by the model's `inputs` too, so it may lose the others."""

    model: str | None = None  # The digest of the model that the last edit left.
    columns: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    edits: list[dict[str, Any]] = field(default_factory=list)

    @property
    def of_test_rows(self) -> list[dict[str, Any]]:
        return [edit for edit in self.edits if edit.get("test")]

    @property
    def digest(self) -> str | None:
        text = json.dumps([self.columns, self.inputs, self.edits])
        return hashlib.sha256(text.encode()).hexdigest() if self.edits else None


@dataclass(frozen=True)
class Workspace:
    """`folder` holds params.yaml and the outputs; `root` the user's data, caches and MLflow store.

    They differ when DVC runs an experiment in a temporary copy, which lacks ignored files.
    """

    folder: Path
    root: Path

    @classmethod
    def find(cls) -> "Workspace":
        """The workspace that the current folder is in."""
        here = Path.cwd()
        for folder in (here, *here.parents):
            if (folder / "params.yaml").is_file():
                return cls(folder, Path(os.environ.get("DVC_ROOT", folder)))
        raise RBFlowError(
            f"There is no params.yaml in {here} or above it. Change to a workspace, or make one "
            "with `rbflow init DIR --data SOURCE`."
        )

    @property
    def params_file(self) -> Path:
        return self.folder / "params.yaml"

    @property
    def stages(self) -> Path:
        return self.folder / "data" / "stages"

    @property
    def model(self) -> Path:
        return self.folder / "models" / "rbf"

    @property
    def final(self) -> Path:
        """The model on all rows."""
        return self.folder / "models" / "final"

    @property
    def reports(self) -> Path:
        return self.folder / "reports"

    @property
    def cache(self) -> Path:
        """Downloads, embeddings and checkpoints. DVC would delete them if they were outputs."""
        return self.root / ".rbflow"

    @property
    def edits_file(self) -> Path:
        return self.root / "edits.json"

    @property
    def added(self) -> Path:
        return self.root / "data" / "added"

    def edits(self) -> Edits:
        if not self.edits_file.exists():
            return Edits()
        with suppress(ValueError, TypeError):
            found = Edits(**read_json(self.edits_file))
            if all("add" in one or {"row", "was", "name"} <= {*one} for one in found.edits):
                return found
        raise RBFlowError(f"{self.edits_file} is damaged. Restore it from git, or delete it.")

    def save_edits(self, edits: Edits) -> None:
        """They are all that the model, as it now stands, has had."""
        write_json(self.edits_file, asdict(replace(edits, model=model_digest(self.model))))

    @property
    def model_is_recorded(self) -> bool:
        return self.edits().model == model_digest(self.model)

    def locate(self, path: str) -> Path:
        """A path from params.yaml or from `portable`."""
        return self.root / Path(path).expanduser()

    def portable(self, path: str | Path) -> str:
        """`path` as an output should hold it: the same in every clone, if it lies inside."""
        path = Path(path)
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def write_manifest(self, images: "pd.DataFrame", file: Path) -> None:
        images.assign(path=images["path"].map(self.portable)).to_parquet(file, index=False)

    def read_manifest(self, file: Path) -> "pd.DataFrame":
        import pandas as pd

        images = pd.read_parquet(file)
        return images.assign(path=[(self.root / path).as_posix() for path in images["path"]])

    @property
    def sources(self) -> dict[str, dict[str, Any]]:
        """What `fetch` found for "source" and any "test_source": name, kind and sha256."""
        return read_json(self.output_of("fetch") / "sources.json")

    @property
    def kind(self) -> str:
        return self.sources["source"]["kind"]

    def output_of(self, stage: str) -> Path:
        """The folder that `stage` wrote."""
        folder = self.model if stage == "train" else self.stages / stage
        if not folder.is_dir():
            raise RBFlowError(
                f"Stage {stage} has not run yet. Run `rbflow {stage}` first, or `dvc repro`."
            )
        return folder

    def writing(self, stage: str) -> AbstractContextManager[Path]:
        """An empty folder that becomes the output of `stage` if the block succeeds."""
        return atomic_folder(self.stages / stage)

    def clear_abandoned(self) -> None:
        """Remove the partial files of dead processes, also of outputs that no stage will write."""
        clear_abandoned(self.folder)
        for folder in self.stages, self.model.parent, self.reports, self.cache:
            for inner in folder, *folder.glob("[!.]*/"):
                clear_abandoned(inner)

    def record(self, stage: str) -> Record:
        path = self.stages / "records" / f"{stage}.json"
        return Record(**read_json(path)) if path.is_file() else Record()

    def save_record(self, stage: str, record: Record | None) -> None:
        if record is not None:
            write_json(self.stages / "records" / f"{stage}.json", asdict(record))


def model_digest(folder: Path) -> str | None:
    file = folder / "model.json"  # It holds the checksums of the model's other files.
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def shown(path: Path) -> str:
    """From the current folder, if it lies inside."""
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def is_first_worker() -> bool:
    """Under torchrun all workers compute, and only this one writes, prints and logs."""
    return os.environ.get("RANK", "0") == "0" or "LOCAL_RANK" not in os.environ


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_json(path: Path, value: Any) -> None:
    """The same bytes on every system, since DVC hashes them."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(json.dumps(value, indent=2).encode() + b"\n")
