"""Every recipe, and which of them the defaults compare."""

from rbflow.errors import RBFlowError, setting
from rbflow.model.privacy import are_rows
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import Recipe, Shape, Validation, changed
from rbflow.training.recipes.discriminant import Discriminant, TableDiscriminant
from rbflow.training.recipes.exemplar import Exemplar, ExemplarRegression
from rbflow.training.recipes.refined import Refined, RefinedEmbeddings
from rbflow.training.recipes.solved import Solved
from rbflow.training.recipes.voting import Voting

# In the order of trial. Of those that the data allows, the first is preferred.
RECIPES: list[type[Recipe]] = [
    Exemplar,
    ExemplarRegression,
    Voting,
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
            able = one.accepts(given) and (one.any_loss or shape.usual_loss)
            if able and (one.is_wanted(given) or one.suits(shape, found)):
                found.append(one.propose(settings, shape))
        if not found:
            raise RBFlowError(
                f"No recipe takes all of {', '.join(sorted(given))}. Monotone columns and an "
                "exposure need a table and the exemplar network, and a closed-form solution needs "
                "squared error. Leave the network's other settings at their defaults."
            )
        # Any other network would measure distances in time, and so lose the trend.
        return [one for one in found if one.has_trend or not shape.roles.trends] or found
    asked = f"{setting('train.recipe')} is {settings.recipe!r}"
    if settings.recipe not in types:
        raise RBFlowError(f"{asked}, but this kind of data and target has only {', '.join(types)}.")
    kind = types[settings.recipe]
    if not (kind.accepts(given) and (kind.any_loss or shape.usual_loss)):
        raise RBFlowError(
            f"{asked}, which another of the network's settings rules out. Set it to 'auto', and "
            "the recipe will follow from those."
        )
    return [kind.propose(settings, shape)]


def shareable(recipes: list[Recipe], validation: Validation) -> list[Recipe]:
    """Those whose network would hold no training row's features."""
    if found := [
        one
        for one in recipes
        if not one.keeps_rows
        and (
            one.moves_centers
            or not are_rows(validation.whole(one).centers.points, validation.rows.x).any()
        )
    ]:
        return found
    raise RBFlowError(
        f"train.keep_examples is false, but the centers of the recipe {recipes[0].name!r} would be "
        "the features of training rows. Set train.recipe and train.refine to auto, so that a "
        "network that can be shared is chosen, or keep the examples."
    )
