"""Stage 1: find or download the data, and note its hash.

DVC runs this stage every time, since `builtin:iris` or `uci:53` is no path that it could watch.
So it is quick, and it writes the same bytes for the same data.
"""

import hashlib
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rbflow.errors import RBFlowError, suggestion
from rbflow.findings import collected, report
from rbflow.pipeline.workspace import NAMED_SOURCES, Workspace, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.pipeline.workspace.params_file import mend_for_dvc
from rbflow.pipeline.workspace.stamps import write_stamps

if TYPE_CHECKING:
    import pandas as pd

_NAMED_IMAGES = ("builtin:digit-images", "torchvision:")


def run(workspace: Workspace, params: Params) -> None:
    mend_for_dvc(workspace)
    workspace.clear_abandoned()
    with workspace.writing("stamps") as folder:
        write_stamps(folder, params, _weights_hash(workspace, params))
    with workspace.writing("fetch") as folder:
        copy = folder / "source.parquet"
        found = {"source": _fetch(params.data.source, copy, workspace, params, params.task)}
        if (test := params.data.test_source) is not None:
            # A test table may have no header, and is only read beside the training table.
            first, copy = found["source"], folder / "test_source.parquet"
            task = first.get("task", params.task) if first["kind"] == "image" else None
            found["test_source"] = _fetch(test, copy, workspace, params, task)
        if len({entry["kind"] for entry in found.values()}) > 1:
            raise RBFlowError("data.source and data.test_source must both be tables, or images.")
        _check_split(found["source"]["kind"], params)
        write_json(folder / "sources.json", found)
    for entry in found.values():
        print(f"{entry['name']}: sha256 {entry['sha256'][:12]}")


def check_exists(path: Path, key: str) -> None:
    if not path.exists():
        near = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise RBFlowError(
            f"There is no file or folder {path}.{suggestion(path.name, near)} Set {key} to a "
            "path, builtin:NAME, uci:ID or torchvision:NAME."
        )


def _check_split(kind: str, params: Params) -> None:
    repeats = params.cross_validation.repeats
    of_tables = {"prepare.time": params.prepare.time not in (None, "auto")}
    of_tables |= {
        f"train.{key}": getattr(params.train, key) for key in ("exposure", "monotonic_cst")
    }
    for key in (key for key, given in of_tables.items() if given and kind == "image"):
        raise RBFlowError(f"{key} names a table's columns, and images have none. Leave it out.")
    if kind == "image" and params.prepare.group not in (None, "auto"):
        raise RBFlowError(
            "prepare.group is for tables. Put each group's images in train/ or in test/ instead."
        )
    if kind == "image" and params.data.weight is not None:
        raise RBFlowError("data.weight is for tables. For images, set train.class_weight.")
    if repeats and (kind == "image" or params.prepare.ordered):
        raise RBFlowError(
            "Cross-validation is for tables whose rows may be shuffled, not for images or "
            "prepare.ordered. Set cross_validation.repeats to 0."
        )


def _weights_hash(workspace: Workspace, params: Params) -> str | None:
    if params.weights_file is None:
        return None
    files = [workspace.locate(params.weights_file)]
    if params.weights_file == params.embed.backbone:  # It tells the architecture.
        files.append(files[0].with_name("config.json"))
    return " ".join(file_hash(file) for file in files if file.is_file())  # `embed` reports a lack.


def _fetch(
    source: str, copy: Path, workspace: Workspace, params: Params, task: str | None
) -> dict[str, Any]:
    """A user's table stays where it is. Other tables, and lists of images, go to `copy`.

    A table may be a list of images only if there is a `task` for them, which may be "auto".
    """
    path = None if source.startswith(NAMED_SOURCES) else workspace.locate(source)
    if path:
        check_exists(path, f"data.{copy.stem} in params.yaml")
    if path.is_dir() if path else source.startswith(_NAMED_IMAGES):
        from rbflow.data.images.manifests import list_images

        images = list_images(path or source, workspace.cache)
    elif path:
        entry = {"name": source, "kind": "table", "sha256": file_hash(path)}
        if not (listing := _listing_images(path, entry["sha256"], workspace, params, task)):
            return entry
        if not task or (images := _images_alone(*listing, path, workspace, params, task)) is None:
            return entry | _beside_images(*listing, path, workspace, params)
    else:
        table, target = _named_table(source, workspace, params)
        table.to_parquet(copy)
        return {"name": source, "kind": "table", "sha256": _content_hash(table), "target": target}
    workspace.write_manifest(images, copy)
    digest = _content_hash(images.drop(columns="path"))
    task = images.attrs.get("task")
    return {"name": source, "kind": "image", "sha256": digest} | ({"task": task} if task else {})


