"""Outputs that appear whole or not at all, with the permissions of what they replace."""

import glob
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rbflow.errors import RBFlowError, naming_exhaustion


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    with _scratch(path := Path(path)) as scratch:
        if path.is_file():
            scratch.touch(0o600)
        yield scratch
        with suppress(FileNotFoundError):
            shutil.copymode(path, scratch)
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
        scratch.mkdir(0o700 if path.exists() else 0o777)
        yield scratch
        try:
            if path.exists():
                _copy_modes(path, scratch)
                path.rename(previous)
            scratch.rename(path)
        finally:
            if previous.exists() and not path.exists():
                previous.rename(path)
            _remove(previous)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process holds `path`, so that it can be read, changed and replaced."""
    from filelock import FileLock

    check_writable(path := path.resolve())
    with FileLock(file := path.with_name(f".partial-lock-{path.name}")):
        try:
            yield
        finally:
            with suppress(OSError):  # A waiter then locks a new file. Windows deletes it later.
                file.unlink()


def check_writable(path: Path) -> None:
    """A rename would get past the permissions of `path`, and root past any, so they are read."""
    for part in path, *path.glob("*"):
        with suppress(FileNotFoundError):
            if not (part.stat().st_mode & stat.S_IWUSR and os.access(part, os.W_OK)):
                raise RBFlowError(f"{part} is read-only. Make it writable, or write elsewhere.")


def current_folder(path: Path) -> Path:
    """`path` or, while it is being replaced, its last whole version."""
    previous = _previous(path.resolve())
    return previous if previous.exists() and not path.exists() else path


def clear_abandoned(folder: Path, name: str = "*") -> None:
    """A scratch path holds its process's id, by which a live writer's is told from a dead one's."""
    for path in folder.glob(f".partial-{'[0-9a-f]' * 8}-{name}"):
        from psutil import pid_exists

        if not pid_exists(int(path.name[9:17], 16)):
            with suppress(OSError):  # It may be another user's.
                _remove(path)


def _previous(path: Path) -> Path:
    return path.parent / f".partial-previous-{path.name}"


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    check_writable(path)
    with naming_exhaustion(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(path.parent, glob.escape(path.name))
        _remove(scratch := path.with_name(f".partial-{os.getpid():08x}-{path.name}"))
        try:
            yield scratch
        finally:
            _remove(scratch)


def _copy_modes(old: Path, new: Path) -> None:
    """A file that has no namesake is as private as the most private of the old ones."""
    modes = {file.name: file.stat().st_mode for file in old.iterdir() if file.is_file()}
    for file in filter(Path.is_file, new.iterdir() if modes else ()):
        file.chmod(stat.S_IMODE(modes.get(file.name, min(modes.values()))))
    shutil.copymode(old, new)


def _remove(path: Path) -> None:
    with suppress(FileNotFoundError):
        if path.is_dir():
            with suppress(PermissionError):
                path.chmod(0o700)  # Nothing can be deleted from a read-only folder.
            shutil.rmtree(path)
        else:
            path.unlink()
