"""Columns of many categories. The commonest are flagged, and each has its scores and its count.

A new spelling takes the features of the category that it is spelled like. Any other unseen value
is a rare category with the average scores, but for what its runs of characters say.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from rbflow.data.checks import Mask
from rbflow.data.columns import likeness
from rbflow.data.columns.base import FEWEST_ROWS, Column, Learned, Node
from rbflow.data.columns.categories import MAX_OWN_CATEGORIES, CategoryColumn, spelling_groups
from rbflow.data.columns.lesson import Lesson, Product
from rbflow.data.columns.numbers import NumberColumn
from rbflow.data.columns.raw import MANY_CATEGORIES, RawColumn
from rbflow.data.columns.remarks import Remark, Values
from rbflow.data.columns.spellings import Vocabulary, folded
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import MISSING_WORDS, Spelling
from rbflow.data.tables.names import listing

NAMED = 2000  # The commonest categories keep their names.
SHOWN = 200
AMPLE_ROWS = 500


@dataclass(frozen=True)
class LevelsColumn(CategoryColumn):
    """The vocabulary gives a category's position in the `arrays`. The flagged ones come first.

    `names` are those of the first positions, or '' for one that few rows share.
    """

    names: list[str] = field(default_factory=list)
    scores: int = 0
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False, compare=False)

    role = "categories"
    opaque = True

    @classmethod
    def take(cls, raw: RawColumn) -> None:  # type: ignore[override]
        """It is made of a column of categories, or of numbers that are codes, when that learns."""

    @classmethod
    def learn(cls, column: Column, lesson: Lesson) -> Learned | None:
        coded = isinstance(column, NumberColumn) and column.is_code(lesson)
        if not (coded or (type(column) is CategoryColumn and column.size > MANY_CATEGORIES)):
            return None
        how = {"targets": lesson.targets, "weights": lesson.weights}
        raw = RawColumn(lesson.cells[column.name], lesson.spelling, "auto", "categorical", **how)
        groups = spelling_groups(raw)
        codes = {text: at for at, texts in enumerate(groups.values()) for text in texts}
        levels = pd.Series(raw.texts, dtype=object).map(codes).to_numpy()
        arrays, rows = _scored(column.name, list(groups), levels, lesson)
        sizes = np.bincount(levels)
        # Beside scores, a further flag only pays where its rows can show how it interacts.
        most = max(MANY_CATEGORIES, int((sizes >= AMPLE_ROWS).sum()))
        most = min(most, MAX_OWN_CATEGORIES) if arrays["weights"].shape[1] else MAX_OWN_CATEGORIES
        flagged = CategoryColumn.of(raw, groups, most)
        counts = dict(zip(groups, sizes.tolist(), strict=True))
        rest = sorted(groups.keys() - flagged.categories, key=lambda name: (-counts[name], name))
        names = [*flagged.categories, *rest]
        order = [codes[name] for name in names]
        arrays["table"], levels = arrays["table"][[*order, -1]], np.argsort(order)[levels]
        arrays["shares"] = (np.bincount(levels)[:NAMED] / len(levels)).astype(np.float32)
        places = {text: at for at, name in enumerate(names) for text in groups[name]}
        shown = {
            text: n * (places[text] < len(flagged.categories)) for text, n in raw.counts.items()
        }
        common = [name if counts[name] >= FEWEST_ROWS else "" for name in names[:NAMED]]
        flags = flagged.name, flagged.categories, flagged.pooled, Vocabulary.of(places, shown)
        learned = cls(*flags, common, arrays["weights"].shape[1], arrays)
        return Learned(learned, np.c_[learned._flags(levels), rows], raw.texts)

    @property
    def width(self) -> int:
        return super().width + self.arrays["table"].shape[1]

    @property
    def learned(self) -> slice:
        return slice(super().width, self.width)

    @property
    def amounts(self) -> list[int]:
        return list(range(self.width))[self.learned][: self.scores]

    def aspect(self, feature: int) -> str:
        return "mix of categories"

    @property
    def native(self) -> list[tuple[int, int, bool]]:
        start = self.learned.start
        return [(0, start, True), *((j, j + 1, False) for j in range(start, self.width))]

    @property
    def detail(self) -> str:
        named = [self.names[at] for at in self._common[:2]]
        return f"{self.size:,} of them" + f", such as {listing(named)}" * bool(named)

    @cached_property
    def _common(self) -> NDArray[np.intp]:
        """The positions of the categories that have a name, the commonest first."""
        order = np.argsort(-self.arrays["shares"], kind="stable")
        return order[np.array([self.names[at].lower() not in MISSING_WORDS for at in order], bool)]

    @cached_property
    def _names(self) -> likeness.Names:
        return likeness.Names(self.names)

    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        codes, texts = pd.factorize(cells)
        missing = np.array([text.lower() in MISSING_WORDS for text in texts], bool)
        levels, leanings = self._found(texts.tolist(), missing)
        out[:, : self.learned.start] = self._flags(levels[codes])
        out[:, self.learned] = (self.arrays["table"][levels] + leanings)[codes]
        return missing[codes], ((levels < 0) & ~missing)[codes]

    def is_new(self, features: Matrix) -> Mask:
        """The last feature is the count."""
        return features[:, -1] <= self.arrays["table"][-1, -1]

    def _found(self, texts: list[str], missing: Mask) -> tuple[NDArray[np.intp], Matrix]:
        """Each text's position or -1, and what the runs of an unseen one add to the last row."""
        levels = np.array([self.vocabulary.match(text)[0] for text in texts], np.intp)
        leanings = np.zeros((len(texts), self.arrays["table"].shape[1]), np.float32)
        if len(new := np.flatnonzero((levels < 0) & ~missing)):
            unseen = [texts[i] for i in new]
            levels[new] = self._names.find(unseen, counts := likeness.runs(unseen))
            sums = counts[:, self.arrays["runs"]] @ self.arrays["weights"]
            leanings[new, : self.scores] = sums / likeness.lengths(unseen)[:, None]
        return levels, leanings * (levels < 0)[:, None]

    def _flags(self, levels: NDArray[np.intp]) -> Matrix:
        slots = np.where(levels < 0, self.size, levels).clip(max=len(self.categories))
        return np.eye(len(self.categories) + 1, self.learned.start, dtype=np.float32)[slots]

    def _at(self, levels: NDArray[np.intp]) -> Matrix:
        return np.c_[self._flags(levels), self.arrays["table"][levels]]

    def _nearest(self, features: Matrix) -> NDArray[np.intp]:
        """The position of the nearest category that has a name or a flag."""
        known = np.union1d(self._common, np.arange(len(self.categories)))
        points = self._at(known := known if len(known) else np.array([-1]))
        return known[(np.square(points).sum(1) - 2 * features @ points.T).argmin(1)]

    def decode(self, features: Matrix) -> NDArray[Any]:
        return super().decode(features[:, : self.learned.start])

    def shown(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        return self.stored(cells, features)

    def entered(self, features: Matrix, own: pd.Series, spelling: Spelling) -> list[Any]:
        return self._typed([self.names[at] for at in self._nearest(features)], own, spelling)

    def nearest(self, features: Matrix) -> Matrix:
        return self._at(self._nearest(features))

    def grid(self, rows: Matrix, ends: Matrix, sampled: bool) -> Matrix:
        return self._at(self._common[:SHOWN])

    def proposable(self, features: Matrix, ends: Matrix) -> Mask:
        return np.isin(self._nearest(features), self._common)

    def named_values(self) -> Values:
        some = self._common[:SHOWN]
        return Values([self.names[at] for at in some], self.arrays["shares"][some], self._at(some))

    def resembles(self, features: Matrix, but: int = -1) -> str:
        own, some = features[self.learned][: self.scores], self._common[:SHOWN]
        if not self.scores or not len(some := some[some != but]):
            return ""
        distances = np.square(self.arrays["table"][some, : self.scores] - own).sum(1)
        names = [f"“{self.names[at][:40]}”" for at in some[np.argsort(distances)[:2]]]
        return f"behaves like {' and '.join(names)}"

    def remark(self, given: Any, cell: Any, slopes: Matrix, effect: float) -> Remark | None:
        if cell.lower() in MISSING_WORDS:
            return None
        [level], leaning = self._found([cell], np.zeros(1, bool))
        features = self._at(np.array([level]))[0]
        features[self.learned] += leaning[0]
        name = self.names[level] if 0 <= level < len(self.names) else ""
        notes = {
            "was not seen in training": level < 0,
            f"is read as “{name[:40]}”": name and folded(name) != folded(cell),
            self.resembles(features, level): self.scores,
        }
        return Remark("", ", and ".join(note for note, holds in notes.items() if holds and note))

    def features_graph(self, node: Node, texts: str, slots: str, missing: str) -> tuple[str, str]:
        found, hashes, signs = self._names.graph(node, texts)
        new = node("And", node("Less", slots, 0), node("Not", missing))
        levels, table = node("Where", new, found, slots), self.arrays["table"]
        learned, weights = node("Gather", table, levels), self.arrays["weights"]
        if weights.size:
            keys = self.arrays["runs"].tolist()
            lookup = {"keys_int64s": keys, "values_int64s": list(range(len(keys)))}
            at = node("ai.onnx.ml.LabelEncoder", hashes, **lookup)  # Or -1, a row of zeros.
            weights = np.pad(weights, ((0, 1), (0, table.shape[1] - self.scores)))
            signs = node("Cast", node("Unsqueeze", signs, [2]), to="FLOAT")
            sums = node(
                "ReduceSum", node("Mul", node("Gather", weights, at), signs), [1], keepdims=0
            )
            size = node(
                "Max", node("ReduceSum", node("Abs", signs), [1], keepdims=0), np.float32(1)
            )
            unseen = node("Cast", node("And", new, node("Less", levels, 0)), to="FLOAT")
            leanings = node(
                "Mul", node("Div", sums, node("Sqrt", size)), node("Unsqueeze", unseen, [1])
            )
            learned = node("Add", learned, leanings)
        flagged = len(self.categories)
        slot = node("Where", node("Less", levels, 0), flagged, node("Min", levels, flagged))
        flags = node("Gather", self._flags(np.arange(flagged + 1)), slot)
        return node("Concat", flags, learned, axis=1), levels


def _scored(
    name: str, names: list[str], levels: NDArray[np.intp], lesson: Lesson
) -> tuple[dict[str, NDArray[Any]], Matrix]:
    """The arrays, whose table ends with a row for unseen values, and the training rows' features.

    Scores that do not help are left out. Validation also settles whether the spelling counts.
    """
    same = sparse.eye_array(len(names), dtype=np.float32, format="csr")
    counts = likeness.runs(names)
    spread = np.bincount(counts.indices, minlength=likeness.HASHES)
    runs = np.flatnonzero(spread > 1)
    rarities = np.log(1 + len(names) / spread[runs], dtype=np.float32)
    rarities /= np.sqrt(np.average(rarities**2, weights=spread[runs])) if len(runs) else 1
    spelled = counts[:, runs].multiply(rarities).multiply(1 / likeness.lengths(names)[:, None])
    both = sparse.hstack([same, spelled], "csr", np.float32)
    designs = Product(same[levels], same), Product(same[levels], both)
    which, found, helps = lesson.scores(name, *designs)
    kept = slice(None if helps else 0)
    table = np.r_[(same, both)[which] @ found.weights, found.weights[:1] * 0] + found.offsets
    runs, weights = runs[: which * len(runs)], found.weights[len(names) :]

    folds, sizes = lesson.folds.max() + 1, np.bincount(levels, minlength=len(names) + 1)
    in_fold = np.bincount(levels * folds + lesson.folds)[levels * folds + lesson.folds]
    elsewhere, usual = np.log1p(sizes[levels] - in_fold), np.log1p(sizes * (1 - 1 / folds))
    mean, scale = elsewhere.mean(), max(elsewhere.std(), 1)
    table = np.c_[table[:, kept], (usual - mean) / scale].astype(np.float32)
    arrays = {
        "table": table,
        "runs": runs,
        "weights": (weights * rarities[: len(runs), None])[:, kept],
    }
    rows = np.c_[found.rows[:, kept], (elsewhere - mean) / scale]
    return arrays, rows.astype(np.float32)
