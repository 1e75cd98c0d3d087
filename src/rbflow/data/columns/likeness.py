"""How alike two names are spelled, in Python and as ONNX nodes.

A name is known by the hashes of its runs of three characters. Only ASCII letters lose their case,
since ONNX can do no more.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from rbflow.data.columns.base import Node
from rbflow.data.features import Matrix

HASHES, SKETCH = 2**20, 256
ALIKE = 0.7  # The least cosine between a name and another spelling of it.


def runs(names: Sequence[str]) -> Any:
    """(names, HASHES): how often each has each run, with the sign of its hash."""
    from sklearn.feature_extraction.text import HashingVectorizer

    how = {"lowercase": False, "norm": None, "n_features": HASHES, "dtype": np.float32}
    lower = [name.encode(errors="replace").lower() for name in names]
    counts = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), **how)
    return sparse.csr_array(counts.transform([*lower, ""])[:-1])


def lengths(names: Sequence[str]) -> Matrix:
    """The square root of each one's number of runs."""
    return np.sqrt(np.array([len("".join(name.split())) or 1 for name in names], np.float32))


def numbers(names: Sequence[str]) -> NDArray[np.int64]:
    """A hash of each one's words that hold a digit. Room 12 is no spelling of room 13."""
    from sklearn.utils import murmurhash3_32

    words = (name.encode(errors="replace").lower().split() for name in names)
    marked = ([word for word in some if not {*word}.isdisjoint(b"0123456789")] for some in words)
    return np.array([sum(murmurhash3_32(w, positive=True) for w in some) for some in marked], int)


def _sketch(counts: Any) -> NDArray[np.float64]:
    folded = counts.data, counts.indices % SKETCH, counts.indptr
    return sparse.csr_array(folded, (counts.shape[0], SKETCH)).toarray().astype(np.float64)


class Names:
    """Known names, among which another spelling finds its own."""

    def __init__(self, names: Sequence[str]) -> None:
        self.sketches, self.numbers = _sketch(runs([*names, ""])).T, numbers([*names, ""])
        self.sizes = np.sqrt(np.square(self.sketches).sum(0).clip(min=1))

    def find(self, texts: Sequence[str], counts: Any) -> NDArray[np.intp]:
        """The position of each text's name, or -1. `counts` are their `runs`."""
        found, marks = np.full(len(texts), -1), numbers(texts)
        for start in range(0, len(texts), 2048):
            own = _sketch(counts[(some := slice(start, start + 2048))])
            alike = own @ self.sketches / self.sizes * (marks[some, None] == self.numbers)
            near = alike.max(1) > ALIKE * np.sqrt(np.square(own).sum(1))
            found[some] = np.where(near, alike.argmax(1), -1)
        return found

    def graph(self, node: Node, texts: str) -> tuple[str, str, str]:
        """`find` of `texts` [n], and the hashes and the signs [n, runs] of their runs, or 0."""
        how = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}
        words = node("StringSplit", node("StringNormalizer", texts, **how), outputs=2)[0]
        padded = node("StringConcat", node("StringConcat", [" "], words), [" "])
        split = {"mark": 0, "mincharnum": 1, "pad_value": "", "separators": [""]}
        letters = node("com.microsoft.Tokenizer", padded, **split)
        first, second, third = (
            node("Slice", letters, [start], [stop], [2])
            for start, stop in ((0, -2), (1, -1), (2, 2**31))
        )
        whole = node("StringConcat", node("StringConcat", first, second), third)
        hashed = node("com.microsoft.MurmurHash3", node("Flatten", whole), positive=0)
        hashed = node("Cast", hashed, to="INT64")
        real = node("Cast", node("Not", node("Equal", node("Flatten", third), [""])), to="DOUBLE")
        signs = node("Mul", node("Where", node("Less", hashed, 0), -1.0, 1.0), real)
        hashes = node("Mod", node("Abs", hashed), HASHES)

        shape = node("Concat", node("Shape", texts), [SKETCH], axis=0)
        places = node("Mod", hashes, SKETCH)
        zeros = node("Expand", 0.0, shape)
        own = node("ScatterElements", zeros, places, signs, axis=1, reduction="add")
        digits = node("Cast", node("RegexFullMatch", words, pattern=r".*\d.*"), to="INT64")
        marks = node("Cast", node("com.microsoft.MurmurHash3", words, positive=1), to="INT64")
        marks = node("ReduceSum", node("Mul", marks, digits), [1])
        sketches = node("Cast", self.sketches.astype(np.int16), to="DOUBLE")
        alike = node("Div", node("MatMul", own, sketches), self.sizes)
        alike = node("Mul", alike, node("Cast", node("Equal", marks, self.numbers), to="DOUBLE"))
        size = node("Sqrt", node("ReduceSum", node("Mul", own, own), [1], keepdims=0))
        near = node("Greater", node("ReduceMax", alike, [1], keepdims=0), node("Mul", size, ALIKE))
        return node("Where", near, node("ArgMax", alike, axis=1, keepdims=0), -1), hashes, signs
