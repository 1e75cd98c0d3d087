"""An uploaded table, or uploaded images, scored as `rbflow predict` and `rbflow drift` would."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

from rbflow.cli.inspections import with_groups
from rbflow.cli.live.forms import embedded_images
from rbflow.cli.live.jobs import Tell
from rbflow.cli.live.session import Session
from rbflow.cli.live.uploads import TABLES, Upload
from rbflow.cli.predictions import write_predictions
from rbflow.cli.sources import Batch, Source
from rbflow.cli.training_rows import further_columns
from rbflow.data.images.decoding import decode
from rbflow.data.tables.reading import iter_rows
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.inspection.breakdown import COVERAGE
from rbflow.inspection.display.wording import count, listed
from rbflow.inspection.drift import drift
from rbflow.inspection.identities import id_column_of
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model
from rbflow.views.app import reasons, scored
from rbflow.views.app.catalogue import Json

MAX_ROWS, MAX_IMAGES = 200_000, 1000
MAX_UNPACKED = 500_000_000
REASONS, PREVIEWED = 3, 10
ROWS_A_STEP, IMAGES_A_STEP = 2000, 32


def score(session: Session, keys: list[str], tell: Tell) -> Json:
    model, files = (opened := session.opened).model, [session.uploads[key] for key in keys]
    if refusal := session.off().get("score"):
        raise RBFlowError(refusal)
    out = session.uploads.new_path(".csv")
    with collected() as findings:
        try:
            batches = (_rows if model.encoder.groups else _images)(model, files, tell)
            write_predictions(model, _telling(batches, tell), out, flag_novel=True, **_rules(model))
            tell("Comparing with the training data", 0.9)
            shift = drift(model, (X for X, _ in batches))
        except RBFlowError as error:
            raise RBFlowError(files[0].renamed(str(error))) from None
    title = files[0].name if len(files) == 1 else count(len(files), "image")
    stem = PurePosixPath(files[0].name).stem if model.encoder.groups else "images"
    head = pd.read_csv(out, dtype=str, keep_default_na=False, nrows=PREVIEWED)
    why = []
    if model.encoder.groups:
        tell("Explaining the first rows", 0.95)
        with collected():  # What is odd about them has been said.
            why = reasons.briefly(opened.catalogue, batches[0][0][:PREVIEWED], REASONS)
    return scored.summary(opened.catalogue.subject, shift, head[: len(why) or None], why) | {
        "title": title,
        "findings": [files[0].renamed(text) for text in findings],
        "download": session.uploads.offer_download(out, f"{stem}-predictions.csv"),
    }


def _rules(model: Model) -> dict[str, Any]:
    rules: dict[str, Any] = {"reasons": min(REASONS, len(model.encoder.groups)) or None}
    if not model.task.has_classes:
        with suppress(RBFlowError):  # There may be too few held-out rows.
            model.intervals(model.centers[:1], COVERAGE)
            rules["coverage"] = COVERAGE
    return rules


def _telling(batches: list[Batch], tell: Tell) -> Iterator[Batch]:
    done, total = 0, sum(len(ids) for _, ids in batches)
    for batch in batches:
        tell(f"Predicting: {done:,} of {total:,}", 0.3 + 0.6 * done / total)
        yield batch
        done += len(batch[1])


def _rows(model: Model, files: list[Upload], tell: Tell) -> list[Batch]:
    if len(files) > 1 or (file := files[0]).path.suffix not in TABLES:
        raise RBFlowError(f"Give one table, as a {listed(list(TABLES), ' or ')} file.")
    tell(f"Reading {file.name}", 0.05)
    with suppress(BadZipFile), ZipFile(file.path) as packed:
        if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED:
            raise _over(f"{MAX_UNPACKED // 1_000_000} MB when unpacked")
    frames, rows = [], 0
    source = with_groups(model, Source(file.path, file.path))
    further = [*further_columns(model, source), *source.ids]
    for frame in iter_rows(file.path, table_encoder(model, "Rows"), keep_text=further):
        if (rows := rows + len(frame)) > MAX_ROWS:
            raise _over(f"{MAX_ROWS:,} rows")
        frames += [frame[at : at + ROWS_A_STEP] for at in range(0, len(frame), ROWS_A_STEP)]
    named = id_column_of(model, frames[0])
    return [(X, X[[named]] if named else X.index.to_frame(name="row")) for X in frames]


def _images(model: Model, files: list[Upload], tell: Tell) -> list[Batch]:
    if len(files) > MAX_IMAGES:
        raise _over(f"{MAX_IMAGES:,} images")
    found = []
    for start in range(0, len(files), IMAGES_A_STEP):
        tell(f"Reading images: {start:,} of {len(files):,}", 0.3 * start / len(files))
        if some := list(filter(_is_readable, files[start : start + IMAGES_A_STEP])):
            X = embedded_images(model.encoder, [one.path for one in some])
            found.append((X, pd.DataFrame({"file": [one.name for one in some]})))
    if not found:
        raise RBFlowError("This model takes images, such as JPEG or PNG files, and got none.")
    return found


def _is_readable(file: Upload) -> bool:
    try:
        decode(file.path, 16)
    except RBFlowError:
        report(f"{file.name} cannot be read as an image, and was left out.")
        return False
    return True


def _over(limit: str) -> RBFlowError:
    return RBFlowError(f"That is over the limit of {limit}. Use `rbflow predict` for it.")
