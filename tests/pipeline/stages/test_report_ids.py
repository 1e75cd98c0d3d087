"""The reader of the workspace's report sees ids, and no copy of it does."""

import shutil
import subprocess

import pandas as pd
import pytest

from rbflow.pipeline.local_ids import ids_address, write_ids
from rbflow.storage import load_model

MARKUP = '</script><img src=x onerror="alert(1)"> ü'
NAMES = "names => names.map(one => [one.dataset.row, one.title, one.textContent])"


def test_ids_are_shown_in_the_workspace_and_nowhere_else(table_project, customers, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("No chromium on PATH")
    customers["customer id"] += MARKUP
    parts = {"train": customers[:110], "test": customers[110:]}  # Both files have a row 2.
    parts["test"].to_csv(test := tmp_path / "test.csv", index=False)
    project = table_project(parts["train"], "churn")
    project.set(data={"test_source": str(test)}, baselines={"models": ["knn"]})
    project.set(train={"epochs": "auto", "refine": False}).run_through("report")

    report = project.workspace.reports / "index.html"
    [logged] = (project.path / "mlruns").rglob("index.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(report.as_uri())
        own = page.locator("[data-row]").evaluate_all(NAMES)
        assert page.locator("img[src=x]").count() == 0
        page.goto(logged.as_uri())
        copied = page.locator("[data-row]").evaluate_all(NAMES)
    assert {row.split()[0] for row, *_ in own} == {"train", "test"}
    for (row, tip, text), (*_, number) in zip(own, copied, strict=True):
        part, at = row.split()
        assert text == parts[part]["customer id"].iloc[int(at) - 2]
        assert tip == number == f"row {at}"

    written = b"".join(project.files("data", "models", "reports", "mlruns").values())
    assert not any(f"{name[:5]}{end}".encode() in written for *_, name in own for end in "<&")
    [script] = (project.workspace.cache / "ids").glob("*.js")
    (project.path / ".gitignore").unlink()  # As after `rbflow fit`.
    assert subprocess.run(["git", "check-ignore", script], cwd=project.path).returncode == 0

    # The rows of a file that has changed since are no longer those that the page names.
    script.unlink()
    pd.read_csv(test)[::-1].to_csv(test, index=False)
    made = project.workspace, project.params, load_model(project.workspace.model)
    write_ids(*made, ids_address(*made), ["test 2"])
    assert not script.exists()
