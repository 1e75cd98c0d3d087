import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import rbflow
from rbflow.errors import RBFlowError


@pytest.mark.parametrize(
    "train", [{"epochs": "auto"}, {"epochs": 5, "kernel": "thin_plate", "class_weight": "balanced"}]
)
def test_the_stages_and_fit_give_the_same_model(table_project, customers, train):
    project = table_project(customers).set(seed=3, train=train).run_through("train")
    rows = customers.iloc[project.data.names("train") - 2]
    X, y = rows.drop(columns="churn"), rows["churn"]
    fitted = rbflow.RBFClassifier(random_state=3, **train).fit(X, y)
    staged = rbflow.load(project.workspace.model)
    np.testing.assert_array_equal(staged.predict_proba(customers), fitted.predict_proba(customers))
    assert clone(staged).get_params().items() >= {"random_state": 3, **train}.items()


@pytest.mark.parametrize("tuned", [False, True])
def test_the_stages_and_fit_give_the_same_model_of_images(image_project, tuned):
    data = image_project.set(finetune={"enabled": tuned}).run_through("train").data
    staged = rbflow.load(image_project.workspace.model)
    fitted = clone(staged).fit(
        list(data.names("train")), data.targets.task.classes[data.y("train")]
    )
    test = list(data.names("test"))
    np.testing.assert_allclose(staged.predict_proba(test), fitted.predict_proba(test), atol=1e-5)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"cluster": {"n_centers": 500}}, "distinct rows"),
        ({"train": {"learning_rate": 1e9, "kernel": "thin_plate"}}, "diverged"),
        ({"train": {"costs": {"setosaa": 2}}}, "Did you mean 'setosa'"),
    ],
)
def test_a_failure_leaves_the_last_good_model(iris, sections, message):
    before = iris.files("models", "reports")
    with pytest.raises(RBFlowError, match=message):
        iris.set(**sections).run("cluster", "train")
    assert iris.files("models", "reports") == before


@pytest.mark.parametrize("centers", [2, 3])
def test_fewer_centers_than_classes_get_a_warning(iris, capsys, centers):
    iris.set(cluster={"n_centers": centers}, train={"refine": False}).run("cluster", "train")
    assert ("warning: 3 classes share" in capsys.readouterr().out) == (centers < 3)


def test_examples_can_be_left_out(iris):
    iris.set(train={"keep_examples": False}).run("train")
    assert not rbflow.load(iris.workspace.model).model_.has_examples


def test_without_examples_only_a_model_that_can_be_shared_is_chosen(table_project):
    """A smooth function of few rows, for which the best model has a center on every row."""
    x = np.random.default_rng(0).uniform(-1, 1, (120, 2))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": np.sin(3 * x[:, 0]) * x[:, 1]})
    project = table_project(table).set(train={"epochs": "auto"}).run_through("train")
    assert rbflow.load(project.workspace.model).model_.row_centers

    project.set(train={"keep_examples": False}).run("train")
    centers = rbflow.load(project.workspace.model).model_.network.points.numpy()
    assert np.abs(centers[:, None] - project.data.features("train")).max(axis=2).min() > 1e-4
    with pytest.raises(RBFlowError, match="keep_examples is false, but the centers"):
        project.set(train={"recipe": "solved"}).run("train")


def test_a_stage_that_comes_too_early_names_the_one_before(new_project):
    with pytest.raises(RBFlowError, match="Run `rbflow cluster` first"):
        new_project().run("fetch", "prepare", "embed", "train")
