"""Outputs that appear whole or not at all. What a killed writer left is cleared by the next."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rbflow.errors import naming_exhaustion


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    with _scratch(path := Path(path)) as scratch:
        yield scratch
        scratch.replace(path)


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` if the block succeeds. One writer at a time.

    No portable call swaps two folders, so the old one steps aside first. If a writer is killed
    between the two renames, `current_folder` finds the old one, and the next writer puts it back.
    """
    path = Path(path).resolve()
    if (found := current_folder(path)) != path:
        found.rename(path)
    _remove(previous := _previous(path))
    with _scratch(path) as scratch:
        scratch.mkdir()
        yield scratch
        if path.exists():
            path.rename(previous)
        try:
            scratch.rename(path)
        except BaseException:
            with suppress(OSError):
                previous.rename(path)
            raise
        _remove(previous)


def current_folder(path: Path) -> Path:
    """`path` or, while it is being replaced, its last whole version."""
    previous = _previous(path.resolve())
    return previous if previous.exists() and not path.exists() else path


def _previous(path: Path) -> Path:
    return path.parent / f".partial-previous-{path.name}"


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """Its name holds this process's id, by which a live writer's is told from a dead one's."""
    scratch = path.with_name(f".partial-{os.getpid():08x}-{path.name}")
    with naming_exhaustion(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for other in path.parent.glob(f".partial-{'[0-9a-f]' * 8}-{glob.escape(path.name)}"):
            from psutil import pids

            if other == scratch or int(other.name[9:17], 16) not in pids():
                _remove(other)
        try:
            yield scratch
        finally:
            _remove(scratch)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
