"""A table's raw columns as float32 features, and back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype

from rbflow.data.limits import MAX_FEATURES, check_columns
from rbflow.data.tables import cells, names
from rbflow.data.tables.cells import Spelling
from rbflow.encoders.base import Encoder
from rbflow.encoders.table.columns import (
    CategoryColumn,
    Column,
    NumberBlock,
    NumberColumn,
    UnusedColumn,
    as_cells,
    column_from_dict,
    distinct,
)
from rbflow.encoders.table.roles import Wish, fit_column
from rbflow.encoders.table.scaling import Scaling
from rbflow.errors import RBFlowError, setting


@dataclass(frozen=True)
class TableEncoder(Encoder):
    """Turns a table's raw columns into float32 features, and back. Make one with `fit`.

    Parameters
    ----------
    columns : list
        Each column's `name`, `role` and encoding, as learned from the training rows.
    spelling : Spelling
        How the training table wrote its numbers and dates.
    """

    columns: list[Column]
    spelling: Spelling

    kind: ClassVar[str] = "table"
    noun: ClassVar[str] = "row"

    @classmethod
    def fit(
        cls,
        X: Any,
        *,
        scaling: Scaling = "auto",
        keep: Iterable[str] = (),
        drop: Iterable[str] = (),
        categorical: Iterable[str] = (),
    ) -> "TableEncoder":
        """Choose each column's role, and learn its encoding.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            The training rows, without the target.
        scaling : {"auto", "zscore", "none"}, default="auto"
            How numbers are scaled. "auto" takes z-scores, with guards against extreme values.
        keep : iterable of str, default=()
            Columns to use although they look like ids or free text.
        drop : iterable of str, default=()
            Columns to leave out.
        categorical : iterable of str, default=()
            Columns whose numbers are categories.

        Returns
        -------
        TableEncoder
            The fitted encoder.
        """
        frame = _as_frame(X)
        table = frame.attrs.get("file", "The table")
        if 0 in frame.shape:
            raise RBFlowError(f"{table} has {len(frame)} rows and {frame.shape[1]} columns.")
        check_columns(frame.shape[1], table)
        header = list(frame.columns)
        wishes = _wishes(header, table, keep=keep, categorical=categorical, drop=drop)
        spelling = _spelling_of(frame) or _shown_spelling(frame)

        def fit_all(default: Wish) -> list[Column]:
            return [
                UnusedColumn(name, "dropped", "set aside on request")
                if wishes.get(name) == "drop"
                else fit_column(column, spelling, scaling, wishes.get(name, default))
                for name, column in zip(header, (frame[name] for name in header), strict=True)
            ]

        named = _has_names(X)
        encoder = cls(fit_all("auto" if named else "no_ids"), spelling)
        if not encoder.used and not named:
            encoder = cls(fit_all("keep"), spelling)
        if not encoder.used:
            roles = ", ".join(f"{c.name!r} ({c.role})" for c in encoder.columns[:8])
            raise RBFlowError(
                f"{table} has no column to learn from, as all were set aside: {roles}. "
                f"List those to use in {setting('prepare.keep')}."
            )
        if encoder.n_features > MAX_FEATURES:
            raise RBFlowError(
                f"{table} makes {encoder.n_features:,} features, one for each number and each "
                f"category; the limit is {MAX_FEATURES:,}. List some columns in "
                f"{setting('prepare.drop')}."
            )
        return encoder

    @cached_property
    def input_names(self) -> list[str]:
        """Every column given to `fit`, used or not."""
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> list[NumberColumn | CategoryColumn]:
        return [column for column in self.columns if not isinstance(column, UnusedColumn)]

    @cached_property
    def groups(self) -> dict[str, slice]:
        """The features that each used column makes."""
        ends = np.cumsum([column.width for column in self.used]).tolist()
        return {c.name: slice(end - c.width, end) for c, end in zip(self.used, ends, strict=True)}

    @property
    def layout(self) -> list[tuple[int, int, str]]:
        """Each used column's first feature, the end of its features, and its role."""
        return [(self.groups[c.name].start, self.groups[c.name].stop, c.role) for c in self.used]

    @cached_property
    def n_features(self) -> int:
        return sum(column.width for column in self.used)

    @cached_property
    def has_names(self) -> bool:
        """False if the training columns had none, so that only their order identifies them."""
        return not all(name.startswith("column_") for name in self.input_names)

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Encode rows.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            A frame's columns are found by name, and an array's by position.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The features, in float32.
        """
        frame = _as_frame(X)
        positions = self._positions(frame, _has_names(X))
        spelling = self._spelling_for(frame)
        features = np.zeros((len(frame), self.n_features), np.float32)
        numeric = [isinstance(t, np.dtype) and t.kind in "fiu" for t in frame.dtypes]
        left = dict(zip(self.groups, self.used, strict=True))
        for block in [] if spelling.missing else self._number_blocks:
            at = [positions[column.name] for column in block.columns]
            if all(numeric[j] for j in at):
                block.encode(frame.take(at, axis="columns"), features)
                for number in block.columns:
                    del left[number.name]
        for name, column in left.items():
            values = frame[frame.columns[positions[name]]]
            column.encode(values, spelling, features[:, self.groups[name]])
        return features

    def _spelling_for(self, frame: pd.DataFrame) -> Spelling:
        own = _spelling_of(frame) or self.spelling
        return replace(own, date_order=own.date_order or self.spelling.date_order)

    @cached_property
    def _number_blocks(self) -> list[NumberBlock]:
        forms: dict[bool, list[NumberColumn]] = {}
        for column in self.used:
            if isinstance(column, NumberColumn) and column.role == "number":
                forms.setdefault(column.scale.knee is None, []).append(column)
        return [NumberBlock(c, [self.groups[one.name].start for one in c]) for c in forms.values()]

    def unseen(self, X: Any) -> dict[str, int]:
        """For each column with categories that training did not have, the rows that hold one."""
        frame = _as_frame(X)
        positions = self._positions(frame, _has_names(X))
        spelling = _spelling_of(frame) or self.spelling
        counts = {
            c.name: int((c.slots(frame.iloc[:, positions[c.name]], spelling) < 0).sum())
            for c in self.used
            if isinstance(c, CategoryColumn)
        }
        return {name: count for name, count in counts.items() if count}

    def _positions(self, frame: pd.DataFrame, named: bool) -> dict[str, int]:
        header, table = list(frame.columns), frame.attrs.get("file", "The table")
        if named:
            found = names.locate(self.input_names, header)
            missing = [name for name in self.groups if name not in found]
            if not missing:
                return found
            if self.has_names or found:
                spare = [name for name in header if name not in found]
                raise names.missing_columns(missing, spare, table)
        if len(header) != len(self.columns):
            raise RBFlowError(
                f"X has {len(header)} features, but the model is expecting {len(self.columns)} "
                f"features as input: {names.listing(self.input_names)}."
            )
        return {name: position for position, name in enumerate(self.input_names)}

    def decode(self, features: NDArray) -> pd.DataFrame:
        """Turn features back into columns.

        Parameters
        ----------
        features : ndarray of shape (n_samples, n_features)
            Where they blend categories, the largest is taken.

        Returns
        -------
        DataFrame
            The used columns, in their own units and names.
        """
        features = np.asarray(features)
        return pd.DataFrame({c.name: c.decode(features[:, self.groups[c.name]]) for c in self.used})

    def as_read(self, X: Any, features: np.ndarray) -> pd.DataFrame:
        """`decode` of X's `features`, with its missing values and rare or unseen categories."""
        frame = _as_frame(X)
        at, spelling = self._positions(frame, _has_names(X)), self._spelling_for(frame)
        return pd.DataFrame(
            {
                c.name: c.as_read(frame.iloc[:, at[c.name]], spelling, features[:, part])
                for c, part in zip(self.used, self.groups.values(), strict=True)
            }
        )

    def pooled(self, X: Any, features: np.ndarray) -> pd.DataFrame:
        """The rare categories in X, which `decode` cannot tell apart. Other cells are missing."""
        frame, found = _as_frame(X), {}
        at = self._positions(frame, _has_names(X))
        for column in self.used:
            if isinstance(column, CategoryColumn) and column.rare:
                codes, values = distinct(frame.iloc[:, at[column.name]])
                texts = pd.Categorical([cells.as_text(value) for value in values]).take(codes)
                rare = features[:, self.groups[column.name].stop - 1] > 0
                found[column.name] = pd.Series(texts).where(rare)
        return pd.DataFrame(found, index=range(len(frame)))

    def title(self, name: Any) -> str:
        return f"row {name}"

    def summary(self) -> list[dict[str, str]]:
        return [{"column": c.name, "role": c.role, "detail": c.detail} for c in self.columns]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], **context: Any) -> "TableEncoder":
        columns = [column_from_dict(column) for column in stored["columns"]]
        return cls(columns, Spelling.from_dict(stored["spelling"]))


