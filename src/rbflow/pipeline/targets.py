"""Which task a column of targets sets, and the rows that have no part in it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from rbflow.data.audit import check_target
from rbflow.data.codes import Inputs, looks_like_measurements
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.cells import looks_like_number
from rbflow.data.tables.names import find_column
from rbflow.data.targets import measurements, row_weights
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.pipeline.workspace.params import Params
from rbflow.tasks import TASKS, Task

_SOME_CLASSES = 4


def choose_task(targets: pd.Series, asked: str, inputs: Inputs | None = None) -> type[Task]:
    """The task that was `asked` for or, for "auto", the one that the targets show."""
    name = "the target" if inputs is None else str(targets.name)
    whose, values = name if inputs is None else repr(name), targets.drop_duplicates()
    if asked == "auto" and looks_like_measurements(targets, inputs):
        asked = "regression"
        print(
            f"The values of {whose} look like measurements, so this is regression. If they are "
            "classes, set data.task to classification."
        )
    elif asked == "auto":
        asked, text = "classification", pa.array(values.astype(str).tolist())
        if len(values) >= _SOME_CLASSES and looks_like_number(text).all():
            print(
                f"The {len(values):,} numbers in {whose} are taken for classes. If they are "
                "measurements, set data.task to regression."
            )
    if TASKS[asked].has_classes:
        check_target(targets, name)
    elif len(values) == 1:
        raise RBFlowError(f"Every value of {whose} is {values.iloc[0]}. Check data.target.")
    return TASKS[asked]


def table_inputs(table: pd.DataFrame, target: str, params: Params) -> Inputs:
    def features(rows: NDArray[np.intp]) -> NDArray[np.float32]:
        inputs, asked = table.iloc[rows].drop(columns=target), params.prepare
        with collected():
            roles = {name: getattr(asked, name) for name in ("keep", "drop", "text", "images")}
            return TableEncoder.fit(inputs, **roles).transform(inputs)

    return features


def image_inputs(paths: Sequence[str]) -> Inputs:
    """A few pixels of each image. One that cannot be read is reported later."""
    from rbflow.data.images.decoding import open_image

    def pixels(path: str) -> NDArray[np.float32]:
        try:
            return np.array(open_image(path, at_least=8).resize((8, 8)), np.float32).ravel()
        except RBFlowError:
            return np.zeros(8 * 8 * 3, np.float32)

    return lambda rows: np.stack([pixels(paths[row]) for row in rows])


def usable_rows(
    table: pd.DataFrame, target: str, task: type[Task], weight: str | None = None
) -> pd.DataFrame:
    """The rows that count, with numbers as numbers, and a finding on each kind that does not."""
    unused, attrs = {}, table.attrs
    if not task.has_classes:
        remedy = "Correct or empty the cell, list the word in data.missing, or set data.task."
        table = table.assign(**{target: measurements(table[target], remedy)})
        unused["no target"] = table[target].isna().to_numpy()
    if weight is not None:
        table = table.assign(**{weight: row_weights(table[weight], len(table), "data.weight")})
        unused["a weight of 0"] = (table[weight] == 0).to_numpy()
    notes = [
        f"Left out {rows.sum():,} row(s) with {what}, the first at row {table.index[rows][0]}."
        for what, rows in unused.items()
        if rows.any()
    ]
    report(*notes)
    table = table[~np.any([*unused.values()], axis=0)] if notes else table
    if table.empty:
        raise RBFlowError(f"No row has a number in {target!r} and a weight. Check data.target.")
    table.attrs = attrs
    return table


def weight_column(table: pd.DataFrame, target: str, params: Params) -> str | None:
    if params.data.weight is None:
        return None
    file = table.attrs.get("file", params.data.source)
    column = find_column(params.data.weight, list(table), "data.weight", file)
    if column == target:
        raise RBFlowError(f"data.weight names the target, {target!r}. Name another column.")
    return column
