"""A prediction split over the columns: Shapley values against a background of training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.features import Matrix
from rbflow.inspection.quantities import label_code, quantity
from rbflow.inspection.reference import reference_rows, table_encoder
from rbflow.model.fitted import Model
from rbflow.nn import shapley
from rbflow.nn.base import TERMS, Additive
from rbflow.nn.threads import threads_for

BACKGROUND = 128
HALVINGS = 4
NARROW = 8  # Columns. Up to here all subsets are enumerated.
PATHS = 4  # Pairs of orders for each background row.

FARTHEST = (
    1e4  # A feature is held within this many of its ranges, or its term would swamp the rest.
)


@torch.no_grad()
@threads_for()
def contributions(model: Model, X: Any, label: Any = None) -> pd.DataFrame:
    """A column for each input and then "base". A row sums to the log-odds, or to the number.

    Without a `label`, that is the second of two classes, or each row's own among more.
    attrs["exact"] says whether all subsets of the columns were enumerated.
    """
    encoder, code = table_encoder(model, "Contributions"), label_code(model, label)
    features, rows = model.encode(X).features, background(model)
    outputs = model.outputs(features)
    codes = model.choose(outputs) if code is None else np.full(len(features), code)
    parts, base = _shapley_values(model, features, codes, rows), np.zeros(len(features))
    at_rest, whole = torch.from_numpy(model.outputs(rows)), np.zeros(len(features))
    for own in np.unique(codes).tolist():
        base[codes == own] = float(quantity(model, at_rest, own).mean())
        whole[codes == own] = quantity(model, torch.from_numpy(outputs[codes == own]), own).numpy()
    # What rounding left over goes to the columns by their sizes, so that a zero stays a zero.
    sizes = np.abs(parts) + 1e-300
    parts += sizes / sizes.sum(1, keepdims=True) * (whole - base - parts.sum(1))[:, None]

    index, name = X.index if isinstance(X, pd.DataFrame) else None, "base"
    while name in encoder.input_names:
        name += "_"
    table = pd.DataFrame(parts, index, list(encoder.groups))
    table = table.reindex(columns=[*encoder.input_names, name], fill_value=0.0)
    table[name] = base
    table.attrs["exact"] = len(encoder.groups) <= NARROW
    return table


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


def _shapley_values(model: Model, features: Matrix, codes: NDArray, rows: Matrix) -> NDArray:
    """Each row is worked on alone, with the same orders, so that no other row can affect it."""
    form, columns = model.network.additive(quick=True), len(model.encoder.groups)
    terms, (low, high) = column_terms(model, form), model.summary.feature_range
    reach = FARTHEST * (high - low + 1)
    features = features.clip(low - reach, high + reach)
    paths = PATHS * BACKGROUND // len(rows)
    orders = model.tensor(np.random.default_rng(0).random((len(rows), paths, columns)).argsort(2))
    found = np.zeros((len(features), columns))
    step = max(1, TERMS // (columns * form.size))
    for start in range(0, len(rows), step):
        others = terms(rows[start : start + step])
        starts = others.sum(1)
        for i, code in enumerate(codes.tolist()):

            def value(sums: Tensor, code: int = code) -> Tensor:
                return quantity(model, form.head(sums), code)

            steps = terms(features[i : i + 1]) - others
            if columns <= NARROW:
                total = shapley.enumerated(value, starts, steps)
            else:
                total = shapley.sampled(value, starts, steps, orders[start : start + step])
            found[i] += total.cpu().numpy()
    return found / len(rows)


def column_terms(model: Model, form: Additive) -> Callable[[NDArray], Tensor]:
    """A function from rows to (rows, used columns, size)."""
    terms = form.by_column(model.encoder.groups.values())
    return lambda rows: terms(model.tensor(rows))
