"""A training column as it was given, and the questions that each kind asks before it takes one."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from rbflow.data.checks import Mask
from rbflow.data.columns.scaling import Scaling
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import distinct

Override = Literal[
    "auto", "no_ids", "keep", "categorical", "text", "images", "exposure", "group", "drop"
]

COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
MANY_VALUES = 12  # More different numbers than this are measurements, not grades.
MANY_CATEGORIES = 40  # More than this are scored, and not only flagged.


@dataclass(frozen=True)
class RawColumn:
    """Float `targets` are numbers, and any others are classes."""

    cells: pd.Series
    spelling: Spelling
    scaling: Scaling = "auto"
    override: Override = "auto"
    targets: NDArray[Any] | None = None
    weights: NDArray[Any] | None = None

    @property
    def name(self) -> str:
        return str(self.cells.name)

    @property
    def words(self) -> str:
        """The name, with 'customerID' and 'Customer_Id' as 'customer id'."""
        spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", self.name)
        return " ".join(re.findall(r"[^\W_]+", spaced)).lower()

    @cached_property
    def texts(self) -> NDArray[np.object_]:
        return as_texts(self.cells, self.spelling)

    @cached_property
    def rows(self) -> dict[Any, Any]:
        """The positions of each of the `texts`."""
        return pd.Series(self.texts, dtype=object).groupby(self.texts, sort=False).indices

    @cached_property
    def counts(self) -> dict[str, int]:
        return Counter(self.texts.tolist())

    @cached_property
    def filled(self) -> dict[str, int]:
        """The `counts` of the cells that are not missing."""
        return {t: n for t, n in self.counts.items() if t.lower() not in cells.MISSING_WORDS}

    @property
    def seldom_repeats(self) -> bool:
        values, rows = len(self.filled), sum(self.filled.values())
        return values > max(rows / 2, 20) or values == rows >= 10

    @property
    def scattered(self) -> bool:
        """Whether the cells seldom repeat, and the user has not asked for the column."""
        return self.override == "auto" and self.seldom_repeats

    @cached_property
    def sample(self) -> list[str]:
        """Some of the distinct `filled` cells, cut short."""
        return [text[:1000] for text in list(self.filled)[:: 1 + len(self.filled) // 500]]

    @cached_property
    def compact_dates(self) -> bool:
        """Whether it writes dates as 20240131. An amount passes for one in few of its values."""
        if self.override not in ("auto", "no_ids") or self.cells.dtype.kind not in "fiuO":
            return False
        first = as_texts(self.cells[:20], self.spelling)
        if not any(map(COMPACT_DATE.fullmatch, first)):
            return False
        return len(self.filled) > 3 and all(map(COMPACT_DATE.fullmatch, self.filled))

    def has_type(self, kinds: str) -> bool:
        """Whether the dtype is of one of NumPy's `kinds`, and the user has not overruled it."""
        return self.override not in ("categorical", "text") and self.cells.dtype.kind in kinds

    @cached_property
    def values(self) -> pa.Array | None:
        """The distinct `filled` cells, if they are text that may spell numbers, dates or such."""
        dtype = self.cells.dtype
        if self.override in ("categorical", "text") or dtype.kind in "bmM":
            return None
        if is_numeric_dtype(dtype):
            return None
        if isinstance(dtype, pd.CategoricalDtype) and not self.scattered:
            return None
        words = sum(n for text, n in self.filled.items() if cells.is_word(text))
        spelled = 2 * words < sum(self.filled.values())
        return pa.array(list(self.filled), pa.string()) if spelled else None

    def mostly(self, test: Callable[[pa.Array], Mask]) -> bool:
        """Whether the `values` pass, but for a few strays, of which the user should hear.

        A few values with a word among them, such as 0, 1, 2 and 3+, are categories.
        """
        if self.values is None:
            return False
        good, rows = test(self.values), np.array(list(self.filled.values()))
        share = rows[good].sum() / rows.sum()
        slip = rows[~good].sum() <= max(1, rows.sum() // 100)
        measured = good.sum() > MANY_VALUES and (share >= 0.9 or (~good).sum() <= 3)
        return bool(share > 0.5 and (slip or measured))

    @cached_property
    def repeats(self) -> NDArray[np.float64]:
        """How many observations each row stands for: its weight, if all weights are counts."""
        counted = self.weights is not None and not (self.weights % 1).any()
        return np.asarray(self.weights, float) if counted else np.ones(len(self.cells))

    def p_value(self, rows: NDArray[Any], parts: NDArray[Any]) -> float:
        """Of the G-test that the target is alike in all `parts` of these rows."""
        from scipy.stats import chi2_contingency

        if self.targets is None:
            return 1.0
        y = thirds(self.targets[rows]) if self.targets.dtype.kind == "f" else self.targets[rows]
        table = pd.Series(self.repeats[rows]).groupby([parts, y]).sum().unstack(fill_value=0)
        return float(chi2_contingency(table + 1e-12, False, "log-likelihood").pvalue)


def thirds(numbers: NDArray[np.float64]) -> NDArray[np.intp]:
    """The third of their ranks in which the numbers lie. Equal ones lie together."""
    return np.searchsorted([1 / 3, 2 / 3], pd.Series(numbers).rank(pct=True))


def as_texts(column: pd.Series, spelling: Spelling) -> NDArray[np.object_]:
    """Each cell as a file would hold it, with the user's words for a missing value emptied."""
    codes, values = distinct(column)
    texts = ["" if text in spelling.missing else text for text in map(cells.as_text, values)]
    return np.array(texts, object)[codes]
