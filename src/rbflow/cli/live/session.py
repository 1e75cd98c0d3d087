"""What one run of the server holds: the model as it now stands, its cases, and the user's files."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd

from rbflow.atomic import check_writable, current_folder
from rbflow.cli.arguments import open_model, workspace_of
from rbflow.cli.live import cases
from rbflow.cli.live.cases import Cases
from rbflow.cli.live.jobs import Jobs
from rbflow.cli.live.reviewed import Reviewed
from rbflow.cli.live.uploads import Uploads
from rbflow.cli.sources import Source
from rbflow.cli.training_rows import FileRows, workspace_around
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.display.wording import printable
from rbflow.inspection.identities import id_title
from rbflow.pipeline.recording import left_behind, unrecorded
from rbflow.pipeline.workspace import Workspace
from rbflow.storage import FILES, check_replaceable, is_edited
from rbflow.storage.save import model_digest
from rbflow.views.app.catalogue import Catalogue
from rbflow.views.app.mistakes import Unseen, scores

NO_EXAMPLES = "this model was saved without its training examples"


class Opened:
    """One version of the model. `training` has the rows of its examples, if those are at hand.

    `listings` are the cases on offer: those of FILE, and then those of the workspace.
    """

    def __init__(self, folder: Path, source: Source | None) -> None:
        self.digest, self.model = model_digest(folder), (model := open_model(folder))
        self.training, self._training_cases, self._root = None, None, workspace_of(folder)
        if model.encoder.groups:
            given = FileRows.read(model, source) if source else None
            own = given if given and given.positions else FileRows.of_workspace(model, folder)
            files = [given] if own is given else [given, own]
            found = [r and cases.of_rows(r, r.table.attrs.get("file", "the data")) for r in files]
            self.training, self._training_cases = own, found[-1]
        else:
            found = [cases.of_images(model, folder, source)] if source else []
            found.append(cases.of_images(model, folder, None))
        ids = self.training.example_ids if self.training else {}
        column = self.training.id_column if self.training else None
        titles = {at: id_title(column, own) for at, own in ids.items()}
        self.catalogue = Catalogue(model, titles)
        self.listings = [one for one in found if one and len(one.names)] or [self.examples]

    @cached_property
    def examples(self) -> Cases:
        return cases.of_examples(self.catalogue) if self.model.has_examples else Cases("")

    @cached_property
    def reviewed(self) -> Reviewed:
        return Reviewed(self.catalogue, self.examples, self._root)

    def example_files(self, row: int) -> dict[str, Path]:
        """A table's model keeps no usable path of an image, but its training file does."""
        index = int(self.model.examples.given(row))
        if self.training and self._training_cases:
            with suppress(KeyError):
                return self._training_cases.files_of(self.training.positions[index])
        return self.examples.files_of(row)

    def search(self, text: str) -> pd.Index:
        """The listing and position of each case that matches, the best first."""
        found = [one.search(text, self.catalogue.subject.target) for one in self.listings]
        return pd.concat(dict(enumerate(found))).sort_values(ascending=False, kind="stable").index

    def _unseen(self, own: Cases) -> Unseen | None:
        if own.unseen is None or not len(at := own.unseen[1]):
            return None
        targets = np.array(own.targets[at].tolist())
        origin = cases.unseen_origin(self.model, own, len(at))
        with suppress(RBFlowError), collected():  # An image may be broken.
            return Unseen(self.model.encoder.transform(own.unseen[0]), targets, origin)
        return None

    @cached_property
    def own_unseen(self) -> Unseen | None:
        return next(filter(None, map(self._unseen, self.listings)), None)

    def scores(self, like: "Opened | None" = None) -> dict[str, str]:
        """Also on each listing's cases that are new to this model, or to one that it is `like`."""
        found = (scores(self.catalogue, self._unseen(one)) for one in (like or self).listings)
        return {name: score for some in found for name, score in some.items()}


class Session:
    """`scratch` is a private folder for uploads and downloads."""

    def __init__(self, folder: Path, source: Source | None, scratch: Path) -> None:
        self.folder, self.source = folder, source
        self.uploads, self.jobs, self._lock = Uploads(scratch), Jobs(), Lock()
        self._stamp, self._opened = self._stamped(), Opened(folder, source)

    @property
    def opened(self) -> Opened:
        """The model is opened again once anything has replaced it, or its record of edits."""
        with self._lock:
            if (stamp := self._stamped()) not in (None, self._stamp):
                with collected():
                    self._opened, self._stamp = Opened(self.folder, self.source), stamp
            return self._opened

    def _stamped(self) -> list[tuple[int, int]] | None:
        with suppress(OSError):
            record = filter(Path.exists, filter(None, [self.edits_file]))
            found = map(Path.stat, [current_folder(self.folder) / FILES[0], *record])
            return [(one.st_ino, one.st_mtime_ns) for one in found]
        return None

    @property
    def workspace(self) -> Workspace | None:
        """The one that records this model's edits."""
        return Workspace(root, root) if (root := workspace_of(self.folder)) else None

    @property
    def edits_file(self) -> Path | None:
        return workspace.edits_file if (workspace := self.workspace) else None

    def notices(self) -> list[str]:
        """What in the workspace lacks this model's edits."""
        workspace = workspace_around(self.folder)
        if workspace and self.edits_file:
            return list(map(printable, left_behind(workspace)))
        return [self.caution()] if workspace and is_edited(self.folder) else []

    def caution(self) -> str:
        """Of a workspace's model whose edits are not recorded."""
        workspace = None if self.edits_file else workspace_around(self.folder)
        return printable(unrecorded(workspace, self.folder)) if workspace else ""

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
