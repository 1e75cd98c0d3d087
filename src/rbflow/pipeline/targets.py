"""Which task a column of targets sets, and the rows that have no part in it."""

import numpy as np
import pandas as pd
import pyarrow as pa

from rbflow.data.audit import check_target
from rbflow.data.tables.cells import looks_like_number
from rbflow.data.tables.names import find_column
from rbflow.data.targets import looks_like_measurements, measurements, row_weights
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.pipeline.workspace.params import Params
from rbflow.tasks import TASKS, Regression, Task

_SOME_CLASSES = 4


def choose_task(targets: pd.Series, params: Params, name: str = "the target") -> type[Task]:
    """With `auto`, numbers that seldom repeat are measurements, and all else is classes."""
    task, whose = params.data.task, name if name == "the target" else repr(name)
    values = targets.drop_duplicates()
    if task == "auto" and looks_like_measurements(targets):
        task = "regression"
        print(
            f"The values of {whose} look like measurements, so this is regression. If they are "
            "classes, set data.task to classification."
        )
    elif task == "auto":
        task = "classification"
        if (
            len(values) >= _SOME_CLASSES
            and looks_like_number(pa.array(values.astype(str).tolist())).all()
        ):
            print(
                f"The {len(values):,} numbers in {whose} are taken for classes. If they are "
                "measurements, set data.task to regression."
            )
    if task == "classification":
        check_target(targets, name)
    elif len(values) == 1:
        raise RBFlowError(f"Every value of {whose} is {values.iloc[0]}. Check data.target.")
    return TASKS[task]


def usable_rows(
    table: pd.DataFrame, target: str, task: type[Task], weight: str | None = None
) -> pd.DataFrame:
    """The rows that count, with numbers as numbers, and a finding on each kind that does not."""
    unused, attrs = {}, table.attrs
    if task is Regression:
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
