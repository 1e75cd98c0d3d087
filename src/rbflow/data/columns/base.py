"""What a kind of column provides. No code outside this folder names a kind.

A column's *cells* are its parsed values: float64 with NaN for a missing one, or text with ''. Its
*features* are a float32 matrix of `width` columns, which is all that most methods here see.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.columns.lesson import Lesson
from rbflow.data.columns.raw import RawColumn, as_texts
from rbflow.data.columns.remarks import Remark, Values
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import Spelling
from rbflow.errors import RBFlowError, setting

FEWEST_ROWS = 5  # A value that fewer rows share could identify them, and is never saved.
GRID = 32

# node(operator, *inputs, **attributes) adds an ONNX node, and gives the name of its output, or a
# list with `outputs=count`. An input is such a name, or an array.
Node = Callable[..., Any]


class Block(Protocol):
    """Encodes many `columns` of numeric dtypes in one step."""

    @property
    def columns(self) -> Sequence["Column"]: ...

    def encode(self, table: pd.DataFrame, out: Matrix) -> dict[str, Mask]:
        """Write the features, and give the missing rows of the columns that have any."""


class Learned(NamedTuple):
    """A column that has learned, the training rows' features, and their cells if those changed."""

    column: "Column"
    features: Matrix
    cells: NDArray[Any] | None = None


class Part(NamedTuple):
    """Some of a column's `features`, which are shown and tested as a `column` of their own."""

    title: str
    column: "UsedColumn"
    features: slice


@dataclass(frozen=True)
class Column(ABC):
    """What was learned of one training column. The fields are its saved state.

    Those of a field named `arrays` are saved as tensors.
    """

    name: str

    role: ClassVar[str]  # The kind's name, for users and in saved models.
    keeps_cells: ClassVar[bool] = False  # Whether a model's examples hold its cells.
    textual: ClassVar[bool] = False  # Whether a reader must hand its cells over as text.
    identifying: ClassVar[bool] = False  # Whether its cells may tell who a row is.
    names_files: ClassVar[bool] = False  # Whether its cells are paths, or else the files' bytes.

    @classmethod
    @abstractmethod
    def take(cls, raw: RawColumn) -> "Column | None":
        """The fitted column, or None to decline. It may be of a kind that sets the column aside."""

    @classmethod
    def learn(cls, column: "Column", lesson: Lesson) -> Learned | None:
        """Once the folds are drawn, each kind is offered every column again."""
        return None

    def refit(self, raw: RawColumn) -> "Column | None":
        """Fitted again from its cells alone. None has the kind chosen anew."""
        return self

    @property
    @abstractmethod
    def detail(self) -> str:
        """What became of the column, in a phrase."""

    @classmethod
    def findings(cls, columns: Sequence[Any]) -> list[str]:
        """What the user should hear about a table's columns of this kind."""
        return []

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[Any]:
        """The cells of a user's column."""
        return as_texts(column, spelling)

    def kin(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """Keys, or None, that rows share if their cells are too alike to be split up."""
        return []

    def absent(self, rows: int) -> NDArray[Any]:
        """The cells of rows that lack this column, which only an unused one may."""
        return np.full(rows, "", object)

    def anonymous(self) -> Self:
        """Without the values that few rows share, but with the same features for every cell."""
        return self

    def to_dict(self) -> dict[str, Any]:
        own = asdict(self.loaded({}, "auto"))
        return {"name": self.name, "role": self.role} | {k: own[k] for k in own if k != "arrays"}

    def loaded(self, arrays: dict[str, NDArray[Any]], device: str) -> Self:
        own: Any = {"arrays": arrays} if hasattr(self, "arrays") else {}
        return replace(self, **own)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)


