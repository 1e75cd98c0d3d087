"""From a manifest to training and test images that all decode."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.copies import can_be_spared
from rbflow.data.images import Images
from rbflow.data.images.decoding import located, pixel_digest
from rbflow.data.images.manifests import path_columns
from rbflow.data.images.memo import remembered
from rbflow.data.splits import Split
from rbflow.errors import ListingError, RBFlowError
from rbflow.findings import report
from rbflow.progress import progress


@dataclass(frozen=True)
class ImageSplit:
    """`folds` marks the given validation images among `train`, and is None if there are none."""

    train: pd.DataFrame
    test: pd.DataFrame
    folds: NDArray[np.int64] | None
    notes: list[str]


def split_images(
    manifest: pd.DataFrame,
    cache: Path,
    *,
    skip_broken: bool = False,
    test_fraction: float = 0.3,
    seed: int = 0,
    ordered: bool = False,
    stratify: Callable[[Any], NDArray[Any]] = np.asarray,
) -> ImageSplit:
    """Check every image, then split. The test set has no copy of a training image."""
    pictures = _picture_digests(list(manifest["path"]), list(manifest["digest"]), cache)
    skipped = list(manifest["path"][pictures == ""])
    notes = []
    if skipped and not skip_broken:
        remedy = "Repair or remove them, or set prepare.skip_broken in params.yaml."
        raise unreadable(skipped, len(manifest), remedy)
    if skipped:
        notes.append(f"Skipped {_count(skipped)} that cannot be read: {_some(skipped)}.")
    usable = manifest.assign(picture=pictures)[pictures != ""]
    if usable.empty:
        raise RBFlowError(f"No image can be read. {_fault(skipped[0]) if skipped else ''}")

    train, test, folds = given_split(usable)
    copied = train["picture"].isin(test["picture"]).to_numpy()
    if test.empty or not can_be_spared(copied, train["path"], "image"):
        usable, folds = usable if test.empty else train, None
        times = np.arange(len(usable)) if ordered else None
        split = Split.of(stratify(usable["label"]), usable["picture"], times=times)
        tested = split.test_rows(test_fraction, seed)
        train, test = usable[~tested], usable[tested]
    else:
        train, folds = train[~copied], None if folds is None else folds[~copied]
    if (test["split"] == "val").all():
        notes.append(
            "There are no labelled test images, so the validation images are the test set."
        )
    train, test = train.reset_index(drop=True), test.reset_index(drop=True)
    return ImageSplit(train, test, folds, notes + repeats(train, test))


def given_split(
    manifest: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame, NDArray[np.int64] | None]:
    """(train, test, folds) as the source lays them out. With no test/, val/ is the test set."""
    splits = manifest["split"]
    tested = splits == ("test" if (splits == "test").any() else "val")
    validated = (splits[~tested] == "val").to_numpy()
    folds = np.where(validated, 0, -1) if validated.any() else None
    return manifest[~tested], manifest[tested], folds


def check_images(images: Images, labels: Sequence[Any], test: pd.DataFrame | None = None) -> None:
    """Raise one error that lists every broken file, and report `repeats`. `test` is a manifest."""
    sources, digests, cache = images
    files = [isinstance(image, str | os.PathLike) for image in sources]
    names = [os.fspath(s) if files[at] else f"image {at + 1}" for at, s in enumerate(sources)]
    train = pd.DataFrame({"path": names, "label": labels, "picture": digests})
    on_disk = list(compress(names, files)), list(compress(digests, files))
    train.loc[files, "picture"] = _picture_digests(*on_disk, cache)
    if broken := list(train["path"][train["picture"] == ""]):
        raise unreadable(broken, len(sources), "Repair them, or leave them out.")
    if test is not None:
        test = test.assign(
            picture=_picture_digests(list(test["path"]), list(test["digest"]), cache)
        )
    report(*repeats(train, train[:0] if test is None else test))


def repeats(train: pd.DataFrame, test: pd.DataFrame) -> list[str]:
    """Findings about images with the same `picture`."""
    notes = []
    if repeated := list(test["path"][test["picture"].isin(train["picture"])]):
        notes.append(
            f"The test set has {_count(repeated)} identical to a training image, which flatters "
            f"every model: {_some(repeated)}."
        )
    torn = train.groupby("picture")["label"].transform("nunique") > 1
    if disputed := list(train[torn].sort_values("picture", kind="stable")["path"]):
        notes.append(f"Identical training images have different labels: {_some(disputed)}.")
    if copies := list(train["path"][train["picture"].duplicated() & ~torn]):
        notes.append(
            f"The training set has {_count(copies)} identical to an earlier one: {_some(copies)}."
        )
    return notes


def broken_images(paths: Sequence[str]) -> list[str]:
    """Those of `paths` that do not decode, for a caller that has no cache."""
    return [path for path in progress(paths, "Checking images") if not _picture_digest(path)]


def without_broken(table: pd.DataFrame) -> pd.DataFrame:
    """The table of a file, with an empty cell for each image that cannot be read."""
    folder = Path(table.attrs.get("folder", ""))
    for name in path_columns(table, folder):
        paths = table[name].map(lambda cell: located(cell, folder).as_posix(), "ignore")
        if (broken := paths.isin(broken_images(paths.dropna().unique().tolist()))).any():
            report(
                f"Left out {broken.sum():,} image(s) in {name!r} that cannot be read, the first at "
                f"row {broken.idxmax()}. Their rows stay, with no image."
            )
            table = table.assign(**{name: table[name].mask(broken)})
    return table


def unreadable(paths: list[str], total: int, remedy: str) -> RBFlowError:
    faults = "".join(f"\n  {_fault(path)}" for path in paths)
    return ListingError(f"{len(paths):,} of {total:,} images cannot be read. {remedy}{faults}")


def _picture_digests(paths: list[str], digests: list[str], cache: Path) -> NDArray[np.str_]:
    """A hash of each image's pixels, or "" if it is broken. Only decoding finds a cut-off JPEG."""

    def decode(positions: list[int]) -> list[bytes]:
        return [_picture_digest(paths[at]) for at in progress(positions, "Checking images")]

    found = remembered(cache / "image-checks.sqlite", digests, decode)
    return np.array([value.hex() for value in found], dtype=str)


def _picture_digest(path: str) -> bytes:
    try:
        return pixel_digest(path, at_least=256)
    except RBFlowError:
        return b""


def _fault(path: str) -> str:
    try:
        pixel_digest(path, at_least=256)
    except RBFlowError as error:
        return f"{str(error).rstrip('.')}."
    return f"{path} changed while it was being checked."


def _count(paths: list[str]) -> str:
    return "1 image" if len(paths) == 1 else f"{len(paths):,} images"


def _some(paths: list[str]) -> str:
    names = ["/".join(Path(path).parts[-2:]) for path in paths[:5]]
    return ", ".join(names) + (f" and {len(paths) - 5:,} more" if len(paths) > 5 else "")
