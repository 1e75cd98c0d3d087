"""Which of some labelled rows a model was trained on.

A row whose inputs are those of a training row is that row, unless the table repeats itself: then a
new row equals a training row by chance, and leaving those out would leave only the rare ones. In
such a table it is the file as a whole that shows whether it holds the training rows: by their
order, by their counts, or by how many of the rare ones it has.
"""

from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from scipy.spatial import KDTree

from rbflow.data.copies import find_copies
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix
from rbflow.data.hashes import fingerprints
from rbflow.data.splits import group_keys
from rbflow.model.fitted import Model
from rbflow.nn.devices import to_tensor
from rbflow.nn.neighbours import neighbours

Mask = NDArray[np.bool_]
Keys = NDArray[np.intp]  # Equal rows share one. A row that equals no training row has -1.

RARELY = 0.02  # Where no more than this share of new rows would match by chance, a match is a copy.
UNLIKELY = 0.01  # A pattern that chance gives less often shows that the file holds training rows.
SAME_IMAGE = 0.05  # A distance between embeddings, as a share of the training images' spread.
_MOST_PAIRS, _MOST_RUNS = 2_000_000, 20


def trained_rows(model: Model, X: Any, features: Matrix, y: NDArray[Any]) -> tuple[Mask, Mask]:
    """The rows that the model was trained on, and the others that equal one by chance.

    `features` and `y` are X's, as this model codes them.
    """
    examples = model.examples
    if not isinstance(model.encoder, TableEncoder):
        known = to_tensor(examples.features)
        distances = neighbours(to_tensor(features), known)[0][:, 0]
        seen = (distances <= SAME_IMAGE * known.var(0, correction=0).sum().sqrt()).numpy()
        return seen, np.zeros_like(seen)
    columns, count = _coordinates(model, model.encoder, X, features), len(examples.labels)
    target = _in_tolerances(examples.labels.astype(float), y.astype(float))
    (inputs, own_inputs), (whole, own) = _keys(columns, count), _keys([*columns, target], count)
    codes = [pd.factorize(column[:count])[0].astype(np.uint64) for column in columns]
    copies = find_copies(codes, examples.labels, model.task.split_labels(examples.labels))
    originals = np.arange(count) if copies is None else np.unique(copies, return_index=True)[1]
    # By the inputs alone, a row is found although its label has been corrected since.
    seen = _distinctive(inputs[originals], own_inputs) | _distinctive(whole[originals], own)
    if (~seen & (own >= 0)).any():
        places = pd.to_numeric(pd.Series(examples.names), errors="coerce").to_numpy(float)
        places = examples.given(np.arange(count)) if np.isnan(places).all() else places
        in_order = _in_order(whole, places, own, np.asarray(X.index))
        seen |= in_order | _by_count(whole, own, in_order, whole[originals])
    return seen, ~seen & (own >= 0)


def trained_groups(model: Model, groups: pd.Series, seen: Mask) -> Mask:
    """The rows whose group is among the examples', or else is that of a row that was `seen`."""
    keys = group_keys(groups.mask(groups == ""), np.arange(len(groups)))
    stored = model.examples.groups if model.has_examples else None
    known = np.isin(keys, [] if stored is None else stored)
    # The file may spell the groups' names anew.
    return (keys >= 0) & (known if known.any() else np.isin(keys, keys[seen]))


def _coordinates(model: Model, encoder: TableEncoder, X: Any, features: Matrix) -> list[NDArray]:
    """Each used column, of the training rows and then of X. Equal cells lie within 1."""
    examples, cells, found = model.examples, encoder.cells(X), []
    assert examples.cells is not None
    for column in encoder.used:
        known, own = examples.cells[column.name], cells[column.name]
        if known.dtype.kind == "f":
            found.append(_in_tolerances(known.to_numpy(), own.to_numpy()))
            continue
        if column.opaque:  # Images may have moved, and a text may have been spaced anew.
            texts = pd.concat([known, own]).astype(str)
            texts = texts.map(lambda path: PurePath(path).name) if column.names_files else texts
            values = texts.str.casefold().str.split().str.join(" ").to_numpy()
        else:
            part = encoder.groups[column.name]
            values = fingerprints(np.concatenate([examples.features[:, part], features[:, part]]))
        found.append(2.0 * pd.factorize(values)[0])
    return found


