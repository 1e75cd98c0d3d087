"""A table's raw columns as float32 features, and back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype

from rbflow.data.checks import OPEN_ENDED, Encoded, Habits, Span
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.numbers import (
    Column,
    NumberBlock,
    NumberColumn,
    UnusedColumn,
    column_from_dict,
)
from rbflow.data.columns.roles import Wish, fit_column
from rbflow.data.columns.scaling import Scaling
from rbflow.data.features import Encoder
from rbflow.data.limits import MAX_FEATURES, check_columns, check_memory
from rbflow.data.tables import cells, names
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.frames import as_frame
from rbflow.data.tables.notations import SAMPLE, doubts
from rbflow.data.tables.values import as_cells, column_notations, distinct
from rbflow.errors import RBFlowError, setting
from rbflow.findings import report

_TELLING = re.compile(r"[.,/-]\d|\d[.,]")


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
        targets: NDArray[Any] | None = None,
        weights: NDArray[Any] | None = None,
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
        frame, named = _as_frame(X := as_frame(X)), _has_names(X)
        table = frame.attrs.get("file", "The table")
        if 0 in frame.shape:
            raise RBFlowError(f"{table} has {len(frame)} rows and {frame.shape[1]} columns.")
        check_columns(frame.shape[1], table)
        header = list(frame.columns)
        wishes = _wishes(header, table, keep=keep, categorical=categorical, drop=drop)
        spelling = _spelling_of(frame) or _shown_spelling(frame)

        def fit_all(default: Wish) -> list[Column]:
            columns: list[Column] = []
            width = 0
            for name, cells_ in zip(header, (frame[name] for name in header), strict=True):
                if (wish := wishes.get(name, default)) == "drop":
                    columns.append(UnusedColumn(name, "dropped", "set aside on request"))
                    continue
                columns.append(column := fit_column(cells_, spelling, scaling, wish))
                if (width := width + getattr(column, "width", 0)) > MAX_FEATURES:
                    raise RBFlowError(
                        f"{table} makes {width:,} features up to its column {name!r}, one for each "
                        f"number and each category; the limit is {MAX_FEATURES:,}. List some "
                        f"columns in {setting('prepare.drop')}."
                    )
            return columns

        encoder = cls(fit_all("auto" if named else "no_ids"), spelling)
        if not encoder.used and not named:
            encoder = cls(fit_all("keep"), spelling)
        if not encoder.used:
            roles = ", ".join(f"{c.name!r} ({c.role})" for c in encoder.columns[:8])
            raise RBFlowError(
                f"{table} has no column to learn from, as all were set aside: {roles}. "
                f"List those to use in {setting('prepare.keep')}."
            )
        signs = encoder._notations(frame, dict(zip(header, range(len(header)), strict=True)))
        report(*(doubt for name, found in signs.items() for doubt in doubts(name, found, None)))
        listed = {name: sorted(found) for name, found in signs.items()}
        return cls(encoder.columns, replace(spelling, notations=listed))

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
        return self.encode(X).features

    def encode(self, X: Any) -> Encoded:
        frame, positions, spelling = self._opened(X)
        size = f"Encoding {len(frame):,} rows as {self.n_features:,} features"
        remedy = f"Use fewer rows, or list some columns in {setting('prepare.drop')}."
        check_memory(4 * len(frame) * self.n_features, size, remedy)
        if (trained := self.spelling.notations) is not None:
            for name, signs in self._notations(frame, positions).items():
                report(*doubts(name, signs, trained.get(name, [])))
        found = Encoded(np.zeros((len(frame), self.n_features), np.float32))
        numeric = [isinstance(t, np.dtype) and t.kind in "fiu" for t in frame.dtypes]
        left = dict(zip(self.groups, self.used, strict=True))
        for block in [] if spelling.missing else self._number_blocks:
            at = [positions[column.name] for column in block.columns]
            if all(numeric[j] for j in at):
                found.missing.update(block.encode(frame.take(at, axis="columns"), found.features))
                for number in block.columns:
                    del left[number.name]
        for name, column in left.items():
            values, out = (
                frame[frame.columns[positions[name]]],
                found.features[:, self.groups[name]],
            )
            if isinstance(column, NumberColumn):
                missing = column.encode(values, spelling, out)
            else:
                slots, missing = column.lookup(values, spelling)
                out[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
                if (unseen := (slots < 0) & ~missing).any():
                    found.unseen[name] = unseen
                    found.samples[name] = cells.as_text(values.iloc[unseen.argmax()])[:60]
            if missing.any():
                found.missing[name] = missing
        return found

    def _notations(self, frame: pd.DataFrame, positions: dict[str, int]) -> dict[str, set[str]]:
        """Those of the used columns of values. A reader has noted the signs that it dropped."""
        dropped, found = frame.attrs.get("spelling", {}).get("notations") or {}, {}
        dtypes = list(frame.dtypes)
        for name, at in ((c.name, positions[c.name]) for c in self.used if c.role != "category"):
            signs = set(dropped.get(frame.columns[at], ()))
            if not signs and dtypes[at].kind not in "fiub":
                signs = column_notations(frame.iloc[:: 1 + len(frame) // SAMPLE, at])
            if signs:
                found[name] = signs
        return found

    def habits(self, mean: NDArray[Any], extremes: NDArray[Any]) -> Habits:
        missing, closed = {}, set()
        for column, part in zip(self.used, self.groups.values(), strict=True):
            missing[column.name] = float(mean[part][column.blanks].sum())
            if (
                isinstance(column, CategoryColumn)
                and bool(column.rare) * mean[part][-1] <= OPEN_ENDED
            ):
                closed.add(column.name)
        numbers = [column.name for column in self.used if column.role == "number"]
        at = [self.groups[name].start for name in numbers]
        return Habits(missing, frozenset(closed), Span(numbers, at, *extremes[:, at]))

    def select(self, X: Any) -> dict[str, pd.Series]:
        """The raw cells of each column that is used."""
        frame, positions, _ = self._opened(X)
        return {name: frame.iloc[:, positions[name]] for name in self.groups}

    def _opened(self, X: Any) -> tuple[pd.DataFrame, dict[str, int], Spelling]:
        """X, the position in it of each training column that it has, and how its cells are read."""
        frame = _as_frame(given := as_frame(X))
        return frame, self._positions(frame, given), self._spelling_for(frame)

    def _spelling_for(self, frame: pd.DataFrame) -> Spelling:
        """A file's own, with what training adds to it."""
        own, trained = _spelling_of(frame) or self.spelling, self.spelling
        missing = tuple(dict.fromkeys(trained.missing + own.missing))
        order = own.date_order or trained.date_order
        return replace(own, date_order=order, missing=missing, last_year=trained.last_year)

    @cached_property
    def _number_blocks(self) -> list[NumberBlock]:
        forms: dict[bool, list[NumberColumn]] = {}
        for column in self.used:
            if isinstance(column, NumberColumn) and column.role == "number" and not column.codes:
                forms.setdefault(column.scale.knee is None, []).append(column)
        return [NumberBlock(c, [self.groups[one.name].start for one in c]) for c in forms.values()]

    def _positions(self, frame: pd.DataFrame, given: pd.DataFrame) -> dict[str, int]:
        """Whole numbers from 0 are names if training had them so, and otherwise positions."""
        header, table = list(frame.columns), frame.attrs.get("file", "The table")
        labels = [str(label) for label in given.columns]
        if set(labels) == set(self.input_names) and len(labels) == len(self.columns):
            return {name: position for position, name in enumerate(labels)}
        if not self.has_names and sorted(labels) == sorted(map(str, range(len(self.columns)))):
            return {self.input_names[int(label)]: at for at, label in enumerate(labels)}
        if _has_names(given):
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
        frame, at, spelling = self._opened(X)
        return pd.DataFrame(
            {
                c.name: c.as_read(frame.iloc[:, at[c.name]], spelling, features[:, part])
                for c, part in zip(self.used, self.groups.values(), strict=True)
            }
        )

    def cells(self, X: Any) -> pd.DataFrame:
        """The parsed cells of the used and the constant columns, as float64 or as text."""
        (frame, at, spelling), found = self._opened(X), {}
        for c in self.columns:
            if isinstance(c, NumberColumn):
                found[c.name] = pd.Series(c.read(frame.iloc[:, at[c.name]], spelling))
            elif c.role in ("category", "constant"):
                own = frame.iloc[:, at[c.name]] if c.name in at else pd.Series([""] * len(frame))
                codes, values = distinct(own)
                texts = np.array(as_cells(values, spelling).to_pylist(), object)
                found[c.name] = pd.Series(texts[codes], dtype=object)
        return pd.DataFrame(found)

    def refit(
        self, cells: pd.DataFrame, targets: Any = None, weights: Any = None
    ) -> "TableEncoder":
        """Every column fitted again from these cells alone."""
        columns = []
        for c in self.columns:
            if isinstance(c, NumberColumn):
                numbers = cells[c.name].to_numpy(float)
                c = NumberColumn.fit(c.name, c.role, numbers, "auto", c.unit, list(c.codes))
            elif isinstance(c, CategoryColumn):
                c = CategoryColumn.fit(c.name, cells[c.name].value_counts().to_dict())
            elif c.role == "constant" and c.name in cells:
                c = fit_column(cells[c.name], self.spelling, "auto", "auto")
            columns.append(c)
        return replace(self, columns=columns)

    def retyped(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells that `refit` was given, in the types of the encoder that it made."""
        cells = cells[
            [c.name for c in self.columns if c.name in self.groups or c.role == "constant"]
        ]
        texts = [c for c in self.used if c.role != "category" and cells[c.name].dtype.kind != "f"]
        return cells.assign(**{c.name: c.read(cells[c.name], self.spelling) for c in texts})  # type: ignore[union-attr]

    def from_cells(self, cells: pd.DataFrame) -> NDArray[np.float32]:
        cells, out = self.retyped(cells), np.zeros((len(cells), self.n_features), np.float32)
        for c in self.used:
            own = out[:, self.groups[c.name]]
            if isinstance(c, NumberColumn):
                replace(c, role="number").encode(cells[c.name], Spelling(), own)
            else:
                slots = c.slots(cells[c.name], self.spelling)
                own[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
        return out

    def cells_of(self, features: NDArray[Any]) -> pd.DataFrame:
        """The cells, as nearly as the features give them back."""
        found = self.decode(features)
        return self.cells(found.assign(**{c.name: "" for c in self.columns if c.name not in found}))

    def pooled(self, X: Any, features: np.ndarray) -> pd.DataFrame:
        """The rare categories in X, which `decode` cannot tell apart. Other cells are missing."""
        (frame, at, _), found = self._opened(X), {}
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
    X = as_frame(X)
    header = [str(name) for name in X.columns] if _has_names(X) else names.numbered(X.shape[1])
    if len(set(header)) < len(header):
        header = names.unique(header)
    return X if header == list(X.columns) else X.set_axis(header, axis="columns")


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

    text = []
    for name, dtype in frame.dtypes.items():
        values = distinct(frame[name])[1] if is_string_dtype(dtype) else []
        values = [value for value in values if isinstance(value, str)]
        if any(map(_TELLING.search, values)):
            text.append(as_cells(values, Spelling()))
    return Spelling(decimal=cells.shown_decimal(text, "."), date_order=cells.shown_date_order(text))
