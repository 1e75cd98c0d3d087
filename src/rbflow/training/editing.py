"""Edits: a new model from the stored examples, with some added, removed or relabelled.

A table's columns are fitted anew on the stored cells, and a CNN is kept, so no old input is needed.
The network is fitted anew with the stored settings, and so is everything that was measured of it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.copies import combined, equal_embeddings
from rbflow.data.detection import groups_of
from rbflow.data.encoder import TableEncoder
from rbflow.data.hashes import fingerprints
from rbflow.data.splits import Split, group_keys
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.model.examples import nearest_to_centers
from rbflow.model.fitted import Model
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model
from rbflow.training.labels import in_kind, report_classes
from rbflow.training.recipes.base import Shape, changed
from rbflow.training.recipes.discriminant import Discriminant
from rbflow.training.recipes.registry import recipes_for

GROWTH = 2  # With this many times more or fewer examples, the recipe is chosen again.
FEW_IMAGES = 10
# These steer whatever is trained: the whole CNN when it is fine-tuned, and otherwise the head.
BUDGET = ("epochs", "batch_size", "learning_rate", "weight_decay", "patience")


def _tables(model: Model) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What is known of each example, by its index, and its cells or else its features."""
    examples = model.examples
    index = examples.given(np.arange(len(examples.labels)))
    rows = {
        "target": pd.Series(model.task.decode(examples.labels).tolist(), index, object),
        "name": index if examples.names is None else examples.names,
        "group": -1 - index if examples.groups is None else examples.groups,
        "weight": 1.0 if examples.weights is None else examples.weights,
        "held": examples.held_out,
        "time": index if examples.times is None else examples.times,
    }
    inputs = pd.DataFrame(examples.features) if examples.cells is None else examples.cells
    return pd.DataFrame(rows, index), inputs


def add(
    model: Model,
    X: Any,
    targets: NDArray[Any],
    groups: Any = None,
    weights: NDArray[np.float64] | None = None,
    *,
    names: Sequence[Any] | None = None,
) -> Model:
    """X is anything that the encoder takes."""
    (old, inputs), sources = _tables(model), {}
    index = model.examples.next_index + np.arange(len(targets))
    if isinstance(encoder := model.encoder, TableEncoder):
        checks = model.input_checks()  # What is new is learned, but another unit is a fault.
        checks.add(replace(encoder.encode(X), unseen={}))
        report(*checks.findings())
        added, names = encoder.cells(X), _distinct_names(names, index, old["name"])
    else:
        added = pd.DataFrame(encoder.transform(X))
        sources = dict(zip(index.tolist(), X, strict=True))
    values = in_kind(model.task, targets)
    if groups is None and model.structure.group and isinstance(encoder, TableEncoder):
        frame, at, _ = encoder.opened(X)
        known = frame.iloc[:, list(at.values())].set_axis(list(at), axis="columns")
        groups = groups_of(known, model.structure)
    if groups is None and model.examples.groups is not None:
        report("This model was validated on groups. Each added example counts as one of its own.")
    times = added.get(model.structure.time, old["time"].max() + 1)
    # Only as many are held out as of the old examples, or they would count for more than those.
    split = Split.of(model.task.split_labels(values), groups)
    rows = {
        "target": pd.Series(values, index, object),
        "name": index if names is None else np.asarray(names).tolist(),
        "group": -1 - index if groups is None else group_keys(groups, index),
        "weight": old["weight"].mean() if weights is None else weights,
        "held": split.folds(1, old["held"].mean()) == 0,
        "time": np.broadcast_to(times, len(index)),
    }
    both = pd.concat([old, pd.DataFrame(rows, index)])
    edited = _refit(model, both, pd.concat([inputs, added], ignore_index=True), sources)
    _report_copies(edited, old.index)
    return edited


def remove(model: Model, indices: Any) -> Model:
    """A table's recipe is chosen again, since the removed rows had a say in it."""
    rows, inputs = _tables(model)
    if (kept := ~rows.index.isin(_checked(model, indices))).sum() < 2:
        raise RBFlowError(
            "That would leave fewer than two examples, which no model can learn from."
        )
    chooses = model.examples.cells is not None
    return _refit(model, rows[kept], inputs[kept].reset_index(drop=True), {}, chooses)


