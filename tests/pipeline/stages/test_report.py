import shutil
import subprocess

import numpy as np
import pytest

from rbflow.pipeline.local_ids import ids_address, write_ids
from rbflow.storage import load_model

MARKUP = '</script><img src=x onerror="alert(1)"> ü'
NAMES = "names => names.map(one => [...one.dataset.row.split(' '), one.title, one.textContent])"


def test_only_the_set_aside_columns_that_are_asked_for_reach_an_output(table_project, customers):
    phones = np.random.default_rng(1).integers(4_155_000_000, 4_156_000_000, len(customers))
    project = table_project(customers.assign(phone=phones), "churn")
    project.set(prepare={"drop": ["plan"]}, report={"groups": ["plan"]}).run_through("report")

    assert list(project.data.test_rows()) == ["shop", "spend", "age"]
    assert "größer" in (project.workspace.reports / "index.html").read_text("utf-8")
    written = b"".join(project.files("data", "models", "reports").values())
    for cell in *phones, *(f">{name}<" for name in customers["customer id"]):
        assert str(cell).encode() not in written
    if chromium := shutil.which("chromium"):  # A report takes long to make.
        with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
            page = driver.chromium.launch(executable_path=chromium).new_page()
            only_the_workspaces_own_report_shows_ids(page, project, customers)


def only_the_workspaces_own_report_shows_ids(page, project, customers):
    def named(file):
        page.goto(file.as_uri())
        return page.locator("[data-row]").evaluate_all(NAMES)

    report, ids = project.workspace.reports / "index.html", customers["customer id"].tolist()
    [logged], own = (project.path / "mlruns").rglob("index.html"), named(report)
    assert {part for part, *_ in own} == {"train", "test"}
    assert own == [[part, at, f"row {at}", ids[int(at) - 2]] for part, at, *_ in own]
    assert named(logged) == [[part, at, "", f"row {at}"] for part, at, *_ in own]
    written = b"".join(project.files("data", "models", "reports", "mlruns").values())
    assert not any(f'"{name}"'.encode() in written for name in ids)
    [script] = (project.workspace.cache / "ids").glob("*.js")
    (project.path / ".gitignore").unlink()  # As after `rbflow fit`.
    assert subprocess.run(["git", "check-ignore", script], cwd=project.path).returncode == 0

    # A test file counts its own rows, and its ids stay text.
    model, rows = load_model(project.workspace.model), [f"{part} {at}" for part, at, *_ in own]
    address = ids_address(project.workspace, project.params, model)
    customers.assign(**{"customer id": [MARKUP + one for one in ids]}).to_csv(
        test := project.path / "test.csv", index=False
    )
    project.set(data={"test_source": str(test)}).run("fetch")
    assert ids_address(project.workspace, project.params, model) != address
    write_ids(project.workspace, project.params, model, address, rows)
    assert [name for *_, name in named(report)] == [MARKUP * (p == "test") + n for p, *_, n in own]

    script.unlink()
    customers[::-1].to_csv(test, index=False)  # Its rows are no longer those that were fetched.
    write_ids(project.workspace, project.params, model, address, rows)
    assert not script.exists()


def test_without_examples_no_rare_category_reaches_a_page_or_mlflow(table_project, customers):
    referrers = [f"person{n}@secret.org" if n % 8 == 0 else "web" for n in range(len(customers))]
    project = table_project(customers.assign(referrer=referrers), "churn")
    project.set(train={"keep_examples": False}).run_through("report")
    assert "training did not have" in " ".join(project.data.about["notes"])
    assert b"secret.org" not in b"".join(project.files("models", "reports", "mlruns").values())
