"""Published sets of images, fetched once and kept as image files in the cache."""

import json
import shutil
import sys
import tarfile
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from PIL import Image

from rbflow.atomic import atomic_file
from rbflow.data.sources import socket_timeout
from rbflow.errors import RBFlowError, suggestion
from rbflow.progress import progress

DIGITS = "builtin:digit-images"
TIMEOUT_SECONDS = 30.0

_TRAIN_FLAG = {"train": {"train": True}, "test": {"train": False}}
_THREE_SPLITS = {name: {"split": name} for name in ("train", "val", "test")}
# For each set, the arguments that select each of its splits.
TORCHVISION: dict[str, dict[str, Any]] = {
    "CIFAR10": _TRAIN_FLAG,
    "CIFAR100": _TRAIN_FLAG,
    "FashionMNIST": _TRAIN_FLAG,
    "MNIST": _TRAIN_FLAG,
    "OxfordIIITPet": {"train": {"split": "trainval"}, "test": {"split": "test"}},
    "Flowers102": _THREE_SPLITS,
    "FGVCAircraft": _THREE_SPLITS,
}

Row = tuple[Path, str, str]


def is_published(source: str) -> bool:
    return source == DIGITS or source.startswith("torchvision:")


def fetch(source: str, cache: Path) -> list[Row]:
    """(path, label, split) for each image. Only the first call downloads or imports anything."""
    name = source.partition(":")[2]
    if source != DIGITS and name not in TORCHVISION:
        raise RBFlowError(
            f"{source} is not a set that rbflow knows.{suggestion(name, TORCHVISION)} "
            f"data.source takes {', '.join(f'torchvision:{known}' for known in TORCHVISION)}."
        )
    folder = cache / "images" / name
    folder.mkdir(parents=True, exist_ok=True)
    index = folder / "index.json"  # Written last: without it, the folder is unfinished.
    with FileLock(folder / ".lock"):
        if not index.exists():
            rows = _digits(folder) if source == DIGITS else _torchvision(name, folder)
            listed = [(path.relative_to(folder).as_posix(), *rest) for path, *rest in rows]
            with atomic_file(index) as scratch:
                scratch.write_text(json.dumps(listed), encoding="utf-8")
    listed = json.loads(index.read_text(encoding="utf-8"))
    return [(folder / path, label, split) for path, label, split in listed]


def _digits(folder: Path) -> Iterator[Row]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)
    for path, label in zip(_as_files(pixels, folder / "all"), digits.target, strict=True):
        yield path, str(label), ""


def _torchvision(name: str, folder: Path) -> Iterator[Row]:
    for split, selection in TORCHVISION[name].items():
        dataset = _download(name, folder / "download", selection)
        if hasattr(dataset, "data"):
            paths, codes = _as_files(np.asarray(dataset.data), folder / split), dataset.targets
        else:  # Sets of images keep their file names private; copying the images would lose them.
            paths = dataset._images if name == "OxfordIIITPet" else dataset._image_files
            codes = dataset._labels
        for path, code in zip(paths, codes, strict=True):
            yield Path(path), dataset.classes[code], split


def _download(name: str, root: Path, selection: dict[str, Any]) -> Any:
    from torchvision import datasets

    supplied = root.exists()
    try:
        with socket_timeout(TIMEOUT_SECONDS), redirect_stdout(sys.stderr):
            return getattr(datasets, name)(root, download=True, **selection)
    except (OSError, RuntimeError, EOFError, HTTPException, tarfile.TarError) as error:
        if not supplied:  # torchvision would take a half-extracted folder for a whole one.
            shutil.rmtree(root, ignore_errors=True)
        raise RBFlowError(
            f"torchvision:{name} could not be fetched: {' '.join(str(error).split())} "
            f"Check the network, or put the set in {root} as torchvision lays it out."
        ) from error


def _as_files(images: np.ndarray, folder: Path) -> Iterable[Path]:
    folder.mkdir(exist_ok=True)
    for number, pixels in enumerate(progress(images, "Unpacking images")):
        path = folder / f"{number:05}.png"
        Image.fromarray(pixels).save(path, compress_level=1)
        yield path
