"""What numbers, dates and durations share: each cell is one number, which is scaled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.base import FEWEST_ROWS, Column, Node, OrderedColumn
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.scaling import Scale
from rbflow.data.columns.unused import ConstantColumn
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import LARGEST_VALUE, missing_numbers

MAX_DISCRETE = 100  # In a column of no more values than this, none between them is proposed.
LARGEST_FEATURE = 1e12  # Its square, summed over all features, is still finite in float32.


@dataclass(frozen=True)
class QuantityColumn(OrderedColumn):
    """A scaled number, then a 0/1 flag if training had missing values."""

    scale: Scale
    median: float
    decimals: int | None
    missing_count: int
    unit: str = ""
    far: Sequence[float] = ()  # The values that the scale draws in.
    missing_codes: Sequence[float] = ()  # Numbers that are read as missing.
    values: Sequence[float] = ()  # If the column has few, those that enough rows share.
    rare_values: Sequence[float] = ()  # The rest of them.

    parse: ClassVar[Callable[..., NDArray[np.float64]]]  # Of a column, its spelling and its unit.

    constrainable = True
    onnx_input = "numbers"
    onnx_usage = (
        "unscaled, NaN where missing, dates as days since 1970 in local time, durations as seconds"
    )

    @classmethod
    def of(cls, raw: RawColumn, unit: str = "") -> Column:
        numbers = cls.parse(raw.cells, raw.spelling, unit)
        if raw.override != "keep" and (np.isnan(numbers).all() or (numbers == numbers[0]).all()):
            return ConstantColumn.of(raw)
        return cls._overruled(raw, numbers) or cls.fit(raw, numbers, unit)

    @classmethod
    def _overruled(cls, raw: RawColumn, numbers: NDArray[np.float64]) -> Column | None:
        """A column of another kind, if the numbers turn out to be no quantity."""
        return None

    @classmethod
    def _far_values(cls, raw: RawColumn, known: NDArray[np.float64]) -> list[float]:
        return []

    @classmethod
    def fit(cls, raw: RawColumn, numbers: NDArray[np.float64], unit: str) -> Self:
        known = numbers[~np.isnan(numbers)]
        usual = known[~np.isin(known, far := cls._far_values(raw, known))]
        scale = Scale.fit(usual, raw.scaling)
        scale = scale.drawing_in(far, usual) if far else scale
        median, missing = float(np.median(usual)) if len(usual) else 0.0, len(numbers) - len(known)
        values, counts = np.unique(known, return_counts=True)
        few = len(values) <= min(MAX_DISCRETE, len(known) / 2)
        found = [values[few & (some := counts >= FEWEST_ROWS)], values[few & ~some]]
        discrete = [part.tolist() for part in found]
        return cls(raw.name, scale, median, _decimals(usual), missing, unit, far, [], *discrete)

    def refit(self, raw: RawColumn) -> Self:
        fitted = self.fit(raw, raw.cells.to_numpy(np.float64), self.unit)
        return replace(fitted, missing_codes=self.missing_codes)

    def anonymous(self) -> Self:
        """A few of many values would make a poor grid."""
        enough = len(self.values) >= len(self.rare_values)
        return replace(self, values=self.values if enough else (), rare_values=())

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(scale=Scale(**fields.pop("scale")), **fields)

    @property
    def width(self) -> int:
        return 2 if self.missing_count else 1

    @property
    def blanks(self) -> list[int]:
        return [1] if self.missing_count else []

    @property
    def native(self) -> list[tuple[int, int, bool]]:
        return [(0, self.width, False)]

    @property
    def outlying(self) -> Sequence[float]:
        return [*self.far, *self.missing_codes]

    @property
    def notes(self) -> list[str]:
        """The parts of the `detail`."""
        notes = {
            f"in {self.unit}": self.unit,
            f"{listed(self.far)} kept apart from the other values": self.far,
            f"{listed(self.missing_codes)} taken for missing": self.missing_codes,
            f"{self.missing_count:,} missing, filled with the median and flagged": self.blanks,
        }
        return [note for note, applies in notes.items() if applies]

    @property
    def detail(self) -> str:
        return "; ".join(self.notes)

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[np.float64]:
        numbers = self.parse(column, spelling, self.unit)
        return np.where(np.isin(numbers, self.missing_codes), np.nan, numbers)

    def encode(self, cells: NDArray[np.float64], out: Matrix) -> tuple[Mask, Mask]:
        missing = np.isnan(cells)
        scaled = self.scale.apply(np.where(missing, self.median, cells))
        out[:, 0], out[:, 1:] = scaled.clip(-LARGEST_FEATURE, LARGEST_FEATURE), missing[:, None]
        return missing, np.zeros_like(missing)

    def numbers(self, positions: NDArray[Any]) -> NDArray[np.float64]:
        numbers = self._rounded(self.scale.invert(np.asarray(positions, np.float64)))
        for value in self.far:  # The scale is so coarse there that float32 loses digits.
            numbers[np.abs(positions - self.scale.apply(np.array([value]))) < 1e-5] = value
        return numbers + 0.0  # No negative zero.

    def _rounded(self, numbers: NDArray[np.float64]) -> NDArray[np.float64]:
        """Without `decimals`, to six digits of the number or of the spread, whichever is finer."""
        if self.decimals is not None:
            return numbers.round(self.decimals)
        spread = np.ptp(replace(self.scale, knots=()).invert(np.array([0.0, 1.0])))
        units = 10.0 ** (5 - np.floor(np.log10(np.abs(numbers).clip(spread / 1000, spread))))
        return np.round(numbers * units) / units

    def at(self, positions: NDArray[Any]) -> Matrix:
        numbers = self.numbers(positions)
        if values := sorted([*self.values, *self.rare_values]):
            numbers = _snapped(numbers, np.array(values))
        elif self.far:  # No row lies on the way to a far value.
            knots = self.numbers(np.array(self.scale.knots)[:, 1])
            low, high = knots[~np.isin(knots, self.far)]
            outside = (numbers < low) | (numbers > high)
            numbers = np.where(outside, _snapped(numbers, knots), numbers)
        self.encode(numbers, features := np.zeros((len(numbers), self.width), np.float32))
        return features

    def proposable(self, features: Matrix, ends: Matrix) -> Mask:
        """Each of the `values` is real, though a copy without examples may blur the `ends`."""
        ends = np.array([[-np.inf], [np.inf]]) if self.values else ends
        return super().proposable(features, ends)

    def shown(self, cells: NDArray[np.float64], features: Matrix) -> NDArray[Any]:
        """A new cell may have more digits than training's had."""
        found = self.decode(features)
        if self.decimals is not None and found.dtype.kind in "if":
            finer = np.abs(cells.round(self.decimals) - cells) > 1e-9 * np.abs(cells)
            found = np.where(finer, cells, found) if finer.any() else found
        return pd.Series(found).mask(np.isnan(cells)).to_numpy()

    @classmethod
    def graph(
        cls, columns: Sequence[Self], spelling: Spelling, node: Node, cells: str
    ) -> list[str]:
        fault = "A number is infinite or too large. Correct it, or send NaN for a missing value."
        cells = refusing(node, cells, node("Greater", node("Abs", cells), LARGEST_VALUE), fault)
        missing, words = node("IsNaN", cells), missing_numbers(spelling)
        for codes in zip_longest(*([*words, *c.missing_codes] for c in columns), fillvalue=np.nan):
            missing = node("Or", missing, node("Equal", cells, codes))
        filled = node("Where", missing, [column.median for column in columns], cells)
        scaled = _scaled(node, filled, [column.scale for column in columns])
        scaled = node("Min", node("Max", scaled, -LARGEST_FEATURE), LARGEST_FEATURE)
        both = node("Concat", *(node("Cast", x, to="FLOAT") for x in (scaled, missing)), axis=1)
        known, names = node("Where", missing, np.nan, cells), [column.name for column in columns]
        more, order, end = [], [], 2 * len(columns)
        for j, column in enumerate(columns):
            further = column.width - (own := column.parts[0].column.width)
            order += [*range(j, own * len(columns), len(columns)), *range(end, end + further)]
            more += column.parts_graph(node, known, names)
            end += further
        every = node("Concat", both, *more, axis=1)
        return [node("Gather", every, order, axis=1), missing, node("Xor", missing, missing)]

    def parts_graph(self, node: Node, cells: str, names: list[str]) -> list[str]:
        """The features of the further `parts`, from the `cells` of the columns of these `names`."""
        return []


