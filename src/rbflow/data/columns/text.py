"""Columns of text: its scores, its topics, its share of unknown words, and its length."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from rbflow.data.checks import Mask
from rbflow.data.columns.base import FEWEST_ROWS, Column, Learned, UsedColumn
from rbflow.data.columns.lesson import Lesson, Product
from rbflow.data.columns.raw import MANY_CATEGORIES, RawColumn
from rbflow.data.columns.remarks import Remark, Values
from rbflow.data.columns.unused import UnusedTextColumn
from rbflow.data.columns.words import HASHES, LEAST_TEXTS, UNSPACED, Bag, Terms, pieces
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import MISSING_WORDS

NAMED_WORDS, NAMING_TEXTS = 300, 5000  # The words whose effect is kept, and the texts that show it.
UNKNOWN = 3.0  # The feature of a text of unknown words alone, which makes it novel.
_LONG, _END = 20, 32  # In bytes.
_WORDS = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s,;|{UNSPACED}]+")


@dataclass(frozen=True)
class TextColumn(UsedColumn):
    """Until it has learned, it has only its last two features: the length, and a flag if empty."""

    kept: bool  # Whether it stays although it may not help, as it does through edits.
    length: float  # The mean of the logarithm.
    scores: int = 0
    words: list[str] = field(default_factory=list)  # Each is in FEWEST_ROWS different texts.
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False, compare=False)

    role = "text"
    textual = identifying = opaque = True
    movable = False

    @classmethod
    def take(cls, raw: RawColumn) -> Self | None:
        asked = raw.override == "text"
        return cls.of(raw, raw.override in ("text", "keep")) if asked or _is_prose(raw) else None

    @classmethod
    def of(cls, raw: RawColumn, kept: bool) -> Self:
        return cls(raw.name, kept, float(np.log1p([*map(len, raw.filled)] or [0]).mean()))

    def refit(self, raw: RawColumn) -> Self:
        return self.of(raw, True)

    @classmethod
    def learn(cls, column: Column, lesson: Lesson) -> Learned | None:
        if not isinstance(column, cls) or column.scores:
            return None
        codes, texts = _distinct(lesson.cells[column.name].to_numpy())
        bags = list(Bag.blocks(texts))
        terms = Terms.fit(spread := sum(map(Bag.spread, bags), np.zeros(3 * HASHES)), len(texts))
        # A training text does not vouch for its own words, as a new one could not.
        unknown = [_unknown(b, spread[b.word_terms] > LEAST_TEXTS) for b in bags]
        X = _design(terms, bags, codes)
        _, scores, helps = lesson.scores(column.name, X)
        if not (helps or column.kept or column.name in lesson.kept):
            return Learned(UnusedTextColumn.of(column.name), lesson.features[:, :0])
        found = scores.beside(lesson.topics(X))
        sample = texts[:: 1 + max(len(texts) // NAMING_TEXTS, sum(map(len, texts)) // 2**21)]
        words, named = _telling_words(terms, Bag.of(sample), found.weights, len(scores.offsets))
        arrays = vars(terms) | {"weights": found.weights, "offsets": found.offsets} | named
        learned = cls(column.name, True, column.length, len(scores.offsets), words, arrays)
        own = lesson.features[:, lesson.groups[column.name]]
        return Learned(learned, np.c_[found.rows, np.concatenate(unknown)[codes], own])

    def kin(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """Chance seldom repeats the start or the end of a long text, but a copy or a quote does.

        One that many rows share is a stock phrase.
        """
        texts, found = [text.casefold().encode(errors="replace") for text in cells], []
        for end in slice(_END), slice(-_END, None):
            keys = pd.Series([text[end] if len(text) >= _LONG else None for text in texts])
            common = keys.map(keys.value_counts()) > max(len(keys) / 100, 10)
            found.append(keys.mask(common).to_numpy())
        return found

    @cached_property
    def _terms(self) -> Terms:
        return Terms(self.arrays["hashes"], self.arrays["rarities"])

    @property
    def width(self) -> int:
        return len(self.arrays["offsets"]) + 3 if self.scores else 2

    @property
    def blanks(self) -> list[int]:
        return [self.width - 1]

    @property
    def learned(self) -> slice:
        return slice(0, self.width - 2)

    @property
    def detail(self) -> str:
        return "learned from its words, their pairs and their parts"

    def aspect(self, feature: int) -> str:
        last = {self.width - 3: "share of unknown words", self.width - 2: "length"}
        return last.get(feature, "wording")

    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        codes, texts = _distinct(cells)
        lengths = np.array([len(text) for text in texts], np.float32)[codes]
        missing = lengths == 0
        out[:, -2], out[:, -1] = np.where(missing, 0, np.log1p(lengths) - self.length), missing
        if self.scores and len(cells):
            out[:, :-2] = np.concatenate(list(map(self._features, Bag.blocks(texts))))[codes]
        return missing, np.zeros_like(missing)

    def _features(self, bag: Bag) -> Matrix:
        (whole, words, parts), weights = self._terms.factors(bag), self.arrays["weights"]
        found = whole @ weights + words @ (parts @ weights) + self.arrays["offsets"]
        return np.c_[found, _unknown(bag, self._terms.find(bag.word_terms)[1])]

    def decode(self, features: Matrix) -> NDArray[Any]:
        found = [f"(a text that {self.resembles(row) or 'is ordinary'})" for row in features]
        return np.where(self.missing(features), np.array(None), np.array(found, object))

    def named_values(self) -> Values | None:
        if not self.scores:
            return None
        steps = np.pad(self.arrays["steps"], ((0, 0), (0, 3)))
        return Values(self.words, self.arrays["shares"], steps, "says", added=True)

    def resembles(self, features: Matrix) -> str:
        if not self.words or np.abs(own := features[: self.scores]).max() < 0.3:
            return ""
        pull = self.arrays["steps"][:, : self.scores] @ own * self.arrays["shares"] ** 0.5
        return f"is like those that say {_quoted([self.words[j] for j in np.argsort(-pull)[:3]])}"

    def remark(self, given: Any, cell: Any, slopes: Matrix, effect: float) -> Remark | None:
        if cell.lower() in MISSING_WORDS:
            return None
        pulls = self._terms.by_word(Bag.of([cell]), self.arrays["weights"]) @ slopes[:-1]
        marks = [(piece, float(i % 2 and pulls[i // 2])) for i, piece in enumerate(pieces(cell))]
        remark = Remark("", marks=[mark for mark in marks if mark[0]])
        words = remark.words(1 if effect > 0 else -1, 2)
        return remark._replace(clause=f"says {_quoted(words)}" if words else "")


def _is_prose(raw: RawColumn) -> bool:
    """Phrases that seldom repeat. Those that do, such as job titles, are categories."""
    values, rows = len(raw.filled), sum(raw.filled.values())
    if raw.override == "categorical" or values < 2 or raw.has_type("fiubmM"):
        return False
    words = np.mean([len(_WORDS.findall(text)) for text in raw.sample])
    once = sum(count == 1 for count in raw.filled.values())
    if values <= MANY_CATEGORIES and words >= 4 and once >= max(3, values / 4):
        return raw.override == "auto" or once == rows
    many = values > MANY_CATEGORIES
    seldom = (words >= 4 and once >= rows / 10) or (words >= 8 and values > rows / 20)
    return bool((raw.seldom_repeats and words >= 2) or (many and seldom))


def _distinct(cells: NDArray[Any]) -> tuple[NDArray[np.intp], list[str]]:
    codes, texts = pd.factorize(cells)
    return codes, [
        "" if len(text) < 9 and text.lower() in MISSING_WORDS else text for text in texts
    ]


def _design(terms: Terms, bags: list[Bag], codes: NDArray[np.intp]) -> Product:
    """Of the training rows, whose `codes` say which of the bags' texts they have."""
    whole, words, parts = zip(*map(terms.factors, bags), strict=True)
    rows = sparse.hstack([sparse.vstack(whole, "csr"), sparse.block_diag(words, "csr")], "csr")
    same = sparse.eye_array(len(terms.hashes), dtype=np.float32, format="csr")
    chosen = sparse.eye_array(rows.shape[0], dtype=np.float32, format="csr")[codes]
    return Product(chosen, rows, sparse.vstack([same, *parts], "csr"))


