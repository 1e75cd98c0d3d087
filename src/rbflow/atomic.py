"""Outputs that appear whole or not at all."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder that replaces `path` if the block succeeds. One writer at a time.

    No portable call swaps two folders, so the old one steps aside first. If a writer is killed
    between the two renames, the next one puts it back.
    """
    path = Path(path).resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    previous = path.with_name(f".partial-previous-{path.name}")
    if previous.exists() and not path.exists():
        previous.rename(path)
    for abandoned in path.parent.glob(f".partial-{'?' * 8}-{glob.escape(path.name)}"):
        shutil.rmtree(abandoned, ignore_errors=True)
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    scratch.mkdir()
    try:
        yield scratch
        if path.exists():
            path.rename(previous)
        scratch.rename(path)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
