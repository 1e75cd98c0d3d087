"""One column's effect as an answer: a curve along its values, or a bar for each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rbflow.data.tables.cells import Spelling
from rbflow.data.tables.values import read_durations
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import (
    GRAY,
    MAX_BARS,
    Axis,
    Bar,
    Bars,
    Chart,
    Series,
    class_color,
    sign_key,
)
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import YesNo, cell, fact, listed, percent, shorten

MAX_VALUES, MAX_WORDS = 40, 10
TAIL = 0.02  # Of the rows. A curve can stop short of them, or they would squeeze all the others.
STEADY = 0.7  # A curve has a direction if its net change is so much of all its ups and downs.


@dataclass(frozen=True, eq=False)
class Effect(FrameAnswer):
    """Values on a line have words for its two `directions`. The `outlying` may be codes.

    A date has `parts`, such as its weekday, each of which holds the columns of another table. The
    `verb` joins the column's name to a value. With "says", the values are words that add up. A part
    whose values have names, and are not numbers, is `cyclic`.
    """

    column: str
    unit: str
    directions: tuple[str, str] | None = None
    outlying: tuple[float, ...] = ()
    parts: dict[str, dict[str, list[Any]]] = field(default_factory=dict)
    verb: str = "is"
    cyclic: bool = False

    question = "effect"

    @property
    def pieces(self) -> list[Self]:
        """Each of the `parts`, and then the column's own effect."""
        own, found = replace(self, parts={}), []
        for title, columns in self.parts.items():
            table, name = pd.DataFrame(columns), f"{self.column}: {title}"
            cyclic = table["value"].dtype.kind not in "fiu"
            found.append(replace(own, table=table, column=name, outlying=(), cyclic=cyclic))
        return [*found, own]

    @property
    def strength(self) -> float:
        """The standard deviation over the rows."""
        return float(np.sqrt(self.table["share"] @ self.table["effect"] ** 2))

    @property
    def telling(self) -> pd.DataFrame:
        """The values, those first that move most rows by most."""
        table, mean = self.table, (self.table["effect"] @ self.table["share"]) * (self.verb == "is")
        sizes = (table["effect"] - mean).abs() * table["share"] ** 0.5
        return table.loc[sizes.sort_values(ascending=False, kind="stable").index]

    @property
    def is_flag(self) -> bool:
        """Whether all rows that have a value have 0 or 1."""
        values, whole = self.table["value"].dropna(), self.table["share"].sum() > 1 - 1e-6
        return bool(whole and values.dtype.kind in "fiu" and set(values) == {0, 1})

    def named(self, value: Any) -> str:
        return cell(YesNo(int(value)) if self.is_flag and pd.notna(value) else value)

    @property
    def on_line(self) -> np.ndarray:
        """The rows that make a curve: not categories, missing values or far codes."""
        apart = self.table["value"].isna() | self.table["value"].isin(self.outlying)
        return ~apart.to_numpy() & bool(self.directions and not self.is_flag)

    def without_tails(self) -> Self:
        known = self.table["share"].where(self.on_line, 0)
        inner = (known.cumsum() / (known.sum() or 1)).between(TAIL / 2, 1 - TAIL) | ~self.on_line
        cut = inner.sum() > 10 and not self.cyclic
        return replace(self, table=self.table[inner]) if cut else self

    @property
    def high_where(self) -> str:
        """Such as "debt is higher", or nothing if the curve has no one direction."""
        column, inner = shorten(self.column, 40), self.without_tails()
        if self.verb != "is":
            raising = self.telling.query("effect > 0")["value"][:3]
            words = [f"“{shorten(word, 30)}”" for word in raising]
            return f"{column} {self.verb} {listed(words, ' or ')}" if words else ""
        if (
            self.parts
            and (part := max(self.pieces, key=lambda one: one.strength)).column != self.column
        ):
            title, best = part.column[len(self.column) + 2 :], part.table["effect"].idxmax()
            if not part.cyclic:
                return replace(part, column=f"{self.column} in {title}").high_where
            return f"the {title} in {column} is {part.table['value'][best]}"
        if self.is_flag:
            known = self.table.dropna()
            return f"{column} is {self.named(known['value'][known['effect'].idxmax()])}"
        if not self.directions:
            common = self.table[self.table["share"] >= min(TAIL, self.table["share"].max())]
            return f"{column} is {shorten(cell(common['value'][common['effect'].idxmax()]), 40)}"
        steps = np.diff(inner.table["effect"][inner.on_line])
        steady = abs(steps.sum()) > STEADY * np.abs(steps).sum()
        return f"{column} is {self.directions[int(steps.sum() > 0)]}" * bool(steady)

    def text(self) -> list[str | Table]:
        high = f" It is higher where {self.high_where}." * bool(self.high_where)
        sentence = f"The effect of {self.column} on {self.unit}, beside the average row.{high}"
        return [sentence, *(piece._listed() for piece in self.pieces)]

    def _listed(self) -> Table:
        table = self.table if self.verb == "is" else self.telling
        rows = [(self.named(r.value), fact(r.effect, "+"), r.effect) for r in table.itertuples()]
        most = 200 if self.verb == "is" else MAX_VALUES
        return Table([self.column, "effect", ""], rows, most, sign_key(self.unit))

    def chart(self) -> Chart | Bars:
        return effect_chart({"": self}, f"effect ({self.unit})")

    def charts(self) -> list[Chart | Bars]:
        return on_one_scale([piece.chart() for piece in self.pieces])


