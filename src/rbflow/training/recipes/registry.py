"""Every recipe, and which of them the defaults compare."""

from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import Recipe, Shape
from rbflow.training.recipes.discriminant import Discriminant
from rbflow.training.recipes.layered import asks_for_solve
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.recipes.solved import Solved

# For each kind of encoder, the preferred recipe comes first.
DEFAULTS: dict[str, list[type[Recipe]]] = {
    "table": [Refined, Solved],
    "image": [Discriminant, RefinedEmbeddings],
}
RECIPES = {recipe.name: recipe for recipes in DEFAULTS.values() for recipe in recipes}


def candidate_recipes(settings: TrainSettings, kind: str, shape: Shape) -> list[Recipe]:
    """The recipes that `settings` leave open, the preferred one first."""
    types: list[type[Recipe]] = [Solved] if asks_for_solve(settings) else []
    return [
        found
        for recipe in dict.fromkeys(types + DEFAULTS[kind])
        if (found := recipe.propose(settings, shape))
    ]
