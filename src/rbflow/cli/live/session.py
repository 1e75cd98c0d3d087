"""What one run of the server holds: the model as it now stands, its cases, and the user's files."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from rbflow.atomic import check_writable, current_folder
from rbflow.cli.arguments import open_model, workspace_of
from rbflow.cli.live import cases
from rbflow.cli.live.cases import Cases
from rbflow.cli.live.jobs import Jobs
from rbflow.cli.live.uploads import Uploads
from rbflow.cli.sources import Source
from rbflow.cli.training_rows import FileRows
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.storage import FILES, check_replaceable
from rbflow.storage.save import model_digest
from rbflow.views.app.catalogue import Catalogue
from rbflow.views.app.mistakes import Unseen

NO_EXAMPLES = "this model was saved without its training examples"


class Opened:
    """One version of the model. `training` has the rows of its examples, if those are at hand."""

    def __init__(self, folder: Path, source: Source | None) -> None:
        self.digest, self.model = model_digest(folder), (model := open_model(folder))
        found, self.training = None, None
        if model.encoder.groups:
            given = FileRows.read(model, source) if source else None
            own = given if given and given.positions else FileRows.of_workspace(model, folder)
            if rows := given or own:
                found = cases.of_rows(rows, rows.table.attrs.get("file", "the data"))
            self.training = own
        else:
            found = cases.of_images(model, folder, source)
        ids = self.training.example_ids if self.training else {}
        titles = {at: cases.row_title(self.training, own) for at, own in ids.items()}  # type: ignore[arg-type]
        self.catalogue = Catalogue(model, titles)
        self.cases = found if found and len(found.names) else self.examples

    @cached_property
    def examples(self) -> Cases:
        if not self.model.has_examples:
            return Cases("")
        titles = list(map(self.catalogue.title, range(len(self.model.examples.labels))))
        return cases.of_examples(self.model, titles)

    def example_files(self, row: int) -> dict[str, Path]:
        """A table's model keeps no usable path of an image, but its training file does."""
        index = int(self.model.examples.given(row))
        if self.training and self.cases.cells is self.training.cells:
            with suppress(KeyError):
                return self.cases.files_of(self.training.positions[index])
        return self.examples.files_of(row)

    def unseen(self, like: "Opened | None" = None) -> Unseen | None:
        """The cases that were new to this model, or to one that it is compared with."""
        own = (like or self).cases
        if own.unseen is None or not len(at := own.unseen[1]):
            return None
        targets = np.array(own.targets[at].tolist())
        origin = cases.unseen_origin(self.model, own, len(at))
        with suppress(RBFlowError), collected():  # An image may be broken.
            return Unseen(self.model.encoder.transform(own.unseen[0]), targets, origin)
        return None

    @cached_property
    def own_unseen(self) -> Unseen | None:
        return self.unseen()


class Session:
    """`scratch` is a private folder for uploads and downloads."""

    def __init__(self, folder: Path, source: Source | None, scratch: Path) -> None:
        self.folder, self.source = folder, source
        self.uploads, self.jobs, self._lock = Uploads(scratch), Jobs(), Lock()
        self._stamp, self._opened = self._stamped(), Opened(folder, source)

    @property
    def opened(self) -> Opened:
        """The model is opened again once anything has replaced it."""
        with self._lock:
            if (stamp := self._stamped()) not in (None, self._stamp):
                with collected():
                    self._opened, self._stamp = Opened(self.folder, self.source), stamp
            return self._opened

    def _stamped(self) -> tuple[int, int] | None:
        with suppress(OSError):
            found = (current_folder(self.folder) / FILES[0]).stat()
            return found.st_ino, found.st_mtime_ns
        return None

    @property
    def edits_file(self) -> Path | None:
        return root / "edits.json" if (root := workspace_of(self.folder)) else None

    def off(self) -> dict[str, str]:
        """The parts that this model cannot serve, and why."""
        opened, found = self.opened, {}
        model, controls = opened.model, opened.catalogue.controls
        if not model.has_examples:
            found["review"] = f"Reviewing labels is off, since {NO_EXAMPLES}."
            found["examples"] = f"Real examples cannot be shown, since {NO_EXAMPLES}."
        elif objection := self._objection():
            found["apply"] = f"Your decisions are saved, but applying them is off. {objection}"
        if not any(one.movable for one in controls):
            found["changes"] = "The search for a change is off, since it alters no image or text."
        if model.encoder.groups and any(one.kind == "picture" for one in controls):
            found["score"] = (
                "Scoring a file is off, since this model's rows name image files, and the page "
                "opens no file that an upload names. Use `rbflow predict`."
            )
        return found

    def _objection(self) -> str:
        try:
            check_replaceable(self.folder)
            for path in filter(None, [self.folder, self.edits_file]):
                check_writable(path)
        except RBFlowError:
            return "The model is read-only, or shares its folder with other files."
        writable = os.access(self.folder.resolve().parent, os.W_OK)
        return "" if writable else "The folder around the model is read-only."
