import re

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import accuracy_score, f1_score, log_loss

import rbflow
from rbflow.pipeline.workspace import read_json


def test_the_metrics_are_those_of_the_saved_model_on_raw_test_rows(iris):
    flowers, rows = load_iris(as_frame=True), iris.data.names("test") - 1
    X, y = flowers.data.iloc[rows], flowers.target_names[flowers.target[rows]]
    model, found = rbflow.load(iris.workspace.model), iris.metrics["rbf"]
    assert found["accuracy"] == accuracy_score(y, model.predict(X)) > 0.85
    assert found["macro_f1"] == pytest.approx(f1_score(y, model.predict(X), average="macro"))
    assert found["log_loss"] == pytest.approx(log_loss(y, model.predict_proba(X)))


def test_every_model_has_a_size_and_times_and_each_baseline_a_paired_test(iris):
    metrics = iris.metrics
    assert list(metrics) == ["rbf", "svm", "knn"]
    for name, found in metrics.items():
        assert min(found["size_bytes"], found["fit_seconds"], found["predict_seconds"]) > 0
        assert found["training_rows"] == 105
        if name != "rbf":
            assert found["rbf_lead"] == metrics["rbf"]["accuracy"] - found["accuracy"]
            assert 0 < found["p_value"] <= 1


def test_outputs_that_later_stages_read_repeat_byte_for_byte(iris):
    def hashed():
        found = iris.files("data", "models", "reports/plots")
        return {file: content for file, content in found.items() if "records" not in file.parts}

    before = hashed()
    iris.run_through("evaluate")
    assert hashed() == before


def test_a_subsample_is_stated(iris):
    iris.set(baselines={"max_rows": 30}).run("baselines", "evaluate")
    assert [found["training_rows"] for found in iris.metrics.values()] == [105, 30, 30]


def test_cross_validation_scores_every_model_on_the_same_splits(iris):
    iris.set(cross_validation={"repeats": 2, "n_folds": 2}, train={"refine": False})
    iris.run("prepare", "baselines", "evaluate")
    accuracies = read_json(iris.workspace.stages / "evaluate" / "cross_validation.json")
    for name, found in iris.metrics.items():
        assert len(accuracies[name]) == 4
        assert found["cv_accuracy"] == np.mean(accuracies[name]) > 0.85
    assert 0 < iris.metrics["svm"]["cv_p_value"] <= 1


@pytest.mark.parametrize("tuned", [False, True])
def test_images_get_a_softmax_baseline(image_project, tuned):
    metrics = image_project.set(finetune={"enabled": tuned}).run_through("evaluate").metrics
    assert list(metrics) == ["rbf", "knn", "softmax"]
    assert min(found["accuracy"] for found in metrics.values()) > 0.8


def test_with_costs_every_model_decides_by_them_and_the_verdict_is_by_cost(
    table_project, customers, capsys
):
    project = table_project(customers).set(baselines={"models": ["linear", "knn"]})
    project.set(train={"recipe": "exemplar"}).run_through("evaluate")
    plain, before = project.metrics, dict(np.load(predictions(project)))

    project.set(train={"costs": {"yes": 20}}, report={"groups": ["Plan"]})
    project.run("train", "baselines", "evaluate", "report")

    y, metrics = project.data.y("test"), project.metrics
    for name, said in np.load(predictions(project)).items():
        assert metrics[name]["cost"] == pytest.approx(np.mean((said != y) * np.where(y, 20, 1)))
        assert said.sum() > before[name].sum()
        assert metrics[name]["log_loss"] < 1.5 * plain[name]["log_loss"]
    assert "cost" not in plain["rbf"]
    assert metrics["knn"]["cost_lead"] == metrics["knn"]["cost"] - metrics["rbf"]["cost"]
    assert re.search("By cost, (it|the RBF network) ", capsys.readouterr().out)
    page = (project.workspace.reports / "index.html").read_text("utf-8")
    assert "What do your costs save?" in page and '<th class="left">größer</th>' in page


def predictions(project):
    return project.workspace.output_of("evaluate") / "predictions.npz"
