"""Columns of numbers: bare, in one unit, or with k, M and B."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.base import Column
from rbflow.data.columns.categories import CategoryColumn
from rbflow.data.columns.lesson import CLEAR, Lesson
from rbflow.data.columns.quantities import LARGEST_FEATURE, QuantityColumn, listed
from rbflow.data.columns.raw import MANY_VALUES, RawColumn, as_texts
from rbflow.data.columns.scaling import Scale
from rbflow.data.columns.spellings import TRUTHS
from rbflow.data.columns.unused import ID_NAME, IdColumn
from rbflow.data.features import Matrix
from rbflow.data.limits import MAX_CATEGORIES
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.names import AMOUNT_NAME, listing
from rbflow.data.tables.values import LARGEST_VALUE, MAGNITUDES, read_numbers, without_magnitudes
from rbflow.errors import setting

BLOCK_CELLS = 250_000
UNLIKE = 0.35  # Neighbouring codes tell less than this share of what a code itself does.
FAR = 10  # Times the range of a column's other values.

_CODE = re.compile(r"-?(99+[78]?(\.9+)?|88+|77+|3276[78]|65535|214748364[78])")
_CODE_NAME = re.compile(
    r"\b(zip|(zip|post|postal|pin|area) ?code|postal|plz|cep|fips|naics)( ?\d)?$"
)


class NumberColumn(QuantityColumn):
    role = "number"
    bounded = True
    parse = staticmethod(read_numbers)

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        if raw.compact_dates:
            return None
        if raw.has_type("fiuc"):
            return cls.of(raw)
        if (text := raw.values) is None:
            return None
        if raw.mostly(cells.looks_like_number):
            return cls.of(raw) if raw.override == "keep" or not cells.has_codes(text) else None
        if len(text) <= MANY_VALUES:
            return None
        if unit := cells.shared_unit(text):
            return cls.of(raw, unit)
        # A flat's 12B is no twelve billion, so there must be thousands or money too.
        amounts = cells.matches(text, r"(?i)\d ?k$|\p{Sc}").any()
        if amounts and raw.mostly(lambda some: cells.looks_like_number(without_magnitudes(some))):
            return cls.of(raw, MAGNITUDES)
        return None

    @classmethod
    def _overruled(cls, raw: RawColumn, numbers: NDArray[np.float64]) -> Column | None:
        if raw.override != "auto" or (numbers % 1 > 0).any():
            return None
        if found := IdColumn.among_numbers(raw, numbers):
            return found
        # Store 7 is no nearer to store 8 than to store 1.
        coded = _CODE_NAME.search(raw.words) and len(np.unique(numbers)) > MANY_VALUES
        return CategoryColumn.take(raw) if coded or ID_NAME.search(raw.words) else None

    def is_code(self, lesson: Lesson) -> bool:
        """Whether whole numbers tell of the target, though their neighbours hardly do."""
        if self.decimals != 0 or self.name in lesson.kept or AMOUNT_NAME.search(self.name.lower()):
            return False
        cells = lesson.cells[self.name].to_numpy()
        values, counts = np.unique(cells[~np.isnan(cells)], return_counts=True)
        if not MANY_VALUES < len(values) <= min(counts.sum() / 3, MAX_CATEGORIES):
            return False
        # Counts and amounts have a usual value, from which the others grow rarer.
        ranks = pd.Series(counts).rank() - (len(counts) + 1) / 2
        if counts.max() > counts.sum() / 4 or (ranks * ranks.shift()).sum() > ranks @ ranks / 2:
            return False
        inner = np.where(np.isin(cells, values[[0, -1]]), np.nan, cells)  # An end may be a cap.
        found = [lesson.by_value(inner, y) for y in (lesson.y, lesson.unexplained)]
        beside = [share for errors, share in found if errors > CLEAR]
        return max(found)[0] > 2 * CLEAR and max(beside) < UNLIKE

    @classmethod
    def _far_values(cls, raw: RawColumn, known: NDArray[np.float64]) -> list[float]:
        """Extreme values that recur, far from all the others. A usual code need not be as far."""
        if raw.override == "keep" or raw.scaling == "none" or not len(known):
            return []
        values, counts = np.unique(known, return_counts=True)
        ends = sorted({*range(min(3, len(values))), *range(max(len(values) - 3, 0), len(values))})
        usual = [j for j in ends if counts[j] > 1 and _CODE.fullmatch(f"{values[j]:.12g}")]
        low, high = values[len(values) // 4], values[3 * len(values) // 4]
        common = [
            j
            for j in ends
            if len(values) > MANY_VALUES
            and counts[j] >= max(3, counts.sum() / 100)
            and max(low - values[j], values[j] - high) > FAR * (high - low)
        ]
        if not usual + common or len(rest := np.delete(values, usual + common)) < 3:
            return []
        beyond = np.maximum(rest[0] - values, values - rest[-1]) / (rest[-1] - rest[0])
        return [
            float(values[j])
            for j in ends
            if beyond[j] > (2 if j in usual else FAR) and j in usual + common
        ]

    @classmethod
    def findings(cls, columns: Sequence[Self]) -> list[str]:
        if not (some := [column for column in columns if column.far]):
            return []
        values = listed(list(dict.fromkeys(value for column in some for value in column.far)))
        return [
            f"In {listing([column.name for column in some])}, several rows have {values}, far from "
            "all other values. Each such value is learned apart from the rest, which suits a code "
            "and a real reading alike. If it stands for a missing value, you can "
            + setting("list it in data.missing.", "replace it with NaN.")
        ]

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        if column.dtype.kind not in "fiubc" and self.values and {*self.values} <= {0, 1}:
            truths = pd.Series(as_texts(column, spelling), column.index).str.lower().map(TRUTHS)
            column = column.astype(object).mask(truths.notna().to_numpy(), truths.to_numpy())
        return super().read(column, spelling)

    @classmethod
    def blocks(cls, columns: Sequence[Self], starts: dict[str, int]) -> list["NumberBlock"]:
        forms: dict[bool, list[QuantityColumn]] = {}
        for column in columns:
            if not column.outlying:
                forms.setdefault(column.scale.knee is None, []).append(column)
        return [NumberBlock(some, [starts[c.name] for c in some]) for some in forms.values()]

    def decode(self, features: Matrix) -> NDArray[Any]:
        values = self.cells_of(features)
        if self.decimals is None:
            values = np.array([v if v in self.far else float(f"{v:.6g}") for v in values])
        whole = self.decimals == 0 and not self.missing_count and not (values % 1).any()
        return values.astype(np.int64) if whole and (np.abs(values) < 2**53).all() else values

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        numbers = self.cells_of(features).tolist()
        if len(own) and isinstance(own.iloc[0], str):
            return [self._written(number, spelling) for number in numbers]
        return list(numbers)

    def _written(self, number: float, spelling: Spelling) -> str:
        text = np.format_float_positional(number, trim="-")
        if spelling.decimal is None and text[-4:-3] == ".":  # 1.234 could be read two ways.
            text += "0"
        unit = "" if self.unit == MAGNITUDES else self.unit
        return f"{text.replace('.', spelling.decimal or '.')} {unit}".strip()


class NumberBlock:
    """`encode` for many columns in one step, their scales broadcast over the rows."""

    def __init__(self, columns: list[QuantityColumn], slots: list[int]) -> None:
        """The columns' scales are all of one form; `slots` are their first features."""
        self.columns, self.slots = columns, np.array(slots)
        self.medians = np.array([column.median for column in columns])
        self.flagged = np.array([column.missing_count > 0 for column in columns])
        scales = [(c.scale.mean, c.scale.std, c.scale.origin, c.scale.knee) for c in columns]
        stacked: list[Any] = [None if None in f else np.array(f) for f in zip(*scales, strict=True)]
        self.scale = Scale(*stacked)

    def encode(self, table: pd.DataFrame, out: Matrix) -> dict[str, Mask]:
        """`table` holds these columns, all of a numeric type. Gives any that have missing rows."""
        found = np.zeros(table.shape, bool)  # It takes no memory until it is written to.
        some = np.zeros(len(self.columns), bool)
        step = max(1, BLOCK_CELLS // len(self.columns))
        for start in range(0, len(table), step):
            rows = slice(start, start + step)
            numbers = table.iloc[rows].to_numpy(np.float64)
            if not np.abs(numbers).max() <= LARGEST_VALUE:  # a NaN lands here too
                for j in np.flatnonzero((np.abs(numbers) > LARGEST_VALUE).any(axis=0)):
                    read_numbers(table.iloc[:, j], Spelling())  # names the cell
                found[rows] = missing = np.isnan(numbers)
                some |= missing.any(axis=0)
                numbers = np.where(missing, self.medians, numbers)
                out[rows, self.slots[self.flagged] + 1] = missing[:, self.flagged]
            scaled = self.scale.apply(numbers)
            out[rows, self.slots] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE)
        return {self.columns[j].name: found[:, j] for j in np.flatnonzero(some)}
