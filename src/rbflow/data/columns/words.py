"""Texts in any language as weighted terms: their words, pairs of words, and parts of words.

A term is known only by its hash. A word's parts are worked out once, and not for each text.
"""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import count
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rbflow.data.features import Matrix

HASHES = 2**20  # Each for parts, words and pairs.
MOST_TERMS = 2**17
LEAST_TEXTS = 2
_BLOCK = 2_000_000  # Characters.
# Scripts with no spaces between words. Each character counts as one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_LONG_NUMBER = re.compile(r"\d{5,}")


@cache
def _word() -> re.Pattern[str]:
    """Any other character is a word too. `\\w` leaves out the marks that many scripts need."""
    codes = map(chr, range(0x300, 0x2000))
    marks = "".join(mark for mark in codes if unicodedata.category(mark)[0] == "M")
    letter = rf"[^\W_{UNSPACED}]"
    return re.compile(rf"{letter}+(?:[{marks}]+{letter}*|['\u2019]{letter}+)*|\S[{marks}]*")


def pieces(text: str) -> list[str]:
    """The text as it is shown, with its words at the odd positions."""
    return re.split(f"({_word().pattern})", unicodedata.normalize("NFKC", text))


def _plain(word: str) -> str:
    return word.casefold().replace("\u2019", "'")


@dataclass(frozen=True)
class Bag:
    """Every word of some texts, in order: its code among the distinct `words`, and its text."""

    words: list[str]
    codes: NDArray[np.int32]
    owners: NDArray[np.int32]
    size: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        written: dict[str, int] = defaultdict(count().__next__)
        codes, lengths, find = array("i"), [], _word().findall
        for text in texts:
            codes.extend(
                map(written.__getitem__, some := find(unicodedata.normalize("NFKC", text)))
            )
            lengths.append(len(some))
        words: dict[str, int] = defaultdict(count().__next__)
        plain = np.array([words[_plain(word)] for word in written], np.int32)
        owners = np.arange(len(texts), dtype=np.int32).repeat(lengths)
        return cls(list(words), plain[np.asarray(codes)], owners, len(texts))

    @classmethod
    def blocks(cls, texts: Sequence[str]) -> Iterator[Self]:
        blocks = np.cumsum([len(text) for text in texts]) // _BLOCK
        for some in np.split(np.asarray(texts, object), np.flatnonzero(np.diff(blocks)) + 1):
            yield cls.of(some.tolist())

    @cached_property
    def hashes(self) -> NDArray[np.int64]:
        from sklearn.utils import murmurhash3_32

        found = (murmurhash3_32(w.encode(errors="replace"), positive=True) for w in self.words)
        return np.fromiter(found, np.int64)

    @cached_property
    def word_terms(self) -> NDArray[np.int64]:
        """The hash by which each of the `words` is a term."""
        return self.hashes % HASHES + HASHES

    @cached_property
    def parts(self) -> Any:
        """(words, HASHES): their runs of three and four characters. A long number's are zeros."""
        from sklearn.feature_extraction.text import HashingVectorizer

        how = {"lowercase": False, "alternate_sign": False, "norm": None, "dtype": np.float32}
        runs = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=HASHES, **how)
        shapes = (_LONG_NUMBER.sub(lambda n: "0" * len(n[0]), word[:100]) for word in self.words)
        words = [shape.encode(errors="replace") for shape in shapes]
        return runs.transform([*words, ""])[:-1]

    def terms(self) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """The position and the hash of each word, and then of each pair by its second word."""
        hashes = self.hashes[self.codes]
        second = np.flatnonzero(self.owners[1:] == self.owners[:-1]) + 1
        pairs = (hashes[second - 1] * 1_000_003 + hashes[second]) % (HASHES - 3) + 2 * HASHES
        return np.r_[np.arange(len(hashes)), second], np.r_[self.word_terms[self.codes], pairs]

    def spread(self) -> NDArray[np.float64]:
        """For each hash, about how many of the texts have it."""
        at, hashes = self.terms()
        found = np.bincount(
            _counts(self.owners[at], hashes, self.size, 3 * HASHES).indices, None, 3 * HASHES
        )
        return found + np.pad(self.parts.T @ found[self.word_terms], (0, 2 * HASHES))


@dataclass(frozen=True)
class Terms:
    """The sorted `hashes` that enough texts have, and their inverse document frequencies."""

    hashes: NDArray[np.int32]
    rarities: Matrix

    @classmethod
    def fit(cls, spread: NDArray[np.float64], texts: int) -> Self:
        common = np.flatnonzero(spread >= LEAST_TEXTS)
        common = common[np.argsort(-spread[common], kind="stable")[:MOST_TERMS]]
        hashes = np.append(np.sort(common), 3 * HASHES - 1)  # So that every search ends on one.
        rarities = 1 + np.log((1 + texts) / (1 + spread[hashes].clip(max=texts)))
        return cls(hashes.astype(np.int32), rarities.astype(np.float32))

    def find(self, hashes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each one's position, and whether it is there."""
        at = np.searchsorted(self.hashes, hashes.astype(np.int32))
        return at, self.hashes[at] == hashes

    def factors(self, bag: Bag) -> tuple[Any, Any, Any]:
        """A, B and C of the TF-IDF matrix A + B C, where C holds each word's parts.

        A and B C both have rows of about unit length.
        """
        at, hashes = bag.terms()
        places, known = self.find(hashes)
        whole = _counts(bag.owners[at[known]], places[known], bag.size, len(self.hashes))
        whole.data = (1 + np.log(whole.data)) * self.rarities[whole.indices]
        places, known = self.find(bag.parts.indices)
        shape = len(bag.words), len(self.hashes)
        values = known * self.rarities[places], places.astype(np.int32), bag.parts.indptr
        parts = sparse.csr_array(values, shape)
        words = _counts(bag.owners, bag.codes, bag.size, len(bag.words))
        words.data = 1 + np.log(words.data)
        for rows, sizes in (whole, np.ones(shape[1])), (words, parts.power(2).sum(1)):
            lengths = np.sqrt(rows.power(2) @ sizes).clip(min=1)
            rows.data /= lengths.astype(np.float32).repeat(np.diff(rows.indptr))
        return whole, words, parts

    def by_word(self, bag: Bag, weights: Matrix) -> Matrix:
        """Each word's part of its text's product with the `weights`. Two words share a pair's."""
        (whole, words, parts), (at, hashes) = self.factors(bag), bag.terms()
        found = _shares(words, bag.owners, bag.codes) * (parts @ weights)[bag.codes]
        places, known = self.find(hashes)
        at, places, paired = at[known], places[known], hashes[known] >= 2 * HASHES
        halves = _shares(whole, bag.owners[at], places) * weights[places] / 2
        np.add.at(found, at, halves)
        np.add.at(found, at - paired, halves)
        return found


def _counts(rows: NDArray[Any], columns: NDArray[Any], *shape: int) -> Any:
    places = rows.astype(np.int32), columns.astype(np.int32)
    return sparse.csr_array((np.ones(len(rows), np.float32), places), shape)


def _shares(matrix: Any, rows: NDArray[Any], columns: NDArray[Any]) -> Matrix:
    """The matrix at these places, each shared equally among its repeats."""
    keys = rows.astype(np.int64) * matrix.shape[1] + columns
    _, order, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    return (matrix.data / repeats)[order, None].astype(np.float32)
