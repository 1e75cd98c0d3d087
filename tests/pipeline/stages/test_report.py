import numpy as np


def test_only_the_set_aside_columns_that_are_asked_for_reach_an_output(table_project, customers):
    phones = np.random.default_rng(1).integers(4_155_000_000, 4_156_000_000, len(customers))
    project = table_project(customers.assign(phone=phones), "churn")
    project.set(prepare={"drop": ["plan"]}, report={"groups": ["plan"]}).run_through("report")

    assert list(project.data.test_rows()) == ["shop", "spend", "age"]
    assert "größer" in (project.workspace.reports / "index.html").read_text("utf-8")
    written = b"".join(project.files("data", "models", "reports").values())
    for cell in *phones, *(f">{name}<" for name in customers["customer id"]):
        assert str(cell).encode() not in written


def test_without_examples_no_rare_category_reaches_a_page_or_mlflow(table_project, customers):
    referrers = [f"person{n}@secret.org" if n % 8 == 0 else "web" for n in range(len(customers))]
    project = table_project(customers.assign(referrer=referrers), "churn")
    project.set(train={"keep_examples": False}).run_through("report")
    assert "training did not have" in " ".join(project.data.about["notes"])
    assert b"secret.org" not in b"".join(project.files("models", "reports", "mlruns").values())
