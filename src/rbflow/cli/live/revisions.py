"""The model as it was before each edit from the page, with its record of edits and models/final."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rbflow.atomic import atomic_file, atomic_folder, locked
from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace import Workspace, model_digest
from rbflow.storage import FILES, check_replaceable

KEPT = 5


class Revisions:
    """A copy is named after the state that replaced it, so it can never undo anyone else's edit."""

    def __init__(self, store: Path, model: Path, workspace: Workspace | None) -> None:
        self.store, self.model = store / "earlier", model
        self.record = workspace.edits_file if workspace else None
        self.final = workspace.final if workspace else None

    @property
    def _previous(self) -> Path:
        files = filter(Path.is_file, filter(None, [self.model / FILES[0], self.record]))
        return self.store / hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:24]

    @property
    def can_restore(self) -> bool:
        return self._previous.is_dir()

    def copy(self, scratch: Path) -> None:
        """Call this while the model is locked."""
        present = (self.model / name for name in FILES)
        for file in filter(Path.is_file, filter(None, [*present, self.record])):
            shutil.copyfile(file, scratch / file.name)

    @contextmanager
    def keeping(self) -> Iterator[Path]:
        """Around an edit. It yields the folder for `copy`, which is kept if the edit succeeds."""
        self.store.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.store / "new"):
            with atomic_folder(self.store / "new") as scratch:
                yield scratch
            shutil.rmtree(self._previous, ignore_errors=True)
            (self.store / "new").rename(self._previous)
        copies = sorted(self.store.glob("[!.]*"), key=lambda copy: copy.stat().st_mtime_ns)
        for old in copies[:-KEPT]:
            shutil.rmtree(old)

    @contextmanager
    def keeping_final(self) -> Iterator[None]:
        """Around the fit of models/final that follows an edit. Its copy, which is empty if there
        was none, is named after the new one."""
        assert self.final
        with atomic_folder(kept := self._previous / "final") as scratch:
            for file in filter(Path.is_file, (self.final / name for name in FILES)):
                shutil.copyfile(file, scratch / file.name)
        yield
        kept.rename(kept.with_name(f"final-{model_digest(self.final)}"))

    def restore(self) -> None:
        with locked(self.model):
            if not (copy := self._previous).is_dir():
                raise RBFlowError(
                    "No earlier model can be brought back: this one was not made by an edit on "
                    "this page, or has changed since."
                )
            check_replaceable(self.model)
            if self.final and (kept := copy / f"final-{model_digest(self.final)}").is_dir():
                with locked(self.final):
                    _put_back(kept, self.final)
            _put_back(copy, self.model)
            if self.record and (copy / self.record.name).is_file():
                with atomic_file(self.record) as scratch:
                    shutil.copyfile(copy / self.record.name, scratch)
            elif self.record:
                self.record.unlink(missing_ok=True)
            shutil.rmtree(copy)


def _put_back(copy: Path, model: Path) -> None:
    check_replaceable(model)
    if not (copy / FILES[0]).exists():
        shutil.rmtree(model)
        return
    with atomic_folder(model) as scratch:
        for name in FILES:
            shutil.copyfile(copy / name, scratch / name)
