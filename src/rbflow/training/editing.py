"""Edits: a new model from the stored examples, with some added, removed or relabelled.

The encoder is kept, so no old input is needed. The network is fitted anew on the stored features,
with the stored settings, and so is everything that was measured of it.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.revision import extended, pruned
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Encoder, Matrix
from rbflow.data.splits import Split
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.model.examples import nearest_to_centers
from rbflow.model.fitted import Model
from rbflow.settings import ClusterSettings, TrainSettings, ValidationSettings
from rbflow.tasks import Classification
from rbflow.training.centers import fingerprints
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model
from rbflow.training.labels import in_kind, report_classes
from rbflow.training.recipes.base import Shape
from rbflow.training.recipes.discriminant import Discriminant
from rbflow.training.recipes.registry import candidate_recipes

GROWTH = 2  # With this many times more or fewer examples, the recipe is chosen again.
FEW_IMAGES = 10
# These steer whatever is trained: the whole CNN when it is fine-tuned, and otherwise the head.
BUDGET = ("epochs", "batch_size", "learning_rate", "weight_decay", "patience")


@dataclass(frozen=True)
class _Draft:
    """The examples during an edit.

    `rows` has each one's index, target, name, group and weight, and whether it was `held` out.
    `sources` are the added images, by index.
    """

    encoder: Encoder
    features: Matrix
    rows: pd.DataFrame
    pooled: pd.DataFrame
    sources: Mapping[int, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Model) -> "_Draft":
        examples = model.examples
        index = examples.given(np.arange(len(examples.labels)))
        rows = {
            "target": pd.Series(model.task.decode(examples.labels).tolist(), index, object),
            "name": index if examples.names is None else examples.names,
            "group": -1 - index if examples.groups is None else examples.groups,
            "weight": 1.0 if examples.weights is None else examples.weights,
            "held": np.isfinite(examples.doubt),
        }
        pooled = examples.pooled
        if pooled is None:  # Before format 4, only the centers' cells were stored.
            known = examples.center_cells
            pooled = pd.DataFrame(known, examples.center_rows if known else None)
        pooled = pooled.reindex(range(len(index)))
        return cls(model.encoder, examples.features, pd.DataFrame(rows, index), pooled)


def add(
    model: Model,
    X: Any,
    targets: NDArray[Any],
    groups: Any = None,
    weights: NDArray[np.float64] | None = None,
    *,
    names: Sequence[Any] | None = None,
) -> Model:
    """X is anything that the encoder takes. `groups` are distinct from all earlier ones."""
    old = _Draft.of(model)
    index = model.examples.next_index + np.arange(len(targets))
    encoder, features, sources = old.encoder, old.features, {}
    if isinstance(encoder, TableEncoder):
        encoder, features = extended(encoder, features, X)
        tally = model.tally()  # What is new is learned, but a column in another unit is a fault.
        tally.add(replace(model.encoder.encode(X), unseen={}))
        report(*tally.findings())
        pooled = encoder.pooled(X, added := encoder.transform(X))
        names = _distinct_names(names, index, old.rows["name"])
    else:
        added, pooled = encoder.transform(X), pd.DataFrame(index=range(len(index)))
        sources = dict(zip(index.tolist(), X, strict=True))
    _report_copies(features, added, old.rows.index)
    values = in_kind(model.task, targets)
    if groups is None and model.examples.groups is not None and not _asked(model, "ordered"):
        report("This model was validated on groups. Each added example counts as one of its own.")
    codes = np.full(len(index), -1) if groups is None else pd.factorize(np.asarray(groups))[0]
    # Only as many are held out as of the old examples, or they would count for more than those.
    split = Split.of(model.task.split_labels(values), groups)
    rows = {
        "target": pd.Series(values, index, object),
        "name": index if names is None else np.asarray(names).tolist(),
        "group": np.where(codes < 0, -1 - index, codes + max(old.rows["group"].max() + 1, 0)),
        "weight": old.rows["weight"].mean() if weights is None else weights,
        "held": split.folds(1, old.rows["held"].mean()) == 0,
    }
    both = pd.concat([old.rows, pd.DataFrame(rows, index)])
    pooled = pd.concat([old.pooled.astype(object), pooled.astype(object)], ignore_index=True)
    return _refit(model, _Draft(encoder, np.concatenate([features, added]), both, pooled, sources))


def remove(model: Model, indices: Any) -> Model:
    old = _Draft.of(model)
    kept = ~old.rows.index.isin(_checked(model, indices))
    if kept.sum() < 2:
        raise RBFlowError(
            "That would leave fewer than two examples, which no model can learn from."
        )
    encoder, features = old.encoder, old.features[kept]
    if isinstance(encoder, TableEncoder):
        encoder, features = pruned(encoder, old.features, old.pooled, kept)
    pooled = old.pooled[kept].reset_index(drop=True)
    return _refit(model, _Draft(encoder, features, old.rows[kept], pooled))


def relabel(model: Model, indices: Any, targets: NDArray[Any]) -> Model:
    """One target serves for all the `indices`."""
    old, indices = _Draft.of(model), _checked(model, indices)
    if len(targets) not in (1, len(indices)):
        raise RBFlowError(f"There are {len(targets):,} labels for {len(indices):,} indices.")
    values = in_kind(model.task, targets) * (len(indices) // len(targets))
    wanted = pd.Series(values, indices, object)
    if (torn := wanted.groupby(level=0).nunique() > 1).any():
        raise RBFlowError(f"Example {torn.idxmax()} is given two labels. Give it one.")
    wanted = wanted[~wanted.index.duplicated()]
    rows = old.rows.copy()
    rows.loc[wanted.index, "target"] = wanted
    return _refit(model, replace(old, rows=rows))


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


def _report_copies(old: Matrix, added: Matrix, index: pd.Index) -> None:
    """A few rows of a table may repeat by chance. Most of them do when a file is added twice."""
    prints = fingerprints(old)
    copies = np.isin(new := fingerprints(added), prints)
    usual = 1 - len(np.unique(prints)) / len(prints)
    if copies.mean() > min(0.2 + 2 * usual, 1):
        report(
            f"{copies.sum():,} of the {len(added):,} added examples repeat ones that the model "
            f"has, such as index {index[np.isin(prints, new)][0]}. Copies flatter validation. To "
            "change a label, use relabel."
        )


def _asked(model: Model, name: str) -> Any:
    return model.provenance.parameters.get(name)


def _refit(model: Model, draft: _Draft) -> Model:
    rows, old, earlier = draft.rows, model.examples, model.provenance
    given = {name: value for name, value in earlier.parameters.items() if value != "auto"}
    if model.fine_tuned:  # These steered the CNN.
        given = {name: value for name, value in given.items() if name not in BUDGET}
    seed = given["random_state"] if isinstance(given.get("random_state"), int) else 0
    targets = _targets(model, draft, ValidationSettings.among(given), seed)
    chosen_on = earlier.chosen_on or len(old.labels)
    keeps_recipe = 1 / GROWTH < len(rows) / chosen_on < GROWTH
    plan = _plan(model, draft, targets, given, seed, keeps_recipe)
    index = rows.index.to_numpy(np.int64)
    names = rows["name"].to_numpy()
    unnamed = old.names is None and names.tolist() == index.tolist()
    parts = None if unnamed else names, None, draft.pooled.dropna(axis="columns", how="all"), index
    data = TrainingSet(draft.encoder, draft.features, targets, *parts, model.fine_tuned)
    with collected() as findings:
        edited = fit_model(data, plan)
        report_classes(model, edited)
        pictures = _pictures(model, edited, draft.sources)
    report(*findings)
    count = max(old.next_index, int(index[-1]) + 1)
    chosen_on = chosen_on if keeps_recipe else len(rows)
    return replace(
        edited,
        stored_examples=replace(edited.examples, pictures=pictures, indices_used=count),
        provenance=replace(edited.provenance, findings=findings, chosen_on=chosen_on),
    )


def _targets(model: Model, draft: _Draft, settings: ValidationSettings, seed: int) -> Targets:
    """A fine-tuned CNN's features flatter the images that it was trained on, so only the others
    validate."""
    task, rows, values = model.task, draft.rows, np.array(draft.rows["target"].tolist())
    if isinstance(task, Classification):
        if rows["target"].nunique() < 2:
            raise RBFlowError(
                f"That would leave only the class {rows['target'].iloc[0]!r}, and a classifier "
                "needs two. Add another class first."
            )
        if task.classes.dtype.kind != "U":  # Text may have grown longer.
            cast = values.astype(task.classes.dtype)
            values = cast if cast.tolist() == values.tolist() else values
    how: dict[str, Any] = {"task_type": type(task), "name": model.target}
    how |= {"features": draft.features, "columns": draft.encoder.groups}
    if model.examples.weights is not None or (rows["weight"] != 1).any():
        how["weights"] = rows["weight"].to_numpy(np.float64)
    how["ordered"] = ordered = bool(_asked(model, "ordered"))
    # In ordered rows, the stored groups are stretches of time, which matter only around real ones.
    if (rows["group"] >= 0).any() and (not ordered or _asked(model, "group")):
        how["groups"] = rows["group"].to_numpy()
    elif _asked(model, "group"):
        report(
            f"This model was stored without its groups of {_asked(model, 'group')!r}, so rows of "
            "one group vouch for each other, and its confidence is too high. Train it again."
        )
    if model.fine_tuned:
        learned = rows.groupby(task.split_labels(values))["held"].transform("mean") < 1
        how["folds"] = np.where(rows["held"] & learned, 0, -1)
    targets = Targets.of(values, settings, seed, **how)
    if ordered and "groups" in how:
        return replace(targets, groups=pd.factorize(how["groups"])[0])
    return targets


def _plan(
    model: Model,
    draft: _Draft,
    targets: Targets,
    given: dict[str, Any],
    seed: int,
    keeps_recipe: bool,
) -> Plan:
    task, parameters = targets.task, model.provenance.parameters
    cluster, train = ClusterSettings.among(given), TrainSettings.among(given)
    if isinstance(count := cluster.n_centers, int):  # New classes get as many as the old ones.
        count = max(count, math.ceil(count * task.n_outputs / model.task.n_outputs))
        parameters = parameters | {"n_centers": count}
        if cluster.center_init != "random":
            count = min(count, len(np.unique(fingerprints(draft.features))))
        cluster = replace(cluster, n_centers=count)
    if isinstance(task, Classification):
        known = set(map(str, task.classes.tolist()))
        named = {name: _about(known, getattr(train, name)) for name in ("costs", "class_weight")}
        train = replace(train, **named)
    recipe = model.provenance.recipe.get("name") if keeps_recipe else None
    # A trained head seldom predicts a class of few images, and validation is too coarse to see it.
    if (
        task.n_outputs > 1
        and not draft.encoder.groups
        and np.bincount(targets.y).min() < FEW_IMAGES
    ):
        recipe = Discriminant.name
    if recipe and train.recipe == "auto":
        with suppress(RBFlowError):  # Distillation needs the search, and settings may rule it out.
            same = replace(train, recipe=recipe)
            shape = Shape(*draft.features.shape, task.n_outputs, cluster)  # type: ignore[call-arg]
            candidate_recipes(same, draft.encoder.kind, task.name, shape)
            train = same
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