def _unknown(bag: Bag, known: Mask) -> Matrix:
    """Two known words are added, or a short text would often be all unknown."""
    counts = np.bincount(bag.owners, minlength=bag.size)
    strange = np.bincount(bag.owners, ~known[bag.codes], bag.size)
    return (UNKNOWN * strange / (counts + 2)).astype(np.float32)


def _telling_words(
    terms: Terms, bag: Bag, weights: Matrix, scores: int
) -> tuple[list[str], dict[str, Matrix]]:
    """The words that move the scores most, with their shares of the texts and their mean steps."""
    pairs = np.unique(bag.codes.astype(np.int64) * bag.size + bag.owners)
    counts = np.bincount(pairs // bag.size, minlength=len(bag.words))
    steps = np.zeros((len(bag.words), weights.shape[1]), np.float32)
    np.add.at(steps, bag.codes, terms.by_word(bag, weights))
    sizes = np.linalg.norm(steps[:, :scores], axis=1) / np.sqrt(counts)
    common = np.flatnonzero(counts >= FEWEST_ROWS)
    top = common[np.argsort(-sizes[common], kind="stable")[:NAMED_WORDS]]
    named = {"steps": steps[top] / counts[top, None], "shares": counts[top] / bag.size}
    return [bag.words[j] for j in top], {key: v.astype(np.float32) for key, v in named.items()}


def _quoted(words: list[str]) -> str:
    *first, last = (f"“{word[:30]}”" for word in words)
    return " and ".join(filter(None, [", ".join(first), last]))