def _named_table(source: str, workspace: Workspace, params: Params) -> tuple["pd.DataFrame", str]:
    scheme, _, name = source.partition(":")
    data = params.data
    if scheme == "uci":
        from rbflow.data.sources.uci import fetch_uci

        if not name.isdecimal() or not int(name):
            raise RBFlowError(f"A UCI source is its number, as in uci:53; got {source!r}.")
        asked = params.prepare
        return fetch_uci(
            int(name),
            workspace.cache,
            data.target,
            timeout=data.timeout,
            retries=data.retries,
            options=params.reading,
            group=asked.group,
            keep=[
                *asked.keep,
                *asked.drop,
                *asked.categorical,
                *asked.text,
                *filter(None, [data.weight]),
            ],
        )
    from rbflow.data.sources.builtin import builtin_table

    table, target = builtin_table(name)
    if params.reading.missing:
        report(f"data.missing has no effect on {source}, which is not read from a file.")
    if data.target not in (None, target):
        raise RBFlowError(
            f"The target of {source} is {target!r}, not {data.target!r}. "
            "Set data.target to null in params.yaml."
        )
    return table, target


def _listing_images(
    path: Path, digest: str, workspace: Workspace, params: Params, task: str | None
) -> tuple["pd.DataFrame", str] | None:
    """The table at `path` and its target, if it names images."""
    column = params.data.image_column
    if not params.prepare.images and (column in ("auto", None) or not task):
        # A table that was found to be ordinary is remembered: a workbook is slow to open.
        asked = hashlib.sha256(repr((digest, params.reading)).encode()).hexdigest()
        ordinary = workspace.cache / "tables" / asked
        if ordinary.exists() or not _names_an_image(path, params):
            ordinary.mkdir(parents=True, exist_ok=True)
            return None
    from rbflow.data.tables.reading import read_labelled

    with collected():  # `prepare` or `_images_alone` reports what is odd about it.
        return read_labelled(path, params.data.target, params.reading)


def _beside_images(
    table: "pd.DataFrame", target: str, path: Path, workspace: Workspace, params: Params
) -> dict[str, Any]:
    """A hash of a table's images, any column of splits, and those to set aside."""
    from rbflow.data.images.decoding import located
    from rbflow.data.images.manifests import file_digests, path_columns, split_column
    from rbflow.data.tables.names import locate

    named = [table.columns[at] for at in locate(params.prepare.images, list(table)).values()]
    if not (columns := [*named, *path_columns(table.drop(columns=target), path.parent)]):
        return {}
    if params.data.image_column is None and not named:
        return {"aside": columns}
    files = [located(cell, path.parent) for name in columns for cell in table[name].dropna()]
    digest = hashlib.sha256("".join(file_digests(files, workspace.cache)).encode()).hexdigest()
    split = split_column(table.drop(columns=target))
    return {"images": digest} | ({"split": split, "aside": [split]} if split else {})


def _has_other_inputs(table: "pd.DataFrame", target: str, params: Params) -> bool:
    """Whether a model would use more of the table than one column of images."""
    from rbflow.data.columns.overrides import ROLES
    from rbflow.data.encoder import TableEncoder
    from rbflow.data.images.manifests import split_column

    roles = {name: getattr(params.prepare, name) for name in ROLES}
    inputs = table.drop(columns=target)
    roles["drop"] = [*roles["drop"], *filter(None, [split_column(inputs)])]
    with collected():
        used = TableEncoder.fit(inputs, **roles).used
    return len(used) > 1 or not used[0].names_files


def _images_alone(
    table: "pd.DataFrame", target: str, path: Path, workspace: Workspace, params: Params, task: str
) -> "pd.DataFrame | None":
    """The manifest of a table that only lists images and labels, or is asked to."""
    from rbflow.data.images.manifests import list_table_images, path_columns
    from rbflow.data.targets import measurements
    from rbflow.pipeline.targets import choose_task, image_inputs

    if (column := params.data.image_column) is None or params.prepare.images:
        return None
    found = column == "auto" and path_columns(table.drop(columns=target), path.parent)
    if found and _has_other_inputs(table, target, params):
        return None
    if (images := list_table_images(table, target, path.parent, workspace.cache, column)) is None:
        return None
    report(*table.attrs["notes"])
    # Settled here, where the table's spelling and its row numbers are known.
    if task == "auto":
        task = choose_task(table[target], task, image_inputs(list(images["path"]))).name
    if task == "regression":
        values = measurements(table[target], "Correct or empty the cell, or set data.task.")
        images = images.assign(label=list(map(str, values.tolist())))
    images.attrs = {"task": task}
    return images


def _names_an_image(path: Path, params: Params) -> bool:
    """Whether a cell in the table's first rows does. It saves reading a large table twice."""
    from rbflow.data.images.decoding import is_image
    from rbflow.data.tables.formats import open_table

    known = [] if params.data.target is None else [params.data.target]
    with open_table(path, params.reading, known) as table:
        columns = [column for block in islice(table.blocks, 1) for column in block.columns]
    return any(is_image(str(cell).strip()) for part in columns for cell in part[:20].to_pylist())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _content_hash(table: "pd.DataFrame") -> str:
    return hashlib.sha256(table.to_csv(index=False, lineterminator="\n").encode()).hexdigest()
