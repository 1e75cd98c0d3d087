"""A prediction split over the columns: Shapley values against a background of training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.checks import InputChecks
from rbflow.data.features import Matrix
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import MAX_BARS, Bar, Bars, sign_key
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count, fact
from rbflow.inspection.quantities import label_code, quantity, quantity_name
from rbflow.inspection.reference import reference_rows, table_encoder
from rbflow.model.fitted import Model
from rbflow.nn import shapley
from rbflow.nn.base import TERMS, Additive
from rbflow.nn.threads import threads_for

BACKGROUND = 128
HALVINGS = 4
NARROW = 8  # Columns. Up to here all subsets are enumerated.
PATHS = 4  # Pairs of orders for each background row.
FARTHEST = 1e4  # A feature is held within so many of its ranges, or its term would swamp the rest.


@dataclass(frozen=True, eq=False)
class Contributions(FrameAnswer):
    """A column for each input and then "base". A row sums to a number in the `unit`.

    They are `exact` if all subsets of the columns were enumerated.
    """

    unit: str
    exact: bool

    question = "contributions"

    @property
    def sentence(self) -> str:
        return f"A row sums to {self.unit}."

    def text(self) -> list[str | Table]:
        chart = self.chart()
        rows = [(bar.name, bar.text, bar.value) for bar in chart.bars]
        table = Table(["column", chart.label, ""], rows, key=chart.note)
        return [f"{chart.title}. {self.sentence}", table]

    def chart(self) -> Bars:
        parts, unit = self.table.iloc[:, :-1], self.unit
        if len(parts) != 1:
            sizes = parts.abs().mean().nlargest(MAX_BARS)
            bars = [Bar(str(name), size, fact(size)) for name, size in sizes.items()]
            return Bars(
                f"What moves {count(len(parts), 'prediction')}", f"mean size ({unit})", bars
            )
        row = parts.iloc[0].sort_values(key=np.abs, ascending=False)
        steps, rest = list(row[:MAX_BARS].items()), row[MAX_BARS:]
        steps += [(count(len(rest), "other column"), rest.sum())] * bool(len(rest))
        bars = [Bar.signed(str(name), value, fact(value, "+")) for name, value in steps]
        base, total = fact(self.table.iloc[0, -1]), fact(self.table.iloc[0].sum())
        return Bars(
            f"From a base of {base} to {total}", f"contribution ({unit})", bars, sign_key("the sum")
        )


def contributions(
    model: Model, X: Any, label: Any = None, checks: InputChecks | None = None
) -> Contributions:
    """Without a `label`, they are of the second of two classes, or each row's own among more."""
    encoder, code = table_encoder(model, "Contributions"), label_code(model, label)
    features = model.encode(X, checks).features
    codes = model.choose(model.outputs(features)) if code is None else np.full(len(features), code)
    parts, base = Shapley(model, background(model)).values(features, codes)
    index, name = X.index if isinstance(X, pd.DataFrame) else None, "base"
    while name in encoder.input_names:
        name += "_"
    table = pd.DataFrame(parts, index, list(encoder.groups))
    table = table.reindex(columns=[*encoder.input_names, name], fill_value=0.0)
    table[name] = base
    return Contributions(table, quantity_name(model, code), len(encoder.groups) <= NARROW)