def _in_tolerances(known: NDArray[np.float64], own: NDArray[np.float64]) -> NDArray[np.float64]:
    """Both columns, in units of what another spelling may have changed: half the last digit of
    the shorter one, or what is lost in float32 or with six digits."""
    both, tolerance = np.concatenate([known, own]), 1e-300
    for values in (np.unique(part[~np.isnan(part)]) for part in (known, own)):
        if len(values):
            last = (10.0**-n for n in range(9) if np.allclose(values.round(n), values, 1e-13, 0))
            lost = 1e-4 * stats.iqr(values), 1e-7 * np.median(np.abs(values))
            tolerance = max(tolerance, 0.501 * next(last, 0), *lost)
    return np.nan_to_num((both / tolerance).clip(-1e100, 1e100), nan=1e101)


def _keys(columns: list[NDArray], count: int) -> tuple[Keys, Keys]:
    """Those of the first `count` rows, which are the training rows, and those of the rest."""
    rows = np.column_stack(columns)
    distinct, keys = np.unique(rows[:count], axis=0, return_inverse=True)
    distances, nearest = KDTree(distinct).query(rows[count:], p=np.inf, distance_upper_bound=1)
    return keys.ravel(), np.where(np.isfinite(distances), nearest, -1)


def _singles(known: Keys) -> tuple[Keys, float]:
    """The keys of only one training row, and Good and Turing's estimate of the chance that a new
    row has one of them."""
    keys, counts = np.unique(known, return_counts=True)
    return keys[counts == 1], (2 * np.sum(counts == 2) + 1) / len(known)


def _distinctive(known: Keys, own: Keys) -> Mask:
    """The rows that equal a training row which a new row would hardly equal."""
    singles, chance = _singles(known)
    if len(singles) >= (1 - RARELY) * len(known):
        return own >= 0
    return np.isin(own, singles) & (chance <= RARELY * len(singles) / len(known))


def _in_order(known: Keys, places: NDArray[Any], own: Keys, own_places: NDArray[Any]) -> Mask:
    """The rows that follow each other as training rows did in their file, at whatever offset."""
    columns = (
        {"key": known, "place": places},
        {"key": own, "place": own_places, "row": range(len(own))},
    )
    trained, given = pd.DataFrame(columns[0]).dropna(), pd.DataFrame(columns[1])
    # In a sorted table, a row is likely to equal its neighbour wherever it stands.
    chance = max(np.square(np.bincount(known) / len(known)).sum(), np.mean(np.diff(known) == 0))
    seen = np.zeros(len(own), bool)
    for _ in range(_MOST_RUNS):
        sizes = (
            trained["key"].value_counts().mul(given["key"].value_counts()).dropna().sort_values()
        )
        if sizes.empty:
            break
        voters = trained[
            trained["key"].isin(sizes.index[: 1 + (sizes.cumsum() < _MOST_PAIRS).sum()])
        ]
        step = int(np.ceil(sizes[voters["key"].unique()].sum() / _MOST_PAIRS))
        pairs = voters.iloc[::step].merge(given, on="key")
        offsets = (pairs["place_y"] - pairs["place_x"]).value_counts()
        moved = trained.assign(place=trained["place"] + offsets.index[0], was=trained.index)
        facing = moved.merge(given, on="place")
        equal = facing[facing["key_x"] == facing["key_y"]]
        if len(offsets) * stats.binom.sf(len(equal) - 1, len(facing), chance) > UNLIKELY**3:
            break
        seen[equal["row"]] = True
        trained, given = trained.drop(equal["was"]), given.drop(equal["row"].unique())
    return seen


def _by_count(known: Keys, own: Keys, taken: Mask, originals: Keys) -> Mask:
    """Beside those `taken`, as many of each kind of row as the file holds of the training rows.

    Equal rows score alike, so it does not matter which of them are left out.
    """
    counts = np.bincount(known)
    given, found = (
        np.bincount(own[rows & (own >= 0)], None, len(counts)) for rows in (True, taken)
    )
    singles, chance = _singles(originals)
    matched, by_chance = np.count_nonzero(given[singles]), chance * len(own)
    # The chances that new rows would have so many rare kinds, and each kind as often as training.
    doubles = chance * len(originals) / 2
    rare_chance = stats.nbinom.sf(matched - 1, doubles + 1, doubles / (doubles + by_chance))
    log_chance = stats.nbinom.logsf(counts - 1, counts, len(known) / (len(known) + len(own))).sum()
    if (given >= counts).all() and log_chance < np.log(UNLIKELY):
        wanted = counts
    elif not taken.any() and rare_chance < UNLIKELY:
        wanted = np.ceil(counts * (matched - by_chance) / (len(singles) - by_chance))
    else:
        return np.zeros_like(taken)
    turn = pd.Series(own).groupby(np.where(taken, -1, own)).cumcount().to_numpy()
    return (own >= 0) & (turn < (wanted - found)[own])
