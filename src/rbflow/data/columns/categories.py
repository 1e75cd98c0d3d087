"""How a column of categories becomes features, and which spellings are the same category."""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.checks import Mask
from rbflow.data.limits import MAX_CATEGORIES
from rbflow.data.tables import cells
from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.names import listing
from rbflow.data.tables.values import as_cells, distinct
from rbflow.errors import RBFlowError, setting

MAX_OWN_CATEGORIES = 100
POOLED, UNSEEN = "(rare)", "(unseen)"


@dataclass(frozen=True)
class CategoryColumn:
    """A 0/1 feature for each category, and one for all rare ones. An unseen one sets none."""

    name: str
    role: str
    categories: list[str]
    rare: list[str]

    @classmethod
    def fit(cls, name: str, counts: dict[str, int]) -> "CategoryColumn":
        if len(counts) > MAX_CATEGORIES:
            raise RBFlowError(
                f"Column {name!r} has {len(counts):,} categories; the limit is "
                f"{MAX_CATEGORIES:,}. Group them, or list the column in {setting('prepare.drop')}."
            )
        least = 3 if sum(counts.values()) >= 100 else 1
        # A stray 'LEEDS' joins 'Leeds'. Common or short spellings stay apart: Aa is not AA.
        common = {likeness(text) for text, count in counts.items() if count >= 3}
        slips = {t for t, n in counts.items() if n < 3 and _is_word(t) and likeness(t) in common}
        ranked = sorted(counts.keys() - slips, key=lambda text: (-counts[text], text))
        own = [text for text in ranked[:MAX_OWN_CATEGORIES] if counts[text] >= least]
        if len(own) == len(ranked) - 1:  # a pool of one would only lose its name
            own = ranked
        ordered = sorted(own, key=lambda text: (text.lower() in cells.MISSING_WORDS, text))
        return cls(name, "category", ordered, ranked[len(own) :])

    @property
    def width(self) -> int:
        return len(self.categories) + bool(self.rare)

    @property
    def detail(self) -> str:
        pooled = f"; {len(self.rare):,} rare ones pooled" if self.rare else ""
        return listing([text or "(empty)" for text in self.categories], most=4) + pooled

    @cached_property
    def exact(self) -> dict[str, int]:
        pooled = dict.fromkeys(self.rare, len(self.categories))
        return {text: slot for slot, text in enumerate(self.categories)} | pooled

    @cached_property
    def alike(self) -> dict[object, int]:
        slots: dict[object, set[int]] = {}
        for text, slot in self.exact.items():
            slots.setdefault(likeness(text), set()).add(slot)
        return {key: min(found) for key, found in slots.items() if len(found) == 1}

    def _slot(self, value: object, spelling: Spelling) -> int:
        text = cells.as_text(value)
        text = "" if text in spelling.missing else text
        if text in self.exact:
            return self.exact[text]
        key = likeness(text)
        if isinstance(value, str) and text.isdigit() and key in self.coded:
            return -1  # '1' is not the category '01'
        return self.alike.get(key, -1)

    @cached_property
    def coded(self) -> set[object]:
        return {likeness(text) for text in self.exact if text.isdigit()}

    @cached_property
    def blanks(self) -> list[int]:
        """The features of the categories that are words for a missing value."""
        return [slot for slot, text in enumerate(self.categories) if likeness(text) == ""]

    def slots(self, column: pd.Series, spelling: Spelling) -> NDArray[np.intp]:
        """Each row's feature, or -1 for a category that training did not have."""
        return self.lookup(column, spelling)[0]

    def lookup(self, column: pd.Series, spelling: Spelling) -> tuple[NDArray[np.intp], Mask]:
        """`slots`, and the rows whose cell is a word for a missing value."""
        codes, values = distinct(column)
        slots = np.array([self._slot(value, spelling) for value in values], np.intp)
        return slots[codes], cells.is_missing(as_cells(values, spelling))[codes]

    def decode(self, features: NDArray) -> NDArray:
        names = np.array([*(text or None for text in self.categories), POOLED], object)
        return np.where(features.max(axis=1) > 0, names[features.argmax(axis=1)], UNSEEN)

    def as_read(self, column: pd.Series, spelling: Spelling, features: NDArray) -> NDArray:
        names = self.decode(features)
        for row in np.flatnonzero((names == POOLED) | (names == UNSEEN)):
            names[row] = f"{cells.as_text(column.iloc[row]) or 'empty'} {names[row]}"
        return names


def _is_word(text: str) -> bool:
    return len(text) > 2 and (isinstance(likeness(text), str) or text.isalpha())


def likeness(text: str) -> object:
    """What survives another program's reading: NA becomes missing, 1.50 1.5 and TRUE 1."""
    if text.lower() in cells.MISSING_WORDS:
        return ""
    try:
        return float(text)
    except ValueError:
        word = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
        return {"true": 1.0, "false": 0.0}.get(word, word)
