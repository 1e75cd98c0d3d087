"""Columns of 0 and 1 as yes and no, and a one-hot set of them as one category."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rbflow.data.columns.base import UsedColumn
from rbflow.data.columns.spellings import TRUTHS
from rbflow.data.features import Matrix
from rbflow.inspection.display.wording import YesNo, cell, shorten
from rbflow.model.fitted import Model

SEARCH = 1_000_000  # Comparisons of two columns, after which no further set is sought.


class Term(NamedTuple):
    """One thing that a reader knows of a row: a column's value, or which of a set is on.

    A set whose `columns` share no prefix has no `name`.
    """

    name: str
    value: Any
    columns: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.name or " / ".join(self.columns)

    @property
    def clause(self) -> str:
        return f"{shorten(self.name or 'it', 40)} is {shorten(cell(self.value, 'missing'), 40)}"


@dataclass(frozen=True, eq=False)
class Flags:
    """A model's columns of two values that mean no and yes."""

    model: Model

    @cached_property
    def states(self) -> dict[str, Matrix]:
        """Each one's features for no, and for yes."""
        found = {c.name: _states(c) for c in getattr(self.model.encoder, "used", ())}
        return {name: both for name, both in found.items() if both is not None}

    def level(self, name: str, features: NDArray[Any]) -> NDArray[np.float64]:
        """0 for no and 1 for yes, and for a mean of rows the share that have yes."""
        no, yes = self.states[name].astype(float)
        return (
            (features[..., self.model.encoder.groups[name]] - no)
            @ (yes - no)
            / (np.square(yes - no).sum())
        )

    @cached_property
    def sets(self) -> list[tuple[str, ...]]:
        """Those of which exactly one is on in every training row."""
        if (examples := self.model.stored_examples) is None:
            return list(self._runs())
        on = {name: self.level(name, examples.features) > 0.75 for name in self.states}
        bits = {name: int.from_bytes(np.packbits(rows).tobytes()) for name, rows in on.items()}
        every = int.from_bytes(np.packbits(np.ones(len(examples.labels), bool)).tobytes())
        return list(_covers(bits, every))

    @cached_property
    def categories(self) -> dict[str, tuple[str, ...]]:
        """The `sets` by their titles, which are no column's name."""
        taken = set(getattr(self.model.encoder, "input_names", ()))
        found: dict[str, tuple[str, ...]] = {}
        for columns in self.sets:
            title = member(columns, columns[0]).title
            found[" / ".join(columns) if title in taken or title in found else title] = columns
        return found

    def _runs(self) -> Iterator[tuple[str, ...]]:
        """Without rows: neighbours whose shares sum to one, and whose sum is steady in centers."""
        model, names, start = self.model, list(self.states), 0
        shares = np.array([self.level(name, model.summary.mean_features) for name in names])
        centers = model.centers
        while start < len(names):
            ends = np.flatnonzero(np.abs(shares[start:].cumsum() - 1) < 1e-4)
            run = tuple(names[start : start + 1 + ends.max(initial=0)])
            levels = np.array([self.level(name, centers) for name in run])
            if levels.sum(0).var() < levels.var(1).sum() / 10:
                yield run
                start += len(run) - 1
            start += 1

    def worded(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """The same values, of which the flags' are written as yes and no."""
        return {
            name: yes_or_no(value) if name in self.states else value for name, value in row.items()
        }

    def term(self, name: str, value: Any) -> Term:
        return Term(name, self.worded({name: value})[name], (name,))

    def terms(self, row: Mapping[str, Any]) -> list[Term]:
        """A set of which this row has none or several on is left as its columns."""
        found = {name: self.term(name, value) for name, value in row.items()}
        for columns in self.sets:
            if (on := _the_one_on(columns, row)) is not None:
                for name in columns:
                    del found[name]
                found[on] = member(columns, on)
        return list(found.values())

    def value(self, term: Term, row: Mapping[str, Any]) -> Any:
        """What another row has for the term."""
        if len(term.columns) == 1:
            return self.term(term.name, row[term.name]).value
        on = _the_one_on(term.columns, row)
        return "(mixed)" if on is None else member(term.columns, on).value


def member(columns: tuple[str, ...], on: str) -> Term:
    """Of color_red and color_blue, the name is "color" and a value "red"."""
    prefixes = [on[: gap.end()] for gap in re.finditer(r"(?<=[^\W_])[\W_]+", on)]
    shared = [p for p in prefixes if all(c.startswith(p) and c != p for c in columns)]
    name = re.sub(r"[\W_]+$", "", prefix := shared[-1] if shared else "")
    return Term("" if name.lower() in ("is", "has") else name, on[len(prefix) :], columns)


def yes_or_no(value: Any) -> Any:
    return YesNo(int(value)) if _is_bit(value) else value


def _is_bit(value: Any) -> bool:
    return isinstance(value, int | float | np.number) and value in (0, 1)


def _truth(value: Any) -> int | None:
    return int(value) if _is_bit(value) else TRUTHS.get(str(value).lower())


def _the_one_on(columns: tuple[str, ...], row: Mapping[str, Any]) -> str | None:
    truths = [_truth(row[name]) for name in columns]
    return columns[truths.index(1)] if None not in truths and truths.count(1) == 1 else None


def _states(column: UsedColumn) -> Matrix | None:
    numbers = [*getattr(column, "values", ()), *getattr(column, "rare_values", ())]
    values = list(column.levels.values()) if column.textual else numbers
    if len(values) != 2 or set(map(_truth, values)) != {0, 1}:
        return None
    cells = np.array(
        sorted(values, key=lambda v: _truth(v) == 1), object if column.textual else float
    )
    column.encode(cells, features := np.zeros((2, column.width), np.float32))
    return features


def _covers(bits: dict[str, int], every: int) -> Iterator[tuple[str, ...]]:
    """Exact covers of the rows, which are the bits of `every`, by a depth-first search.

    Each step takes a row that is still uncovered, and tries the columns that are on in it.
    """
    left, work = [name for name, rows in bits.items() if 0 < rows < every], 0
    while len(left) > 1 and work < SEARCH:
        first = left.pop(0)
        stack: list[tuple[tuple[str, ...], int, list[str]]] = [((first,), bits[first], left)]
        while stack and work < SEARCH:
            chosen, covered, others = stack.pop()
            if covered == every:
                left = [name for name in left if name not in chosen]
                yield tuple(name for name in bits if name in chosen)
                break
            work += len(others) * (1 + every.bit_length() // 2**14)
            row = 1 << (every ^ covered).bit_length() - 1
            free = [name for name in others if not bits[name] & covered]
            stack += [((*chosen, n), covered | bits[n], free) for n in free[::-1] if bits[n] & row]
