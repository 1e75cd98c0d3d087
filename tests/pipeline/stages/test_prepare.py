import numpy as np
import pytest

from rbflow.errors import RBFlowError
from rbflow.pipeline.dataset import Dataset


def rows_of(table, data, part):
    return table.iloc[data.names(part) - 2]  # Row 1 of the file is its header.


def test_test_rows_have_no_say_in_the_training_features(table_project, customers):
    project = table_project(customers)
    before = project.run("fetch", "prepare").data.features("train")
    customers.loc[project.data.names("test") - 2, ["spend", "plan"]] = [1e6, "new"]
    customers.to_csv(project.params.data.source, index=False)
    np.testing.assert_array_equal(project.run("fetch", "prepare").data.features("train"), before)


def test_it_says_what_it_made_of_each_column_and_warns(table_project, customers, capsys):
    customers["closed"] = customers["churn"].map({"yes": "gone", "no": "here"})
    customers.loc[0, "churn"] = None
    data = table_project(customers, "churn").run("fetch", "prepare").data
    said = capsys.readouterr().out
    assert all(f"  {name} " in said for name in customers.columns.drop("churn"))
    assert "warning: Left out 1 row" in said
    assert "warning: Column 'closed' alone gives the label away" in said
    assert "warning: Set aside 'customer id'" in said
    assert len(data.about["notes"]) == 3
    assert data.about["columns"][0]["role"] == "id"


def test_a_group_stays_on_one_side_of_every_split_and_is_no_feature(table_project, customers):
    project = table_project(customers).set(prepare={"group": "shop"})
    project.set(cross_validation={"repeats": 1}).run("fetch", "prepare")
    for data in [project.data, *Dataset.resamples(project.workspace)]:
        train, test = (rows_of(customers, data, part)["shop"] for part in ("train", "test"))
        assert not set(train) & set(test)
        assert (
            train.to_frame().assign(fold=data.targets.folds).groupby("shop")["fold"].nunique().max()
            == 1
        )
    assert project.data.about["columns"][1]["role"] == "dropped"


def test_an_ordered_split_tests_on_the_last_rows(table_project, customers):
    project = table_project(customers).set(prepare={"ordered": True, "test_size": 40})
    data = project.run("fetch", "prepare").data
    assert data.names("test").tolist() == list(range(122, 162))
    assert (np.diff(data.targets.folds) >= 0).all()


def test_a_test_file_may_order_its_columns_otherwise_and_hold_a_new_class(table_project, customers):
    project = table_project(customers).set(data={"test_source": "later.csv"})
    later = customers.head(30).assign(churn=["maybe", *customers["churn"][1:30]])
    later.iloc[:, ::-1].to_csv(project.path / "later.csv", index=False, sep=";")
    data = project.run_through("evaluate").data
    encoded = data.encoder(project.params).transform(customers.head(30).drop(columns="churn"))
    np.testing.assert_array_equal(data.features("test"), encoded)
    assert (data.labels, data.targets.task.classes.tolist()) == (
        ["no", "yes", "maybe"],
        ["no", "yes"],
    )
    assert project.metrics["rbf"]["per_class"]["maybe"]["recall"] == 0


def test_each_repeat_tests_every_row_once(table_project, customers):
    project = table_project(customers).set(cross_validation={"repeats": 2, "n_folds": 4})
    splits = Dataset.resamples(project.run("fetch", "prepare").workspace)
    tested = [split.names("test") for split in splits]
    for repeat in (tested[:4], tested[4:]):
        assert sorted(np.concatenate(repeat)) == list(range(2, 162))
    assert set(tested[0]) != set(tested[4])
    assert not any(set(split.names("train")) & set(split.names("test")) for split in splits)


@pytest.mark.parametrize(
    ("change", "sections", "message"),
    [
        ({}, {"data": {"target": "chrun"}}, "Did you mean 'churn'"),
        ({}, {"data": {"target": "spend", "task": "classification"}}, "like measurements"),
        ({}, {"data": {"task": "regression"}}, "row 2.*'churn'.*is not a number"),
        ({}, {"data": {"weight": "age"}}, "row 9, column 'age'.*is no weight"),
        ({}, {"data": {"weight": "churn"}}, "names the target"),
        ({}, {"prepare": {"group": "shops"}}, r"Did you mean 'shop'.*prepare\.group"),
        ({}, {"prepare": {"test_size": 500}}, r"prepare\.test_size"),
        ({"churn": "no"}, {}, "only one class"),
        ({"churn": 7.5}, {"data": {"task": "regression"}}, "Every value of 'churn' is 7.5"),
        ({"churn": ["no"] * 150 + ["yes"] * 10}, {"prepare": {"ordered": True}}, "needs two"),
        ({"spend": [np.inf, *np.linspace(0, 1, 159)]}, {}, "spend"),
    ],
)
def test_bad_input_is_refused(table_project, customers, change, sections, message):
    project = table_project(customers.assign(**change)).set(**sections)
    with pytest.raises(RBFlowError, match=message):
        project.run("fetch", "prepare")
    assert not (project.workspace.stages / "prepare").exists()


def test_a_broken_image_stops_the_run_unless_it_is_skipped(image_project, tmp_path):
    (tmp_path / "images/röt/cut.png").write_bytes(b"\x89PNG")
    with pytest.raises(RBFlowError, match=r"cut\.png"):
        image_project.run("fetch", "prepare")
    data = image_project.set(prepare={"skip_broken": True}).run("prepare").data
    assert len(data.y("train")) + len(data.y("test")) == 60
    assert "Skipped 1 image" in data.about["notes"][0]


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"groups": ["plam"]}, "Did you mean 'plan'. Set report.groups"),
        ({"class_of_interest": "yess"}, "Did you mean 'yes'. Set report.class_of_interest"),
    ],
)
def test_a_typo_for_the_report_is_refused_before_training(
    table_project, customers, report, message
):
    with pytest.raises(RBFlowError, match=message):
        table_project(customers).set(report=report).run("fetch", "prepare")


def test_the_test_rows_keep_no_column_that_was_set_aside(table_project, customers):
    project = table_project(customers).set(prepare={"drop": ["plan"]}).run("fetch", "prepare")
    before = project.files("data/stages/prepare", "data/stages/stamps")

    project.set(report={"groups": ["plan"]}).run("fetch", "prepare")

    rows = customers.iloc[project.data.names("test") - 2]
    assert list(project.data.test_rows()) == ["shop", "spend", "age"]
    assert project.data.test_rows()["spend"].tolist() == rows["spend"].tolist()
    assert project.files("data/stages/prepare", "data/stages/stamps") == before
