"""A workspace's test rows or images, and the recording of edits to them."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import Dataset, read_tables
from rbflow.pipeline.edits import entry, replay, unique_inputs
from rbflow.pipeline.workspace import Workspace, write_json
from rbflow.pipeline.workspace.params import load_params


class HeldOutRows:
    """`rows` are as the data or the manifest has them, with their recorded edits made. `places`
    are their positions among the test rows, which no edit changes."""

    def __init__(self, workspace: Workspace, model: Model) -> None:
        self.workspace, self.model, self.data = workspace, model, (data := Dataset.of(workspace))
        if data.kind == "image":
            rows = workspace.read_manifest(data.folder / "test.parquet")
            self._table, self.target, self._columns = pd.DataFrame(), "label", ["digest"]
            names = rows.index
        else:
            self._table, test, self.target = read_tables(
                workspace, load_params(workspace.params_file)
            )
            self._columns = sorted(self._table.columns.drop(self.target))
            names = pd.Index(data.names("test"))
            rows = self._unchanged(test.reindex(names))
            rows.attrs = rows.attrs | {"cache": workspace.cache}
        y = data.y("test")[names.get_indexer(rows.index)]
        rows = rows.assign(**{self.target: np.array(data.labels, object)[y] if data.labels else y})
        own = replace(recorded := workspace.edits(), edits=recorded.of_test_rows)
        self.rows = replay(workspace, rows, rows[:0], self.target, recorded=own)
        self.places = names.get_indexer(self.rows.index)

    def _unchanged(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The file may have changed since it was split."""
        prepared = self.data.test_rows()
        assert prepared is not None
        then = prepared.drop(columns=self.data.about["images"]).set_axis(rows.index).astype(object)
        now = rows.reindex(columns=then.columns).astype(object)
        same = (now.eq(then) | (now.isna() & then.isna())).all(axis="columns")
        return rows[same & rows[self.target].notna()]

    def features(self) -> np.ndarray:
        if self.data.kind == "image":
            return self.data.test_features(self.model.encoder)[self.places]
        return self.model.encoder.transform(self.rows)

    def record(self, labels: Mapping[int, Any]) -> None:
        """New labels by the rows' places, or None to remove a row. No model changes by this."""
        if not (recorded := self.workspace.edits()).edits:
            recorded.columns, recorded.inputs = self._columns, list(self.model.encoder.groups)
        unique = unique_inputs(recorded, self._table)
        for place, label in labels.items():
            row = self.rows[self.places == place]
            name = "" if self.data.kind == "image" else str(row.index[0])
            edit = entry(recorded, row, row[self.target].iloc[0], name, unique) | {"test": True}
            recorded.edits.append(edit | ({} if label is None else {"label": label}))
        write_json(self.workspace.edits_file, asdict(recorded))
