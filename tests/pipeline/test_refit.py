import rbflow
from rbflow.pipeline.refit import refit_on_all_rows


def test_the_model_for_use_learns_from_both_files_and_replaces_nothing(table_project, customers):
    project = table_project(customers.head(100)).set(data={"test_source": "later.csv"})
    customers.tail(60).to_csv(project.path / "later.csv", index=False)
    before = project.run_through("train").files("data", "models/rbf")
    refit_on_all_rows(project.workspace, project.params)
    final = rbflow.load(project.path / "models" / "final")
    assert final.examples(range(160))["label"].tolist() == customers["churn"].tolist()
    assert project.files("data", "models/rbf") == before
    [run] = project.runs()
    assert run.info.run_name.startswith("all rows: my dätä.csv, test_source=later.csv")
    assert run.data.params["chosen.training_rows"] == "160"
    used = {(found.dataset.name, found.tags[0].value) for found in run.inputs.dataset_inputs}
    assert used == {("my dätä.csv", "training"), ("later.csv", "testing")}
    assert "rbf.accuracy" not in run.data.metrics
