"""Every recipe, and which of them the defaults compare."""

from collections.abc import Mapping
from typing import Any

from rbflow.errors import RBFlowError, setting
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import Recipe, Shape
from rbflow.training.recipes.discriminant import Discriminant, TableDiscriminant
from rbflow.training.recipes.exemplar import Exemplar, ExemplarRegression
from rbflow.training.recipes.layered import asks_for_solve
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.recipes.solved import FEW_ROWS, Solved

# For each kind of encoder and each task, in the order of trial. The preferred recipe comes first.
DEFAULTS: dict[tuple[str, str], list[type[Recipe]]] = {
    ("table", "classification"): [Exemplar, Refined, TableDiscriminant, Solved],
    ("table", "regression"): [ExemplarRegression, Refined, Solved],
    ("image", "classification"): [Discriminant, RefinedEmbeddings],
    ("image", "regression"): [Solved, RefinedEmbeddings],
}


def stored_recipe(stored: Mapping[str, Any], kind: str, task: str) -> Recipe | None:
    """The recipe that a model was fitted with. None for distillation and fine-tuning."""
    types = {Solved.name: Solved} | {recipe.name: recipe for recipe in DEFAULTS[kind, task]}
    return types[stored["name"]].from_dict(stored) if stored.get("name") in types else None


def candidate_recipes(settings: TrainSettings, kind: str, task: str, shape: Shape) -> list[Recipe]:
    """The recipes that `settings` leave open, the preferred one first."""
    first: list[type[Recipe]] = [Solved] if asks_for_solve(settings) else []
    types = {recipe.name: recipe for recipe in first + DEFAULTS[kind, task]}
    if settings.recipe == "auto":
        open_ = {n: found for n, one in types.items() if (found := one.propose(settings, shape))}
        if Exemplar.name in open_ and (shape.rows <= FEW_ROWS or task == "regression"):
            del open_[Refined.name]  # There it sometimes looks the best, but seldom is.
        return list(open_.values())
    name = setting("train.recipe")
    if settings.recipe not in types and settings.recipe != Solved.name:
        raise RBFlowError(
            f"{name} is {settings.recipe!r}, but {kind} {task} has only {', '.join(types)}."
        )
    if found := types.get(settings.recipe, Solved).propose(settings, shape):
        return [found]
    raise RBFlowError(
        f"{name} is {settings.recipe!r}, which another of the network's settings rules out. Set "
        "it to 'auto', and the recipe will follow from those."
    )
