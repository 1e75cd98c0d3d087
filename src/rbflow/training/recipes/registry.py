"""Every recipe, and which of them the defaults compare."""

from rbflow.errors import RBFlowError, setting
from rbflow.model.privacy import are_rows
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import Recipe, Shape, Validation, changed
from rbflow.training.recipes.discriminant import Discriminant, TableDiscriminant
from rbflow.training.recipes.exemplar import Exemplar, ExemplarRegression
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.recipes.solved import Solved

# In the order of trial. Of those that the data allows, the first is preferred.
RECIPES: list[type[Recipe]] = [
    Exemplar,
    ExemplarRegression,
    Refined,
    Discriminant,
    TableDiscriminant,
    Solved,
    RefinedEmbeddings,
]


def recipes_for(shape: Shape) -> dict[str, type[Recipe]]:
    return {
        one.name: one
        for one in RECIPES
        if one.for_tables in (None, shape.has_columns)
        and one.for_classes in (None, shape.has_classes)
    }


def candidate_recipes(settings: TrainSettings, shape: Shape) -> list[Recipe]:
    """The recipes that `settings` leave open, the preferred one first."""
    given, types = changed(settings, shape.cluster), recipes_for(shape)
    if settings.recipe == "auto":
        found: list[Recipe] = []
        for one in sorted(types.values(), key=lambda one: not one.is_wanted(given)):
            if one.accepts(given) and (one.is_wanted(given) or one.suits(shape, found)):
                found.append(one.propose(settings, shape))
        return found
    asked = f"{setting('train.recipe')} is {settings.recipe!r}"
    if settings.recipe not in types:
        raise RBFlowError(f"{asked}, but this kind of data and target has only {', '.join(types)}.")
    if not types[settings.recipe].accepts(given):
        raise RBFlowError(
            f"{asked}, which another of the network's settings rules out. Set it to 'auto', and "
            "the recipe will follow from those."
        )
    return [types[settings.recipe].propose(settings, shape)]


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