class UsedColumn(Column):
    """A column that makes features. The defaults suit any number of continuous ones."""

    keeps_cells = True
    bounded: ClassVar[bool] = False  # Whether a first feature beyond its range suggests a new unit.
    movable: ClassVar[bool] = True  # Whether a counterfactual may change it.
    opaque: ClassVar[bool] = False  # Whether only its cells, and not its features, tell rows apart.
    constrainable: ClassVar[bool] = False  # Whether its first feature is all that its value moves.

    onnx_input: ClassVar[str] = ""  # Columns that share an input share their `graph` too.
    onnx_usage: ClassVar[str] = ""  # What the input holds.

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def blanks(self) -> list[int]:
        """The features that flag a missing value."""
        return []

    @property
    def pools(self) -> list[int]:
        """The features that flag any of several rare values."""
        return []

    @property
    def rare_count(self) -> int:
        """How many values the `pools` hold."""
        return 0

    @property
    def levels(self) -> dict[int, str]:
        """The features that flag one value, and that value."""
        return {}

    @property
    def amounts(self) -> list[int]:
        """The continuous features."""
        flags = {*self.blanks, *self.pools, *self.levels}
        return [feature for feature in range(self.width) if feature not in flags]

    @property
    def learned(self) -> slice:
        """The features that `learn` made, which are not quite those that `encode` gives a row."""
        return slice(0)

    @property
    def calendar(self) -> list[int]:
        """The features that new rows keep changing, the position in time first."""
        return []

    def is_new(self, features: Matrix) -> Mask | None:
        """Which rows hold a value that training lacked, in a column where some will."""
        return None

    @property
    def parts(self) -> list[Part]:
        """The first is the column itself, as far as it has features that are in no other."""
        return [Part("", self, slice(0, self.width))]

    def aspect(self, feature: int) -> str:
        """What a continuous feature measures."""
        return f"feature {feature + 1}"

    @property
    def native(self) -> list[tuple[int, int, bool]]:
        """The inputs of a tree model: the start and stop of each one's features, and whether they
        are one-hot. If not, the first is a number and any others flag that it is missing."""
        return [(feature, feature + 1, False) for feature in range(self.width)]

    def missing(self, features: Matrix) -> Mask:
        return np.any(features[:, self.blanks] > 0.5, axis=1)

    @abstractmethod
    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        """Write the features over zeros, and give the missing rows and the unseen ones."""

    @property
    def partner(self) -> str | None:
        """Another column, on whose cells some of this one's features depend."""
        return None

    def relate(self, cells: NDArray[Any], others: NDArray[Any], out: Matrix) -> None:
        """After `encode`, write the features that depend on the `partner`'s cells."""

    @classmethod
    def blocks(cls, columns: Sequence[Any], starts: dict[str, int]) -> Sequence[Block]:
        """A quicker way for any of the columns. `starts` has each one's first feature."""
        return []

    @abstractmethod
    def decode(self, features: Matrix) -> NDArray[Any]:
        """The nearest values, as a person reads them."""

    def cells_of(self, features: Matrix) -> NDArray[Any]:
        """The nearest cells."""
        return as_texts(pd.Series(self.decode(features)), Spelling())

    def shown(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        """`decode`, with what the features lost of the cells."""
        return np.array([text or None for text in cells], object)

    def stored(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        """An example's cells as a person reads them."""
        return self.shown(cells, features)

    def picture(self, cell: Any) -> bytes | None:
        """A JPEG thumbnail."""
        return None

    def named_values(self) -> Values | None:
        return None

    def resembles(self, features: Matrix) -> str:
        """A clause on the `learned` features of one row, or on their mean."""
        return ""

    def remark(self, given: Any, cell: Any, slopes: Matrix, effect: float) -> Remark | None:
        """On a cell as it was `given` and as it was read, whose `effect` on a prediction is known.

        `slopes` say how that prediction rises with each of the `learned` features.
        """
        return None

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        """The features as values of the type of the user's `own`, of which none is missing."""
        return list(self.decode(features))

    def nearest(self, features: Matrix) -> Matrix:
        """Features that a cell could have, in place of blends such as centers."""
        return features

    def grid(self, rows: Matrix, ends: Matrix, sampled: bool) -> Matrix:
        """The features at which an effect is measured.

        `ends` are the lowest and highest of training. Unless the `rows` are `sampled` from the
        training rows, they are too few to place the values.
        """
        values, counts = np.unique(rows, axis=0, return_counts=True)
        return values[np.argsort(-counts, kind="stable")[:GRID]]

    def candidates(self, rows: Matrix, ends: Matrix) -> Matrix:
        """The features that a counterfactual tries."""
        values = self.grid(rows, ends, True)
        return values[self.proposable(values, ends)]

    def proposable(self, features: Matrix, ends: Matrix) -> Mask:
        """Whether a counterfactual may propose each row of features."""
        return np.all(features[:, self.blanks + self.pools] == 0, axis=1)

    @classmethod
    def graph(cls, columns: Sequence[Any], spelling: Spelling, node: Node, cells: str) -> list[str]:
        """ONNX nodes from the `cells` [n, columns], strings if `textual` and otherwise float64.

        They give the columns' features side by side, and which cells are missing and unseen.
        """
        raise RBFlowError(
            f"Column {columns[0].name!r} is read as {cls.role}, which ONNX cannot encode. To "
            f"export a model, train it with that column in {setting('prepare.drop')}."
        )


class OrderedColumn(UsedColumn):
    """A column whose values lie on a line, and whose first feature is the position on it."""

    directions: ClassVar[tuple[str, str]] = ("lower", "higher")

    @abstractmethod
    def numbers(self, positions: NDArray[Any]) -> NDArray[np.float64]:
        """The cells at these positions, with no more digits than the column has."""

    @abstractmethod
    def at(self, positions: NDArray[Any]) -> Matrix:
        """The features of the nearest possible values, or of a missing one for NaN."""

    @property
    def outlying(self) -> Sequence[float]:
        """Cells that lie so far from all others that they may be codes."""
        return ()

    def cells_of(self, features: Matrix) -> NDArray[np.float64]:
        return np.where(self.missing(features), np.nan, self.numbers(features[:, 0]))

    def nearest(self, features: Matrix) -> Matrix:
        return self.at(np.where(self.missing(features), np.nan, features[:, 0]))

    def between(self, positions: NDArray[Any]) -> Matrix:
        """The distinct values that these positions round to, in order."""
        values = self.at(positions)
        return values[np.unique(values[:, 0], return_index=True)[1]]

    def grid(self, rows: Matrix, ends: Matrix, sampled: bool) -> Matrix:
        grid = np.unique(rows[:, 0]) if sampled else np.linspace(ends[0, 0], ends[1, 0], GRID + 1)
        if len(grid) > GRID + 1:  # Quantiles of the distinct values too, as most rows may be one.
            grid = np.concatenate([_quantiles(rows[:, 0]), _quantiles(grid)])
        return self.between(grid)

    def candidates(self, rows: Matrix, ends: Matrix) -> Matrix:
        even = np.linspace(ends[0, 0], ends[1, 0], 7)
        values = self.between(np.concatenate([_quantiles(rows[:, 0]), even]))
        return values[self.proposable(values, ends)]

    def proposable(self, features: Matrix, ends: Matrix) -> Mask:
        inside = (ends[0, 0] <= features[:, 0]) & (features[:, 0] <= ends[1, 0])
        usual = ~np.isin(self.numbers(features[:, 0]), self.outlying)
        return inside & usual & super().proposable(features, ends)


def side_by_side(node: Node, graphs: Sequence[list[str]]) -> list[str]:
    """The outputs of several `graph`s as those of one."""
    return [node("Concat", *some, axis=1) for some in zip(*graphs, strict=True)]


def _quantiles(values: NDArray[Any]) -> NDArray[Any]:
    return np.quantile(values, np.linspace(0, 1, GRID // 2 + 1), method="lower")
