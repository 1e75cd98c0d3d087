"""A file's rows beside a model's examples: which are the same, and what people call them.

A model never keeps its ids, so they come from the training file. A row counts as an example only
if its cells agree, since the file may have changed, or be another one.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.cli.arguments import workspace_of
from rbflow.cli.sources import Source
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.cells import as_text
from rbflow.data.tables.formats import open_table
from rbflow.data.tables.names import locate
from rbflow.data.tables.reading import iter_rows
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.identities import id_column_of, possible_ids
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import read_table
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import load_params

_FIRST_ROWS = 0, 2  # A frame counts its rows from 0, and a file with a header from 2.


@dataclass(frozen=True, eq=False)
class FileRows:
    model: Model
    table: pd.DataFrame

    @classmethod
    def read(cls, model: Model, source: Source) -> "FileRows":
        """With the target and the ids, if the file has them."""
        encoder = table_encoder(model, "Rows")
        frames = iter_rows(source.path, encoder, source.options, further_columns(model, source))
        return cls(model, pd.concat(frames))

    @classmethod
    def of_workspace(cls, model: Model, folder: Path) -> "FileRows | None":
        """The data of the workspace that holds the model, if it can still be read."""
        if model.encoder.groups and (workspace := workspace_around(folder)):
            with suppress(RBFlowError, OSError), collected():
                rows = cls(model, read_table(workspace, load_params(workspace.params_file))[0])
                rows.cells  # noqa: B018
                return rows
        return None

    @cached_property
    def id_column(self) -> str | None:
        return id_column_of(self.model, self.table)

    @cached_property
    def ids(self) -> list[str]:
        """Each row's, or ''."""
        if self.id_column is None:
            return [""] * len(self.table)
        return list(map(as_text, self.table[self.id_column].astype(object)))

    @cached_property
    def cells(self) -> pd.DataFrame:
        """As examples keep them. Images are left out, as reading them takes a CNN."""
        encoder = table_encoder(self.model, "Rows")
        frame, at, spelling = encoder.opened(self.table)
        used = (column for column in encoder.used if not column.names_files)
        found = {c.name: c.read(frame.iloc[:, at[c.name]], spelling) for c in used}
        return pd.DataFrame(found, range(len(frame)))

    @cached_property
    def _keys(self) -> tuple[pd.Series, pd.Series]:
        """A hash of each row by its position, and of each example by its index."""
        examples, encoder = self.model.examples, table_encoder(self.model, "Rows")
        assert examples.cells is not None
        index = examples.given(np.arange(len(examples.labels)))
        return _hashes(encoder, self.cells), _hashes(encoder, examples.cells).set_axis(index)

    @property
    def is_unseen(self) -> np.ndarray:
        """Whether no example has the row's cells."""
        rows, examples = self._keys
        return ~rows.isin(examples).to_numpy()

    @cached_property
    def positions(self) -> dict[int, int]:
        """Each example's row, if this is the training file: if it has most of the examples."""
        if not self.model.has_examples:
            return {}
        (rows, examples), names = self._keys, self.model.examples.names
        numbers = pd.to_numeric(pd.Series(examples.index if names is None else names), "coerce")
        tried = (self.table.index.get_indexer(numbers + first) for first in _FIRST_ROWS)
        agreeing = (np.where(rows.to_numpy()[at] == examples, at, -1) for at in tried)
        found = max(agreeing, key=lambda at: (at >= 0).sum())
        single = rows.drop_duplicates(keep=False)
        moved = np.r_[single.index, -1][pd.Index(single).get_indexer(examples)]
        found = pd.Series(np.where(found >= 0, found, moved), examples.index)
        return found[found >= 0].to_dict() if (found >= 0).mean() > 0.5 else {}

    @cached_property
    def example_ids(self) -> dict[int, str]:
        """By the example's index."""
        return {index: self.ids[at] for index, at in self.positions.items() if self.ids[at]}


def workspace_around(folder: Path) -> Workspace | None:
    """Of models/rbf, or of another model beside it."""
    root = workspace_of(folder.absolute().parent / "rbf")
    return Workspace(root, root) if root else None


def further_columns(model: Model, source: Source) -> list[str]:
    """Those of a file that may be its ids or its target."""
    encoder = table_encoder(model, "Rows")
    known = list(encoder.groups)
    with collected(), open_table(source.path, source.options, known) as table:
        header = table.names if table.has_header else []
    target = [model.target] if model.target and locate([model.target], header) else []
    return [*possible_ids(model, header), *target]


def _hashes(encoder: TableEncoder, cells: pd.DataFrame) -> pd.Series:
    """Of texts in their usual spelling and spacing, and of numbers to seven digits."""
    plain: dict[str, Any] = {"": np.zeros(len(cells))}
    for column in (column for column in encoder.used if not column.names_files):
        own = cells[column.name]
        if column.textual:
            plain[column.name] = [" ".join(t.split()) for t in column.read(own, encoder.spelling)]
        else:
            plain[column.name] = np.nan_to_num(own.to_numpy(np.float32), nan=np.inf) + 0
    return pd.util.hash_pandas_object(pd.DataFrame(plain), index=False)