def _has_names(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))


def _as_frame(X: Any) -> pd.DataFrame:
    """X as a frame whose column names are unique text."""
    if isinstance(X, pd.DataFrame):
        header = [str(name) for name in X.columns] if _has_names(X) else names.numbered(X.shape[1])
        if len(set(header)) < len(header):
            header = names.unique(header)
        return X if header == list(X.columns) else X.set_axis(header, axis="columns")
    array = np.asarray(X, dtype=object if isinstance(X, list | tuple) else None)
    if array.ndim != 2:
        raise RBFlowError(
            f"Expected a table of rows and columns; got an array of shape {array.shape}. "
            "Reshape your data: one row is [[a, b, c]]."
        )
    frame = pd.DataFrame(array, columns=names.numbered(array.shape[1]), copy=False)
    return frame.infer_objects() if array.dtype == object else frame


def _wishes(header: Sequence[str], table: str, **lists: Iterable[str]) -> dict[str, Any]:
    wishes: dict[str, str] = {}
    for wish, given in lists.items():
        for name in [given] if isinstance(given, str) else given:
            column = names.find_column(name, header, setting(f"prepare.{wish}"), table)
            if wish == "drop" and wishes.get(column, wish) != wish:
                raise RBFlowError(
                    f"Column {column!r} is in both {setting(f'prepare.{wishes[column]}')} and "
                    f"{setting('prepare.drop')}."
                )
            wishes[column] = wish
    return wishes


def _spelling_of(frame: pd.DataFrame) -> Spelling | None:
    return Spelling.from_dict(frame.attrs["spelling"]) if "spelling" in frame.attrs else None


def _shown_spelling(frame: pd.DataFrame) -> Spelling:
    text = [
        as_cells(
            [value for value in distinct(frame[name])[1] if isinstance(value, str)], Spelling()
        )
        for name, dtype in frame.dtypes.items()
        if is_string_dtype(dtype)
    ]
    return Spelling(decimal=cells.shown_decimal(text, "."), date_order=cells.shown_date_order(text))