def relabel(model: Model, indices: Any, targets: NDArray[Any]) -> Model:
    """One target serves for all the `indices`."""
    (rows, inputs), indices = _tables(model), _checked(model, indices)
    if len(targets) not in (1, len(indices)):
        raise RBFlowError(f"There are {len(targets):,} labels for {len(indices):,} indices.")
    values = in_kind(model.task, targets) * (len(indices) // len(targets))
    wanted = pd.Series(values, indices, object)
    if (torn := wanted.groupby(level=0).nunique() > 1).any():
        raise RBFlowError(f"Example {torn.idxmax()} is given two labels. Give it one.")
    wanted = wanted[~wanted.index.duplicated()]
    rows.loc[wanted.index, "target"] = wanted
    return _refit(model, rows, inputs, {})


def _checked(model: Model, indices: Any) -> NDArray[np.int64]:
    indices = np.ravel(list(indices) if isinstance(indices, set) else indices)
    if not len(indices):
        raise RBFlowError("No examples were given. Give at least one index.")
    if indices.dtype.kind not in "iu":
        raise RBFlowError(
            f"Indices are whole numbers, as in the column 'index' of suspects(); got "
            f"{indices.tolist()[0]!r}. For a mask, pass the indices that it selects."
        )
    if (indices < 0).any():
        raise RBFlowError(f"The model has no example {indices.min()}. Indices count from 0.")
    return model.examples.given(model.examples.kept(indices))


def _distinct_names(names: Sequence[Any] | None, index: NDArray[Any], taken: pd.Series) -> Any:
    """A name must tell a row from the old ones, though most frames count their rows from 0."""
    used = set(map(str, taken))
    options = (some for some in (names, index) if some is not None)
    free = (some for some in options if used.isdisjoint(map(str, some)))
    return next(free, [f"{number} (added)" for number in index])


def _report_copies(model: Model, index: pd.Index) -> None:
    """A few rows of a table may repeat by chance. Most of them do when a file is added twice."""
    features, cells = model.examples.features, model.examples.cells
    hashes = model.encoder.hashes(cells, features) or [fingerprints(features)]
    prints, new = np.split(combined(hashes), [len(index)])
    copies = np.isin(new, prints)
    usual = 1 - len(np.unique(prints)) / len(prints)
    if copies.mean() > min(0.2 + 2 * usual, 1):
        report(
            f"{copies.sum():,} of the {len(new):,} added examples repeat ones that the model "
            f"has, such as index {index[np.isin(prints, new)][0]}. Each now counts twice. To "
            "change a label, use relabel."
        )


def _refit(
    model: Model,
    rows: pd.DataFrame,
    inputs: pd.DataFrame,
    sources: Mapping[int, Any],
    chooses: bool = False,
) -> Model:
    """`sources` are the added images, by index. If it `chooses`, every recipe is tried again."""
    old, earlier, encoder, cells = model.examples, model.provenance, model.encoder, None
    given = {name: value for name, value in earlier.parameters.items() if value != "auto"}
    if earlier.fine_tuned:  # These steered the CNN.
        given = {name: value for name, value in given.items() if name not in BUDGET}
    seed = given["random_state"] if isinstance(given.get("random_state"), int) else 0
    values, weights = _values(model, rows), rows["weight"].to_numpy(np.float64)
    how: Any = {"weights": None if old.weights is None and (weights == 1).all() else weights}
    if isinstance(encoder, TableEncoder):
        encoder = encoder.refit(inputs, model.task.fit(values).encode(values), **how)
        features = encoder.from_cells(cells := encoder.retyped(inputs))
    else:
        features = np.ascontiguousarray(inputs)
    how |= {"features": features, "columns": encoder.hashes(cells, features), "name": model.target}
    how["kin"] = encoder.kin(cells)
    targets = _targets(model, rows, values, ValidationSettings.among(given), seed, how)
    if isinstance(encoder, TableEncoder):
        encoder, cells, features = encoder.learn(cells, features, **targets.lesson)
    index, names = rows.index.to_numpy(np.int64), rows["name"].to_numpy()
    unnamed = old.names is None and names.tolist() == index.tolist()
    parts = None if unnamed else names, None, cells, index, earlier.fine_tuned
    data = TrainingSet(encoder, features, targets, *parts)
    chosen_on = earlier.chosen_on or len(old.labels)
    keeps_recipe = not chooses and 1 / GROWTH < len(rows) / chosen_on < GROWTH
    plan = _plan(model, data, given, seed, keeps_recipe)
    with collected() as findings:
        edited = fit_model(data, plan)
        report_classes(model, edited)
        pictures = _pictures(model, edited, sources)
    report(*findings)
    count = max(old.next_index, int(index[-1]) + 1)
    chosen_on = chosen_on if keeps_recipe else len(rows)
    return replace(
        edited,
        stored_examples=replace(edited.examples, pictures=pictures, indices_used=count),
        provenance=replace(edited.provenance, findings=findings, chosen_on=chosen_on),
    )


def _values(model: Model, rows: pd.DataFrame) -> NDArray[Any]:
    values = np.array(rows["target"].tolist())
    if model.task.has_classes:
        if rows["target"].nunique() < 2:
            raise RBFlowError(
                f"That would leave only the class {rows['target'].iloc[0]!r}, and a classifier "
                "needs two. Add another class first."
            )
        if model.classes.dtype.kind != "U":  # Text may have grown longer.
            cast = values.astype(model.classes.dtype)
            values = cast if cast.tolist() == values.tolist() else values
    return values


def _targets(
    model: Model,
    rows: pd.DataFrame,
    values: NDArray[Any],
    settings: ValidationSettings,
    seed: int,
    how: dict[str, Any],
) -> Targets:
    """A fine-tuned CNN's features flatter the images that it was trained on, and their copies, so
    only the others validate."""
    how["structure"] = structure = model.structure
    how["times"] = rows["time"].to_numpy(np.float64) if structure.forward else None
    if (rows["group"] >= 0).any():
        how["groups"] = rows["group"].to_numpy()
    elif structure.group:
        report(
            f"This model was stored without its groups of {structure.group!r}, so rows of one "
            "group vouch for each other, and its confidence is too high. Train it again."
        )
    if model.provenance.fine_tuned:
        held, copies = rows["held"], equal_embeddings(how["features"])
        held = held if copies is None else held.groupby(copies).transform("all")
        learned = ~held.groupby(model.task.split_labels(values)).transform("all")
        how["folds"] = np.where(held & learned, 0, -1)
    targets = Targets.of(values, settings, seed, task_type=type(model.task), **how)
    return replace(targets, groups=how["groups"]) if "groups" in how else targets


def _plan(
    model: Model, data: TrainingSet, given: dict[str, Any], seed: int, keeps_recipe: bool
) -> Plan:
    task, parameters = data.targets.task, model.provenance.parameters
    cluster, train = ClusterSettings.among(given), TrainSettings.among(given)
    if isinstance(count := cluster.n_centers, int):  # New classes get as many as the old ones.
        count = max(count, math.ceil(count * task.n_outputs / model.task.n_outputs))
        parameters = parameters | {"n_centers": count}
        if cluster.center_init != "random":
            count = min(count, len(np.unique(fingerprints(data.features))))
        cluster = replace(cluster, n_centers=count)
    recipe: Any = model.provenance.recipe.get("name") if keeps_recipe else None
    shape = Shape.of(data.features, task, data.encoder, cluster=cluster)
    if task.has_classes:
        known = set(map(str, task.decode(np.arange(task.n_outputs)).tolist()))
        named = {name: _about(known, getattr(train, name)) for name in ("costs", "class_weight")}
        train = replace(train, **named)
        # A trained head seldom predicts a class of few images, which validation cannot see.
        if not shape.has_columns and np.bincount(data.targets.y).min() < FEW_IMAGES:
            recipe = Discriminant.name
    # Distillation needs the search, and settings may rule a recipe out.
    same = recipes_for(shape).get(recipe or "") if train.recipe == "auto" else None
    if same and same.accepts(changed(asked := replace(train, recipe=recipe), cluster)):
        train = asked
    return Plan(cluster, train, None, seed, str(model.network.log_scale.device), parameters)


def _about(classes: set[str], costs: Any) -> Any:
    """Costs or weights, without those of classes that are gone."""
    if not isinstance(costs, Mapping):
        return costs
    return {key: _about(classes, cost) for key, cost in costs.items() if str(key) in classes}


def _pictures(model: Model, edited: Model, sources: Mapping[int, Any]) -> dict[int, bytes]:
    """The old thumbnails that remain, since their files may be gone, and the new prototypes'."""
    old, new, encoder = model.examples, edited.examples, edited.encoder
    if encoder.groups:
        return {}
    index = new.given(np.arange(len(new.labels))).tolist()
    stored = dict(zip(old.given(list(old.pictures)).tolist(), old.pictures.values(), strict=True))
    pictures = {row: stored[at] for row, at in enumerate(index) if at in stored}
    strata = edited.task.strata(new.labels)
    shown = nearest_to_centers(edited.network, edited.summary.center_labels, new.features, strata)
    for row in sorted({row for rows in shown for row in rows} - pictures.keys()):
        source = sources.get(index[row], None if new.names is None else new.names[row])
        if (index[row] in sources or isinstance(source, str)) and (
            jpeg := encoder.thumbnail(source)
        ):
            pictures[row] = jpeg
    if bare := [center for center, rows in enumerate(shown) if pictures.keys().isdisjoint(rows)]:
        report(
            f"For {len(bare):,} of the {len(shown):,} prototypes, the nearest images are no longer "
            "at hand, so explanations name them without a picture."
        )
    return pictures
