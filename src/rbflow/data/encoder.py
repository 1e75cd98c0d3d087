"""A table's raw columns as float32 features, and back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import OPEN_ENDED, Encoded, Span, TrainingStatistics
from rbflow.data.columns.base import Block, Column, OrderedColumn, UsedColumn
from rbflow.data.columns.clocks import dates_in, following
from rbflow.data.columns.lesson import Lesson
from rbflow.data.columns.overrides import overrides_of, signs_of
from rbflow.data.columns.raw import Override, RawColumn
from rbflow.data.columns.registry import column_from_dict, fit_column, learn_column
from rbflow.data.columns.scaling import Scaling
from rbflow.data.features import Encoder, Matrix, Roles
from rbflow.data.hashes import Hashes, fingerprints
from rbflow.data.limits import MAX_FEATURES, check_columns, check_memory
from rbflow.data.tables import names
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.frames import as_frame, has_names, shown_spelling, spelling_of, with_names
from rbflow.data.tables.notations import DAY, SAMPLE, warnings_of
from rbflow.data.tables.values import column_notations
from rbflow.errors import RBFlowError, setting
from rbflow.findings import report

C = TypeVar("C", bound=Column)


@dataclass(frozen=True)
class TableEncoder(Encoder):
    """Turns a table's raw columns into float32 features, and back. Make one with `fit`.

    Parameters
    ----------
    columns : list
        Each column's `name`, `role` and encoding, as learned from the training rows.
    spelling : Spelling
        How the training table wrote its numbers and dates.
    scaling : {"auto", "zscore", "none"}, default="auto"
        As given to `fit`.
    kept : sequence of str, default=()
        The columns that `fit` was told to keep.
    clocks : sequence of str, default=()
        The column of `time`, then any dates that follow it.
    exposure : str, default=None
        As given to `fit`.
    signs : mapping, default={}
        1 or -1 for each monotone column.
    """

    columns: list[Column]
    spelling: Spelling
    scaling: Scaling = "auto"
    kept: Sequence[str] = ()
    clocks: Sequence[str] = ()
    exposure: str | None = None
    signs: Mapping[str, int] = field(default_factory=dict)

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
        text: Iterable[str] = (),
        images: Iterable[str] = (),
        time: str | None = None,
        group: str | None = None,
        exposure: str | None = None,
        monotonic_cst: Any = None,
        targets: NDArray[Any] | None = None,
        weights: NDArray[Any] | None = None,
    ) -> "TableEncoder":
        """Choose each column's role, and learn its encoding.

        What needs validation folds is left to the estimators. Here a date gives only its position,
        a text its length, an image whether it is missing, and many categories flags for some.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            The training rows, without the target.
        scaling : {"auto", "zscore", "none"}, default="auto"
            How numbers are scaled. "auto" takes z-scores, with guards against extreme values.
        keep : iterable of str, default=()
            Columns to use although they look like ids or personal data, or do not seem to help.
        drop : iterable of str, default=()
            Columns to leave out.
        categorical : iterable of str, default=()
            Columns whose numbers are categories.
        text : iterable of str, default=()
            Columns of free text.
        images : iterable of str, default=()
            Columns of images, or of their paths.
        time : str, default=None
            The column that puts the rows in time order. Numbers that only follow it are set aside.
        group : str, default=None
            The column of groups. A new row's is new too, so it is set aside unless it is listed.
        exposure : str, default=None
            The column that multiplies the prediction.
        monotonic_cst : mapping or sequence, default=None
            The signs of the monotone columns, which must hold numbers.
        targets : ndarray of shape (n_samples,), default=None
            Floats for numbers, and any other type for classes. They show whether spellings such as
            AA and Aa are different categories.
        weights : ndarray of shape (n_samples,), default=None
            The rows' weights. Whole numbers count as so many observations.

        Returns
        -------
        TableEncoder
            The fitted encoder.
        """
        frame, named = with_names(X := as_frame(X)), has_names(X)
        table = frame.attrs.get("file", "The table")
        if 0 in frame.shape:
            raise RBFlowError(f"{table} has {len(frame)} rows and {frame.shape[1]} columns.")
        check_columns(frame.shape[1], table)
        header = list(frame.columns)
        kinds = {"categorical": categorical, "text": text, "images": images}
        kinds["exposure"] = [] if exposure is None else [exposure]
        overrides = overrides_of(header, table, keep=keep, **kinds, drop=drop)
        signs = signs_of(header, table, monotonic_cst)
        exposure = next((name for name, how in overrides.items() if how == "exposure"), None)
        spelling = spelling_of(frame) or shown_spelling(frame)
        counted = [time] if time and dates_in(RawColumn(frame[time], spelling)) is None else []
        overrides = dict.fromkeys([*signs, *counted], "keep") | overrides
        overrides = dict.fromkeys(filter(None, [group]), "group") | overrides

        def fit_all(default: Override) -> "TableEncoder":
            how = {name: overrides.get(name, default) for name in header}

            def raw(name: str) -> RawColumn:
                return RawColumn(frame[name], spelling, scaling, how[name], targets, weights)

            columns = _within_limit(map(fit_column, map(raw, header)), table)
            kept = [name for name in header if how[name] == "keep"]
            return cls(columns, spelling, scaling, kept, (), exposure, signs)._timed(time, raw)

        encoder = fit_all("auto" if named else "no_ids")
        if not encoder.used and not named:
            encoder = fit_all("keep")
        encoder._check_signs()
        if not encoder.used:
            roles = ", ".join(f"{c.name!r} ({c.role})" for c in encoder.columns[:8])
            raise RBFlowError(
                f"{table} has no column to learn from, as all were set aside: {roles}. "
                f"List those to use in {setting('prepare.keep')}."
            )
        marks = encoder._notations(frame, dict(zip(header, range(len(header)), strict=True)))
        report(*(text for name, found in marks.items() for text in warnings_of(name, found, None)))
        listed = {name: sorted(found - {DAY}) for name, found in marks.items() if found - {DAY}}
        return replace(encoder, spelling=replace(spelling, notations=listed))

    def _timed(self, time: str | None, raw: Callable[[str], RawColumn]) -> Self:
        """With its `clocks`, and without the numbers that only follow them."""
        clock = next((column for column in self.used if column.name == time), None)
        if clock is None or clock.textual:
            return self
        times = clock.read(raw(clock.name).cells, self.spelling)
        others = (column for column in self.used if column is not clock)
        found = {c.name: new for c in others if (new := following(c, raw(c.name), times))}
        clocks = [clock.name, *(name for name, new in found.items() if new.keeps_cells)]
        return replace(self, columns=[found.get(c.name, c) for c in self.columns], clocks=clocks)

    def _check_signs(self) -> None:
        for column in (column for column in self.columns if column.name in self.signs):
            if column.name in self.clocks or not getattr(column, "constrainable", False):
                role = "the time" if column.name in self.clocks else column.role
                raise RBFlowError(
                    f"{setting('train.monotonic_cst')} names {column.name!r}, which is read as "
                    f"{role}. Only an ordinary input of numbers can be monotone. Leave out its "
                    "constraint"
                    + ", or write it as numbers, such as 0 and 1 for no and yes" * column.textual
                    + "."
                )

    def refit(self, cells: pd.DataFrame, targets: Any = None, weights: Any = None) -> Self:
        """With every column fitted again from these `cells` alone. Only a constant changes role."""

        def again(column: Column) -> Column:
            if not column.keeps_cells:
                return column
            default: Override = "auto" if self.has_names else "no_ids"
            override = "keep" if column.name in self.kept else default
            own = cells[column.name]
            raw = RawColumn(own, self.spelling, self.scaling, override, targets, weights)
            return column.refit(raw) or fit_column(raw)

        return replace(self, columns=_within_limit(map(again, self.columns), "The table"))

    def learn(
        self, cells: pd.DataFrame, features: Matrix, **lesson: Any
    ) -> tuple[Self, pd.DataFrame, Matrix]:
        """The encoder, the cells and the features of the training rows, once they have had the
        `Lesson` of which the other fields are given. Those features are held out."""
        encoder, cells, features = self._learn(cells, features, **lesson)
        if any(column.names_files for column in encoder.used):  # The pipeline does this later.
            return encoder._learn(cells, features, **lesson, second=True)
        return encoder, cells, features

    def _learn(
        self, cells: pd.DataFrame, features: Matrix, **lesson: Any
    ) -> tuple[Self, pd.DataFrame, Matrix]:
        own = Lesson(self.columns, self.groups, self.spelling, self.kept, cells, features, **lesson)
        found = {c.name: new for c in self.used if (new := learn_column(c, own))}
        if not found:
            return self, cells, features
        if len(found) == len(self.used) and not any(new.features.size for new in found.values()):
            return replace(self, kept=[*self.kept, *found])._learn(cells, features, **lesson)
        columns = (found[c.name].column if c.name in found else c for c in self.columns)
        encoder = replace(self, columns=_within_limit(columns, "The table"))
        changed = {name: new.cells for name, new in found.items() if new.cells is not None}
        cells = encoder._cells(lambda c: changed.get(c.name, cells[c.name].to_numpy()))
        learned = encoder._zeros(len(features))
        for name, part in encoder.groups.items():
            learned[:, part] = (
                found[name].features if name in found else features[:, self.groups[name]]
            )
        return encoder, cells, learned

    def hashes(self, cells: pd.DataFrame, features: Matrix) -> list[Hashes]:
        """A code of each row in each used column. A copy may have lost its last digits."""
        return [
            pd.util.hash_array(cells[c.name].map(_key).to_numpy(object))
            if c.opaque
            else fingerprints(features[:, self.groups[c.name]].round(4))
            for c in self.used
        ]

    def kin(self, cells: pd.DataFrame) -> list[NDArray[Any]]:
        return [keys for c in self.used if c.opaque for keys in c.kin(cells[c.name].to_numpy())]

    def steady(self, features: Matrix) -> Matrix:
        """Only the features that a training row gets again when it is encoded."""
        places = np.arange(self.n_features)
        learned = [places[self.groups[column.name]][column.learned] for column in self.used]
        return np.delete(features, np.concatenate(learned), 1)

    def anonymous(self) -> Self:
        return replace(self, columns=[column.anonymous() for column in self.columns])

    @cached_property
    def input_names(self) -> list[str]:
        """Every column given to `fit`, used or not."""
        return [column.name for column in self.columns]

    @cached_property
    def used(self) -> list[UsedColumn]:
        return [column for column in self.columns if isinstance(column, UsedColumn)]

    @cached_property
    def groups(self) -> dict[str, slice]:
        """The features that each used column makes."""
        ends = np.cumsum([column.width for column in self.used]).tolist()
        return {c.name: slice(end - c.width, end) for c, end in zip(self.used, ends, strict=True)}

    @cached_property
    def roles(self) -> Roles:
        at = {name: part.start for name, part in self.groups.items()}
        ordered = (c for c in self.used if isinstance(c, OrderedColumn) and c.blanks)
        timed = (c for c in self.used if c.name in self.clocks)
        return Roles(
            {at[c.name]: at[c.name] + c.blanks[0] for c in ordered},
            {at[name]: sign for name, sign in self.signs.items()},
            [at[name] for name in self.clocks],
            [at[name] for name in filter(None, [self.exposure])],
            [at[c.name] + feature for c in timed for feature in c.calendar or [0]],
            [at[c.name] for c in self.used if c.calendar and c.name not in self.clocks],
        )

    @property
    def layout(self) -> list[tuple[int, int, bool]]:
        """The `native` inputs of all columns."""
        parts = zip(self.used, (part.start for part in self.groups.values()), strict=True)
        return [(at + start, at + stop, hot) for c, at in parts for start, stop, hot in c.native]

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
        frame, positions, spelling = self.opened(X)
        if (trained := self.spelling.notations) is not None:
            for name, signs in self._notations(frame, positions).items():
                report(*warnings_of(name, signs, trained.get(name, [])))
        found, dtypes = Encoded(self._zeros(len(frame))), list(frame.dtypes)
        read: dict[str, NDArray[Any]] = {}
        left = dict(zip(self.groups, self.used, strict=True))
        for block in [] if spelling.missing else self._blocks:
            at = [positions[column.name] for column in block.columns]
            if all(isinstance(dtypes[j], np.dtype) and dtypes[j].kind in "fiu" for j in at):
                found.missing.update(block.encode(frame.take(at, axis="columns"), found.features))
                for column in block.columns:
                    del left[column.name]
        for name, used in left.items():
            own = used.read(frame[frame.columns[positions[name]]], spelling)
            if name in self._paired:
                read[name] = own
            missing, unseen = used.encode(own, found.features[:, self.groups[name]])
            if missing.any():
                found.missing[name] = missing
            if unseen.any():
                found.unseen[name], found.samples[name] = unseen, str(own[unseen.argmax()])[:60]
        self._relate(read, found.features)
        return found

    @cached_property
    def followers(self) -> list[UsedColumn]:
        """The columns that have a partner."""
        return [column for column in self.used if column.partner]

    @cached_property
    def _paired(self) -> dict[str, UsedColumn]:
        """The `followers` and their partners."""
        names = {name for column in self.followers for name in (column.name, column.partner)}
        return {column.name: column for column in self.used if column.name in names}

    def _relate(self, cells: Any, features: Matrix) -> Matrix:
        for column in self.followers:
            own = (np.asarray(cells[name]) for name in (column.name, column.partner))
            column.relate(*own, out=features[:, self.groups[column.name]])  # type: ignore[misc]
        return features

    def related(self, features: Matrix) -> Matrix:
        """Features of which some columns' were changed, with those that depend on them too."""
        if not self.followers:
            return features
        own = {name: c.cells_of(features[:, self.groups[name]]) for name, c in self._paired.items()}
        return self._relate(own, features.copy())

    def _zeros(self, rows: int) -> Matrix:
        size = f"Encoding {rows:,} rows as {self.n_features:,} features"
        remedy = f"Use fewer rows, or list some columns in {setting('prepare.drop')}."
        check_memory(4 * rows * self.n_features, size, remedy)
        return np.zeros((rows, self.n_features), np.float32)

    def _notations(self, frame: pd.DataFrame, positions: dict[str, int]) -> dict[str, set[str]]:
        """Those of the used columns of values. A reader has noted the signs that it dropped."""
        dropped, found = frame.attrs.get("spelling", {}).get("notations") or {}, {}
        dtypes = list(frame.dtypes)
        for name, at in ((c.name, positions[c.name]) for c in self.used if not c.textual):
            signs = set(dropped.get(frame.columns[at], ()))
            if not signs and dtypes[at].kind not in "fiub":
                signs = column_notations(frame.iloc[:: 1 + len(frame) // SAMPLE, at])
            if signs:
                found[name] = signs
        return found

    def statistics(self, mean: NDArray[Any], extremes: NDArray[Any]) -> TrainingStatistics:
        missing, closed = {}, set()
        for column, part in zip(self.used, self.groups.values(), strict=True):
            missing[column.name] = float(mean[part][column.blanks].sum())
            if mean[part][column.pools].sum() <= OPEN_ENDED:
                closed.add(column.name)
        bounded = [column.name for column in self.used if column.bounded]
        bounded = [name for name in bounded if name not in self.clocks]
        at = [self.groups[name].start for name in bounded]
        return TrainingStatistics(missing, frozenset(closed), Span(bounded, at, *extremes[:, at]))

    def select(self, X: Any) -> dict[str, pd.Series]:
        """The raw cells of each column that is used."""
        frame, positions, _ = self.opened(X)
        return {name: frame.iloc[:, positions[name]] for name in self.groups}

    def opened(self, X: Any) -> tuple[pd.DataFrame, dict[str, int], Spelling]:
        """X, the position in it of each training column that it has, and how its cells are read."""
        frame = with_names(given := as_frame(X))
        return frame, self._positions(frame, given), self._spelling_for(frame)

    def _spelling_for(self, frame: pd.DataFrame) -> Spelling:
        """A file's own, with what training adds to it."""
        own, trained = spelling_of(frame) or self.spelling, self.spelling
        missing = tuple(dict.fromkeys(trained.missing + own.missing))
        order = own.date_order or trained.date_order
        return replace(own, date_order=order, missing=missing, last_year=trained.last_year)

    @cached_property
    def _blocks(self) -> list[Block]:
        starts = {name: part.start for name, part in self.groups.items()}
        kinds = by_kind(self.used).items()
        return [block for kind, columns in kinds for block in kind.blocks(columns, starts)]

    def _positions(self, frame: pd.DataFrame, given: pd.DataFrame) -> dict[str, int]:
        """Whole numbers from 0 are names if training had them so, and otherwise positions."""
        header, table = list(frame.columns), frame.attrs.get("file", "The table")
        labels = [str(label) for label in given.columns]
        if set(labels) == set(self.input_names) and len(labels) == len(self.columns):
            return {name: position for position, name in enumerate(labels)}
        if not self.has_names and sorted(labels) == sorted(map(str, range(len(self.columns)))):
            return {self.input_names[int(label)]: at for at, label in enumerate(labels)}
        if has_names(given):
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

    def as_read(self, X: Any, features: Matrix) -> pd.DataFrame:
        return self.shown(self.cells(X), features)

    def shown(self, cells: pd.DataFrame, features: Matrix) -> pd.DataFrame:
        """`decode` of the `features` of these cells, with their missing and rare values."""
        parts = ((c, cells[c.name].to_numpy(), features[:, self.groups[c.name]]) for c in self.used)
        return pd.DataFrame({column.name: column.shown(*own) for column, *own in parts})

    def stored(self, cells: pd.DataFrame, features: Matrix) -> pd.DataFrame:
        parts = ((c, cells[c.name].to_numpy(), features[:, self.groups[c.name]]) for c in self.used)
        return pd.DataFrame({column.name: column.stored(*own) for column, *own in parts})

    def cells(self, X: Any) -> pd.DataFrame:
        """The parsed cells that examples keep, as float64 or as text."""
        frame, at, spelling = self.opened(X)
        return self._cells(
            lambda c: (
                c.read(frame.iloc[:, at[c.name]], spelling)
                if c.name in at
                else c.absent(len(frame))
            )
        )

    def cells_of(self, features: Matrix) -> pd.DataFrame:
        """The cells, as nearly as the features give them back."""
        found = {c.name: c.cells_of(features[:, self.groups[c.name]]) for c in self.used}
        return self._cells(lambda c: found[c.name] if c.name in found else c.absent(len(features)))

    def retyped(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells that `refit` was given, as those of the encoder that it made."""
        return self._cells(lambda column: self._typed(column, cells[column.name]))

    def _typed(self, column: Column, own: pd.Series) -> NDArray[Any]:
        parsed = column.textual or own.dtype.kind == "f"
        return np.asarray(own.to_numpy() if parsed else column.read(own, self.spelling))

    def _cells(self, find: Callable[[Column], NDArray[Any]]) -> pd.DataFrame:
        found = {column.name: find(column) for column in self.columns if column.keeps_cells}
        return pd.DataFrame({name: pd.Series(own, dtype=own.dtype) for name, own in found.items()})

    def from_cells(self, cells: pd.DataFrame) -> Matrix:
        features = self._zeros(len(cells))
        for column, part in zip(self.used, self.groups.values(), strict=True):
            column.encode(self._typed(column, cells[column.name]), features[:, part])
        return self._relate(cells, features)

    def title(self, name: Any) -> str:
        return f"row {name}"

    def summary(self) -> list[dict[str, str]]:
        return [{"column": c.name, "role": c.role, "detail": c.detail} for c in self.columns]

    def to_dict(self) -> dict[str, Any]:
        columns = [column.to_dict() for column in self.columns]
        how: Any = {"scaling": self.scaling, "kept": list(self.kept), "clocks": list(self.clocks)}
        how |= {"exposure": self.exposure, "signs": dict(self.signs)}
        return {"columns": columns, "spelling": asdict(self.spelling), **how}

    def tensors(self) -> dict[str, Any]:
        arrays = (getattr(column, "arrays", {}) for column in self.columns)
        return {f"{at}.{name}": part for at, own in enumerate(arrays) for name, part in own.items()}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], **context: Any) -> "TableEncoder":
        columns = [column_from_dict(column) for column in stored["columns"]]
        arrays: dict[int, dict[str, NDArray[Any]]] = {}
        for key, tensor in (context.get("tensors") or {}).items():
            at, _, name = key.partition(".")
            arrays.setdefault(int(at), {})[name] = np.asarray(tensor)
        for place, own in arrays.items():
            columns[place] = columns[place].loaded(own, context.get("device", "auto"))
        spelling = Spelling.from_dict(stored["spelling"])
        how = (stored[key] for key in ("scaling", "kept", "clocks", "exposure", "signs"))
        return cls(columns, spelling, *how)


def by_kind(columns: Iterable[C]) -> dict[type[C], list[C]]:
    found: dict[type[C], list[C]] = {}
    for column in columns:
        found.setdefault(type(column), []).append(column)
    return found


def _key(cell: Any) -> Any:
    return cell if isinstance(cell, str | bytes) else str(id(cell))


def _within_limit(columns: Iterable[Column], table: str) -> list[Column]:
    found, width = [], 0
    for column in columns:
        found.append(column)
        width += column.width if isinstance(column, UsedColumn) else 0
        if width > MAX_FEATURES:
            raise RBFlowError(
                f"{table} makes {width:,} features up to its column {column.name!r}, one for each "
                f"number and each category; the limit is {MAX_FEATURES:,}. List some columns in "
                f"{setting('prepare.drop')}."
            )
    return found
