import pytest

from rbflow.settings import ClusterSettings, TrainSettings
from rbflow.training.recipes.base import Shape
from rbflow.training.recipes.discriminant import Discriminant, TableDiscriminant
from rbflow.training.recipes.registry import candidate_recipes, recipes_for


def candidates(kind="table", task="classification", **settings):
    classes, cluster = task == "classification", ClusterSettings.among(settings)
    shape = Shape(500, 10, 1 + classes, cluster, has_classes=classes, has_columns=kind == "table")
    return candidate_recipes(TrainSettings.among(settings), shape)


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    "given",
    [{"epochs": 20}, {"batch_size": 16}, {"learning_rate": 0.01}, {"projection": 3}],
    ids=str,
)
def test_a_setting_that_the_default_family_takes_leaves_it_first_and_is_kept(task, given):
    first = candidates(task=task, **given)[0]
    assert first.name == candidates(task=task)[0].name == "exemplar"
    assert given.items() <= first.to_dict().items()


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, "exemplar voting"),
        ({"n_centers": 9}, "exemplar discriminant solved"),
        ({"kernel": "inverse_quadratic"}, "refined discriminant solved"),
        ({"epochs": 20}, "exemplar"),
        ({"kernel": "linear"}, "refined discriminant solved"),
        ({"center_init": "sample"}, "refined discriminant solved"),
        ({"metric": "full"}, "refined solved"),
        ({"epochs": 20, "width": 2.0}, "refined"),
        ({"noise": 0}, "refined"),
        ({"refine": True}, "refined"),
        ({"n_layers": 2}, "refined"),
        ({"ridge": 0}, "solved refined"),
        ({"refine": False, "n_layers": 2, "epochs": 3}, "solved"),
        ({"recipe": "exemplar", "refine": True}, "exemplar"),
        ({"task": "regression"}, "exemplar solved"),
        ({"task": "regression", "kind": "image"}, "solved refined"),
        ({"kind": "image", "recipe": "solved"}, "solved"),
        ({"kind": "image"}, "discriminant refined"),
        ({"kind": "image", "projection": None}, "refined"),
        ({"kind": "image", "solve": True}, "solved refined"),
    ],
    ids=str,
)
def test_settings_leave_the_recipes_that_take_them(settings, names):
    assert [one.name for one in candidates(**settings)] == names.split()


def test_a_name_stands_for_the_recipe_of_the_datas_own_kind():
    assert recipes_for(Shape(500, 10, 2))["discriminant"] is TableDiscriminant
    assert recipes_for(Shape(500, 10, 2, has_columns=False))["discriminant"] is Discriminant


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        (Shape(5_001, 10, 2), "exemplar refined solved"),
        (Shape(500, 10, 2, shareable=True), "exemplar discriminant solved"),
    ],
)
def test_rows_do_not_vote_in_a_long_table_or_one_to_be_shared(shape, names):
    assert [one.name for one in candidate_recipes(TrainSettings(), shape)] == names.split()
