"""Columns of categories: a 0/1 feature for each, and one for all the rare ones together."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_numeric_dtype

from rbflow.data.checks import Mask
from rbflow.data.columns.base import FEWEST_ROWS, Column, Node, UsedColumn, side_by_side
from rbflow.data.columns.raw import RawColumn, as_texts
from rbflow.data.columns.spellings import TRUTHS, Vocabulary, folded, grouped
from rbflow.data.features import Matrix
from rbflow.data.limits import MAX_CATEGORIES
from rbflow.data.tables.cells import MISSING_WORDS, Spelling, as_text
from rbflow.data.tables.names import listing
from rbflow.errors import RBFlowError, setting

MAX_OWN_CATEGORIES = 100
MANY_LEVELS = 20  # With so many, later rows are likely to bring new ones.
POOLED, UNSEEN = "(rare)", "(unseen)"


@dataclass(frozen=True)
class CategoryColumn(UsedColumn):
    """An unseen category sets no feature. One that few rows share is found by its hash."""

    categories: list[str]  # Those with a feature of their own.
    pooled: int  # How many others there are.
    vocabulary: Vocabulary

    role = "category"
    textual = True
    onnx_input, onnx_usage = "categories", "as text, with '' for a missing value"

    @classmethod
    def take(cls, raw: RawColumn) -> "CategoryColumn":
        if len(raw.counts) > MAX_CATEGORIES:
            raise RBFlowError(
                f"Column {raw.name!r} has {len(raw.counts):,} categories; the limit is "
                f"{MAX_CATEGORIES:,}. Group them, or list the column in {setting('prepare.drop')}."
            )
        return cls.of(raw, spelling_groups(raw))

    @classmethod
    def of(
        cls, raw: RawColumn, groups: dict[str, list[str]], most: int = MAX_OWN_CATEGORIES
    ) -> Self:
        seen = {text: raw.repeats[rows].sum() for text, rows in raw.rows.items()}
        counts = {name: sum(seen[text] for text in texts) for name, texts in groups.items()}
        ranked = sorted(counts, key=lambda name: (-counts[name], name))
        least = 3 if len(raw.cells) >= 100 else 1
        own = [name for name in ranked[:most] if counts[name] >= least]
        if len(own) == len(ranked) - 1:  # A pool of one would only lose its name.
            own = ranked
        own = sorted(own, key=lambda name: (name.lower() in MISSING_WORDS, name))
        places = {name: slot for slot, name in enumerate(own)}
        slots = {t: places.get(name, len(own)) for name, texts in groups.items() for t in texts}
        return cls(raw.name, own, len(ranked) - len(own), Vocabulary.of(slots, raw.counts))

    def refit(self, raw: RawColumn) -> Column:
        return CategoryColumn.take(raw)

    def anonymous(self) -> Self:
        named, own = self.vocabulary.spellings, enumerate(self.categories)
        return replace(self, categories=[n if n in named else _unnamed(slot) for slot, n in own])

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(vocabulary=Vocabulary(**fields.pop("vocabulary")), **fields)

    @property
    def size(self) -> int:
        return len(self.categories) + self.pooled

    @property
    def width(self) -> int:
        return len(self.categories) + bool(self.pooled)

    @property
    def blanks(self) -> list[int]:
        return [slot for slot, name in enumerate(self.categories) if name.lower() in MISSING_WORDS]

    @property
    def pools(self) -> list[int]:
        return [len(self.categories)] if self.pooled else []

    @property
    def native(self) -> list[tuple[int, int, bool]]:
        return [(0, self.width, True)]

    @property
    def rare_count(self) -> int:
        return self.pooled

    @property
    def levels(self) -> dict[int, str]:
        names = enumerate(self.categories)
        return {slot: name for slot, name in names if name.lower() not in MISSING_WORDS}

    @property
    def detail(self) -> str:
        named = [name or "(empty)" for name in self.categories if name in self.vocabulary.spellings]
        hidden = len(self.categories) - len(named)
        notes = {
            listing(named, most=4) if named else "": named,
            f"{hidden:,} with fewer than {FEWEST_ROWS} rows": hidden,
            f"{self.pooled:,} rare ones pooled": self.pooled,
        }
        return "; ".join(note for note, applies in notes.items() if applies)

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[Any]:
        codes, texts = pd.factorize(as_texts(column, spelling))
        return np.array([self.vocabulary.match(text)[1] for text in texts], object)[codes]

    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        codes, texts = pd.factorize(cells)
        slots = np.array([self._slot(text) for text in texts], np.intp)[codes]
        missing = np.array([text.lower() in MISSING_WORDS for text in texts], bool)[codes]
        out[np.flatnonzero(slots >= 0), slots[slots >= 0]] = 1
        return missing, (slots < 0) & ~missing

    def is_new(self, features: Matrix) -> Mask | None:
        return features.max(axis=1) == 0 if self.size >= MANY_LEVELS else None

    def _slot(self, text: str) -> int:
        """`cells_of` can give a pooled category no better name than `POOLED`."""
        return self.pools[0] if self.pooled and text == POOLED else self.vocabulary.match(text)[0]

    def decode(self, features: Matrix) -> NDArray[Any]:
        names = np.array([*(name or None for name in self.categories), POOLED], object)
        return np.where(features.max(axis=1) > 0, names[features.argmax(axis=1)], UNSEEN)

    def shown(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        names = self.decode(features)
        for row in np.flatnonzero(((names == POOLED) | (names == UNSEEN)) & (cells != POOLED)):
            names[row] = f"{cells[row] or 'empty'} {names[row]}"
        return np.where(features[:, self._nameless].any(1), cells, names)

    def stored(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        return super().shown(cells, features)

    @property
    def _nameless(self) -> list[int]:
        return [slot for slot, name in enumerate(self.categories) if name == _unnamed(slot)]

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        return self._typed([self.categories[slot] for slot in features.argmax(1)], own, spelling)

    def _typed(self, names: list[str], own: pd.Series, spelling: Spelling) -> list[Any]:
        seen = own.drop_duplicates()[::-1]
        known = dict(zip(map(self._slot, as_texts(seen, spelling)), seen, strict=True))
        return [known.get(self._slot(name), _typed(name, own)) for name in names]

    def nearest(self, features: Matrix) -> Matrix:
        return np.eye(self.width, dtype=np.float32)[features.argmax(1)]

    def grid(self, rows: Matrix, ends: Matrix, sampled: bool) -> Matrix:
        return np.eye(self.width, dtype=np.float32)

    def proposable(self, features: Matrix, ends: Matrix) -> Mask:
        return ~features[:, self._nameless].any(1) & super().proposable(features, ends)

    @classmethod
    def graph(
        cls, columns: Sequence[Self], spelling: Spelling, node: Node, cells: str
    ) -> list[str]:
        parts = []
        for j, column in enumerate(columns):
            # Each distinct text is matched once. Some operators refuse an empty list.
            texts, _, places = node("Unique", node("Gather", cells, j, axis=1), outputs=3)
            texts = node("Concat", texts, ["x"], axis=0)
            slots, missing = column.vocabulary.graph(node, texts, spelling.missing)
            features, slots = column.features_graph(node, texts, slots, missing)
            unseen = node("And", node("Less", slots, 0), node("Not", missing))
            masks = (
                node("Gather", mask, node("Unsqueeze", places, [1])) for mask in (missing, unseen)
            )
            parts.append([node("Gather", features, places), *masks])
        return side_by_side(node, parts)

    def features_graph(self, node: Node, texts: str, slots: str, missing: str) -> tuple[str, str]:
        """The features of the `texts` [n], and their slots, of which -1 is unseen."""
        flags = node("Equal", node("Unsqueeze", slots, [1]), np.arange(self.width))
        return node("Cast", flags, to="FLOAT"), slots


def spelling_groups(raw: RawColumn) -> dict[str, list[str]]:
    """The spellings of each category, under the commonest one.

    Those that fold alike are one category, unless the target tells them apart, as for AA and Aa.
    Short codes differ by case more often than words do, and so need less evidence.
    """
    ranked = sorted(raw.counts, key=lambda text: (-raw.counts[text], text))
    groups: dict[str, list[str]] = {}
    alike = grouped(ranked, lambda t: {"yes": "true", "no": "false"}.get(word := folded(t), word))
    for word, texts in alike.items():
        apart = False
        if len(texts) > 1 and sum(raw.counts[text] for text in texts) >= FEWEST_ROWS:
            rows = np.concatenate([raw.rows[text] for text in texts])
            apart = raw.p_value(rows, raw.texts[rows]) < (0.01 if len(word) <= 2 else 0.001)
        groups |= {text: [text] for text in texts} if apart else {texts[0]: texts}
    return groups


def _unnamed(slot: int) -> str:
    return f"(rare {slot + 1})"


def _typed(category: str, own: pd.Series) -> Any:
    """A category that the user's rows do not hold, in their type if it has one."""
    if own.dtype.kind == "b" and folded(category) in TRUTHS:
        return bool(TRUTHS[folded(category)])
    with suppress(ValueError):
        if is_numeric_dtype(own.dtype) and as_text(float(category)) == category:
            return float(category)
    return category