class Shapley:
    """Values against the background `rows`. What depends on those alone is kept between calls."""

    @torch.no_grad()
    @threads_for()
    def __init__(self, model: Model, rows: Matrix) -> None:
        self.model, self.rows, self.form = model, rows, model.network.additive(quick=True)
        self.terms, self.orders = column_terms(model, self.form), column_orders(model, len(rows))
        self.at_rest = torch.from_numpy(model.outputs(rows))
        self.step = max(1, TERMS // (len(model.encoder.groups) * self.form.size))
        self.first_terms = self.terms(rows[: self.step])  # Of all rows, unless the model is huge.

    @torch.no_grad()
    @threads_for()
    def values(self, features: Matrix, codes: NDArray) -> tuple[NDArray, NDArray]:
        """(inputs, used columns) toward the classes of these `codes`, and the rows' means."""
        model, parts = self.model, self._mean_steps(features, codes)
        outputs = torch.from_numpy(model.outputs(features))
        base, whole = np.zeros((2, len(features)))
        for own in np.unique(codes).tolist():
            base[codes == own] = float(quantity(model, self.at_rest, own).mean())
            whole[codes == own] = quantity(model, outputs, own).numpy()[codes == own]
        # What rounding left over goes to the columns by their sizes, so that a zero stays a zero.
        sizes, left = np.abs(parts) + 1e-300, whole - base - parts.sum(1)
        return parts + sizes / sizes.sum(1, keepdims=True) * left[:, None], base

    def _mean_steps(self, features: Matrix, codes: NDArray) -> NDArray:
        """Each row is worked on alone, with the same orders, so that no other row can affect it."""
        model, columns = self.model, len(self.model.encoder.groups)
        features, found = within_reach(model, features), np.zeros((len(features), columns))
        for start in range(0, len(self.rows), self.step):
            block = slice(start, start + self.step)
            others = self.terms(self.rows[block]) if start else self.first_terms
            starts = others.sum(1)
            for i, code in enumerate(codes.tolist()):

                def value(sums: Tensor, code: int = code) -> Tensor:
                    return quantity(model, self.form.head(sums), code)

                steps = self.terms(features[i : i + 1]) - others
                if columns <= NARROW:
                    total = shapley.enumerated(value, starts, steps)
                else:
                    total = shapley.sampled(value, starts, steps, self.orders[block])
                found[i] += total.cpu().numpy()
        return found / len(self.rows)


def background(model: Model) -> Matrix:
    """Training rows whose columns and outputs are spread as those of all the rows are.

    A sample is sorted by its outputs and halved several times. Of each two neighbours, the one
    stays that keeps the means and the spreads closer to the sample's.
    """
    rows = reference_rows(model)
    if len(rows) <= BACKGROUND:
        return rows
    halvings = min(int(np.log2(len(rows) / BACKGROUND)), HALVINGS)
    rows = rows[np.random.default_rng(0).permutation(len(rows))[: BACKGROUND << HALVINGS]]
    outputs = model.outputs(rows)
    z = np.column_stack([rows, outputs])
    z = (z - z.mean(0)) / z.std(0).clip(min=1e-9)
    z = np.column_stack([z, np.abs(z) - np.abs(z).mean(0)])
    size = BACKGROUND << halvings
    kept = np.lexsort((outputs[:size].max(1), outputs[:size].argmax(1)))
    while len(kept) > BACKGROUND:
        excess, chosen = z[kept].sum(0), []
        for pair, gap in zip(kept.reshape(-1, 2), z[kept[::2]] - z[kept[1::2]], strict=True):
            second = bool(excess @ gap > 0)
            excess += -gap if second else gap
            chosen.append(pair[int(second)])
        kept = np.array(chosen)
    return rows[kept]


@torch.no_grad()
@threads_for()
def outputs_at_average(model: Model, features: Matrix) -> NDArray[np.float64]:
    """(rows, used columns, outputs): the outputs when each column in turn takes its average."""
    form = model.network.additive()
    terms = column_terms(model, form)
    average = terms(model.summary.mean_features[None])
    found: list[Tensor] = []
    step = max(1, TERMS // 8 // (features.shape[1] * form.size))
    for start in range(0, len(features), step):
        own = terms(features[start : start + step])
        sums = average.repeat(len(own), 1, 1)
        sums[:, 1:] += own[:, :-1].cumsum(1)  # Not the total less a term, which could cancel.
        sums[:, :-1] += own[:, 1:].flip(1).cumsum(1).flip(1)
        found += map(form.head, sums.flatten(0, 1).split(shapley.BLOCK))
    shape = len(features), average.shape[1], model.task.n_outputs
    return torch.cat(found).reshape(shape).cpu().numpy() if found else np.empty(shape)


def within_reach(model: Model, features: Matrix) -> Matrix:
    low, high = model.summary.feature_range
    reach = FARTHEST * (high - low + 1)
    return features.clip(low - reach, high + reach)


def column_orders(model: Model, rows: int) -> Tensor:
    """(rows, paths, used columns): the orders that are walked from each background row."""
    shape = rows, PATHS * BACKGROUND // rows, len(model.encoder.groups)
    return model.tensor(np.random.default_rng(0).random(shape).argsort(2))


def column_terms(model: Model, form: Additive) -> Callable[[NDArray], Tensor]:
    """A function from rows to (rows, used columns, size)."""
    terms = form.by_column(model.encoder.groups.values())
    return lambda rows: terms(model.tensor(rows))