def on_one_scale(charts: list[Chart | Bars], shares: bool = False) -> list[Chart | Bars]:
    """So that a steeper curve is a stronger effect."""
    if not (levels := [one.y for c in charts if isinstance(c, Chart) for one in c.series]):
        return charts
    up = Axis.around("", *levels, *[0] * shares, shares=shares)
    return [
        replace(c, y=replace(up, label=c.y.label)) if isinstance(c, Chart) else c for c in charts
    ]


def effect_chart(effects: Mapping[str, Effect], label: str, shares: bool = False) -> Chart | Bars:
    """One column's curve for each class. Of categories, the class that they move most is shown."""
    name, first = max(effects.items(), key=lambda item: np.ptp(item[1].table["effect"]))
    table, known, single = first.table, first.on_line, len(effects) == 1

    def written(value: float) -> str:
        return percent(value, 0) if shares else fact(value, "+" * (not name))

    if first.verb != "is":  # The words for and against, whose effects are changes.
        telling, scale = first.telling, 100 if shares else 1
        common = telling.groupby(telling["effect"] > 0).head(MAX_WORDS)
        ranked = common.sort_values("effect", ascending=False).itertuples()
        bars = [
            Bar.signed(w.value, w.effect, fact(float(f"{scale * w.effect:.2g}"), "+"))
            for w in ranked
        ]
        return Bars(
            first.column,
            f"what a word adds to the {label} {name}".strip() + ", in points" * shares,
            bars,
            sign_key("the chance" if shares else "the prediction"),
        )
    if known.sum() < 2:
        common = first.telling[: MAX_BARS if name else MAX_VALUES]
        ranked = common.sort_values("effect", ascending=False).itertuples()
        bar = Bar if name else Bar.signed  # With a name, these are levels and not changes.
        bars = [bar(first.named(row.value), row.effect, written(row.effect)) for row in ranked]
        note = f"The {len(bars)} of {len(table):,} that matter most." * (len(bars) < len(table))
        note = note if name else f"{note} {sign_key(first.unit)}".strip()
        return Bars(first.column, f"{label} {name}".strip(), bars, note)
    x, across = _positions(table["value"][known], first.column, first.cyclic)
    series, notes = [], []
    for code, (key, one) in enumerate(effects.items()):
        y = one.table["effect"][known].to_numpy()
        series.append(Series("" if single else key, x, y, class_color(code)))
        for row in one.table[~known].itertuples():
            if single:
                guide = cell(row.value, "missing value")
                series.append(Series(guide, x[[0, -1]], [row.effect] * 2, GRAY, "guide"))
            else:
                notes.append(f"{cell(row.value)}: {written(row.effect)} {key}")
    label = f"{label} {name}".strip() if single else label.removesuffix(" of")
    up = Axis.around(label, *(one.y for one in series), *[0] * shares, shares=shares)
    return Chart(first.column, across, up, series, f"Where it is {', '.join(notes)}." * bool(notes))


def _positions(values: pd.Series, label: str, cyclic: bool) -> tuple[np.ndarray, Axis]:
    if values.dtype.kind in "fiu":
        return values.to_numpy(float), Axis.around(label, values, whole=not (values % 1).any())
    if cyclic:  # The hours, days or months.
        x, letters = np.arange(len(values), dtype=float), 3 if values.str.isalpha().all() else 8
        short = values.str.replace(r"^1 (\w{3})\w*$", r"\1", regex=True).str[:letters]
        ticks = list(zip(x.tolist(), short, strict=True))[:: 1 if len(values) <= 7 else 4]
        return x, replace(Axis.around(label, x), ticks=ticks)
    if values.dtype.kind == "M":
        x = (values - values.iloc[0]).dt.total_seconds().to_numpy()
        values = values.dt.normalize() if x[-1] > 7 * 86_400 else values
    else:  # Durations, as h:mm:ss.
        x = read_durations(values, Spelling())
        x = x - x[0]
    some = np.unique(np.searchsorted(x, np.array([0.15, 0.8]) * x[-1]))
    ticks = [(float(x[i]), cell(values.iloc[i])) for i in some]
    return x, replace(Axis.around(label, x), ticks=ticks)
