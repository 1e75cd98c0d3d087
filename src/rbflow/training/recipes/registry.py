"""Every recipe, and which of them the defaults compare."""

from collections.abc import Mapping
from typing import Any

from rbflow.errors import RBFlowError, setting
from rbflow.model.privacy import are_rows
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import FEW_ROWS, Recipe, Shape, Validation, changed
from rbflow.training.recipes.discriminant import Discriminant, TableDiscriminant
from rbflow.training.recipes.exemplar import Exemplar, ExemplarRegression
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.recipes.solved import Solved

# For each kind of encoder and each task, in the order of trial. The preferred recipe comes first.
DEFAULTS: dict[tuple[str, str], list[type[Recipe]]] = {
    ("table", "classification"): [Exemplar, Refined, TableDiscriminant, Solved],
    ("table", "regression"): [ExemplarRegression, Refined, Solved],
    ("image", "classification"): [Discriminant, RefinedEmbeddings],
    ("image", "regression"): [Solved, RefinedEmbeddings],
}
ON_REQUEST: list[type[Recipe]] = [Solved]  # For any data, by name or by the settings that want it.


def stored_recipe(stored: Mapping[str, Any], kind: str, task: str) -> Recipe | None:
    """The recipe that a model was fitted with. None for distillation and fine-tuning."""
    types = {recipe.name: recipe for recipe in ON_REQUEST + DEFAULTS[kind, task]}
    return types[stored["name"]].from_dict(stored) if stored.get("name") in types else None


def candidate_recipes(settings: TrainSettings, kind: str, task: str, shape: Shape) -> list[Recipe]:
    """The recipes that `settings` leave open, the preferred one first."""
    given, name = changed(settings, shape.cluster), setting("train.recipe")
    wanted = [one for one in ON_REQUEST if one.is_wanted(given) or one.name == settings.recipe]
    types = {one.name: one for one in wanted + DEFAULTS[kind, task]}
    if settings.recipe == "auto":
        types = {n: one for n, one in types.items() if one.accepts(given) and one.suits(shape)}
        if Exemplar.name in types and (shape.rows <= FEW_ROWS or task == "regression"):
            del types[Refined.name]  # There it sometimes looks the best, but seldom is.
        return [one.propose(settings, shape) for one in types.values()]
    if settings.recipe not in types:
        raise RBFlowError(
            f"{name} is {settings.recipe!r}, but {kind} {task} has only {', '.join(types)}."
        )
    if not (named := types[settings.recipe]).accepts(given):
        raise RBFlowError(
            f"{name} is {settings.recipe!r}, which another of the network's settings rules out. "
            "Set it to 'auto', and the recipe will follow from those."
        )
    return [named.propose(settings, shape)]


def shareable(recipes: list[Recipe], validation: Validation) -> list[Recipe]:
    """Those whose network would hold no training row's features."""
    if found := [
        one
        for one in recipes
        if one.moves_centers
        or not are_rows(validation.whole(one).centers.points, validation.rows.x).any()
    ]:
        return found
    raise RBFlowError(
        f"train.keep_examples is false, but the centers of the recipe {recipes[0].name!r} would be "
        "the features of training rows. Set train.recipe and train.refine to auto, so that a "
        "network that can be shared is chosen, or keep the examples."
    )
