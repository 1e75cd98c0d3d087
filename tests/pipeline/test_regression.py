import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import r2_score, root_mean_squared_error

import rbflow
from rbflow.pipeline.workspace import read_json

QUICK = {"train": {"recipe": "exemplar", "epochs": 15}, "baselines": {"models": ["linear", "knn"]}}


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    area = rng.uniform(30, 200, 400).round(1)
    return pd.DataFrame(
        {
            "area": area,
            "<b>town": rng.choice(["<script>", "plain"], 400),
            "sales": rng.integers(0, 4, 400),
            "price": (area * rng.normal(1000, 50, 400)).round(),
        }
    )


def test_prices_go_from_a_file_to_a_report_and_a_run(table_project, houses, capsys):
    written = houses.assign(
        price=houses["price"].map("${:,.0f}".format).mask(houses.index == 3, "NA")
    )
    project = table_project(written).set(**QUICK, cross_validation={"repeats": 1, "n_folds": 2})
    project.run_through("report")
    printed = capsys.readouterr().out
    assert (
        "so this is regression" in printed
        and "1 row(s) with no target, the first at row 5" in printed
    )
    test = houses.iloc[project.data.names("test") - 2]
    predicted, found = rbflow.load(project.workspace.model).predict(test), project.metrics["rbf"]
    assert found["rmse"] == pytest.approx(root_mean_squared_error(test["price"], predicted))
    assert found["r2"] == pytest.approx(r2_score(test["price"], predicted)) and found["r2"] > 0.9
    assert project.metrics["knn"]["rbf_lead"] == pytest.approx(
        project.metrics["knn"]["rmse"] - found["rmse"]
    )
    assert read_json(project.path / "reports" / "summary.json")["rbf"].keys() == {
        "rmse",
        "r2",
        "cv_rmse",
    }
    page = (project.path / "reports" / "index.html").read_text("utf-8")
    assert all(f'id="{part}"' in page for part in ("errors", "intervals", "prototypes", "mistakes"))
    assert "<script>" not in page and "<b>town" not in page
    assert project.runs()[0].data.metrics["rbf.rmse"] == found["rmse"]


def test_the_stages_and_fit_give_the_same_weighted_model(table_project, houses):
    project = table_project(houses).set(**QUICK, data={"weight": "Sales"}).run_through("train")
    rows = houses.iloc[project.data.names("train") - 2]
    assert rows["sales"].min() == 1
    model = rbflow.RBFRegressor(**QUICK["train"], drop=["sales"])
    model.fit(rows.drop(columns="price"), rows["price"], sample_weight=rows["sales"])
    staged = rbflow.load(project.workspace.model)
    np.testing.assert_array_equal(staged.predict(houses), model.predict(houses))


@pytest.mark.parametrize(("task", "found"), [("auto", "classification"), ("regression",) * 2])
def test_grades_are_classes_unless_the_user_says_otherwise(
    table_project, houses, task, found, capsys
):
    grades = houses.assign(price=(houses["area"] // 20).astype(int))
    project = table_project(grades).set(data={"task": task}).run("fetch", "prepare")
    assert project.data.targets.task.name == found
    assert ("set data.task to regression" in capsys.readouterr().out) == (task == "auto")


def test_a_rising_target_is_validated_on_the_last_rows_alone(table_project, houses):
    project = table_project(houses.sort_values("price")).set(prepare={"ordered": True})
    folds = project.run("fetch", "prepare").data.targets.folds
    assert folds.tolist() == [-1] * 224 + [0] * 56


@pytest.mark.parametrize("tuned", [False, True])
def test_a_table_of_images_and_numbers_is_regression(new_project, tmp_path, tuned):
    levels = np.linspace(20, 230, 60).round(1)
    for number, level in enumerate(levels):
        Image.new("RGB", (8, 8), (int(level), 90, 90)).save(tmp_path / f"{number}.png")
    table = pd.DataFrame({"file": [f"{n}.png" for n in range(60)], "age": levels})
    table.to_csv(tmp_path / "ages.csv", index=False, sep=";", decimal=",")
    project = new_project(tmp_path / "ages.csv").set(
        train={"epochs": "auto"},
        embed={"backbone": "small", "precision": "float32"},
        finetune={"enabled": tuned, "epochs": 2, "mixed_precision": False},
        baselines={"models": ["linear", "softmax", "knn"]},
    )
    metrics = project.run_through("report").metrics
    assert metrics.keys() == {"rbf", "linear", "knn"}
    assert sorted([*project.data.y("train"), *project.data.y("test")]) == levels.tolist()
    assert metrics["knn" if tuned else "rbf"]["r2"] > 0.9