def listed(numbers: Sequence[float]) -> str:
    return " and ".join(f"{number:.10g}" for number in numbers)


def _snapped(numbers: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    nearest = values[np.searchsorted((values[1:] + values[:-1]) / 2, numbers)]
    return np.where(np.isnan(numbers), np.nan, nearest)


def _decimals(values: NDArray[np.float64]) -> int | None:
    """The decimal places that the values have, or None if float32 cannot give so many back."""
    sample = values[:: max(1, len(values) // 10_000)]
    spread = float(np.ptp(sample)) if len(sample) else 0.0
    for places in range(13):
        if places and spread * 10**places > 2e7:
            break
        if np.allclose(sample.round(places), sample, rtol=1e-13, atol=0):
            return places
    return None


def refusing(node: Node, numbers: str, faulty: str, message: str) -> str:
    """The numbers, unless any is `faulty`. ONNX has no assertion, and on a GPU a `Gather` out of
    range gives 0. But a wrong shape fails on every device, with the node's name."""
    count = node("ReduceSum", node("Cast", faulty, to="INT64"), keepdims=0)
    shape = node("Add", node("Shape", numbers), count)
    return str(node("Reshape", numbers, shape, name=f"{message} ({numbers})"))


def _scaled(node: Node, values: str, scales: list[Scale]) -> str:
    """`Scale.apply`. Runtimes lack asinh in float64."""
    fields = [(s.origin, s.knee or 0, s.mean, s.std) for s in scales]
    origin, knee, mean, std = np.array(fields, np.float64).T
    z = node("Div", node("Sub", values, origin), np.where(knee > 0, knee, 1))
    root = node("Sqrt", node("Add", node("Mul", z, z), 1.0))
    size = node("Log", node("Add", node("Abs", z), root))
    bent = node("Where", knee > 0, node("Mul", node("Sign", z), size), values)
    features = scores = node("Div", node("Sub", bent, mean), std)
    for k in range(max(len(scale.knots) for scale in scales) - 1):
        drawn = np.array([len(s.knots) > k + 1 for s in scales])
        ends = [s.knots[k : k + 2] if len(s.knots) > k + 1 else [[0, 0], [1, 1]] for s in scales]
        (x, y), (next_x, next_y) = np.array(ends, np.float64).transpose(1, 2, 0)
        line = node("Add", y, node("Mul", node("Sub", scores, x), (next_y - y) / (next_x - x)))
        start = np.where(drawn, x if k else -np.inf, np.inf)
        features = node("Where", node("Less", scores, start), features, line)
    return str(features)
