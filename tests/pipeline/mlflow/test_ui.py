import json
import re
import shlex
import shutil
import socket
import sys
from pathlib import Path
from urllib.request import urlopen

import mlflow
import numpy as np
import pandas as pd
import pytest

from rbflow import load
from rbflow.cli import main
from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow.ui import serve_ui

GUIDE = Path(__file__).parents[3] / "docs" / "guide" / "refresh.md"
QUICK = "-S baselines.models=[linear] -S train.recipe=solved -S train.kernel=gaussian"


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() cannot be caught there")
def test_the_ui_serves_the_workspace_and_the_commands_can_use_its_server(
    iris, tmp_path, monkeypatch
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    server = iris.start("rbflow", "ui", "--no-browser", f"--port={port}")
    try:
        link = next(line for line in server.stdout if line.startswith("The runs are at"))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        [run] = iris.run("report").runs()
        assert link.split()[-1] == f"{address}/runs/{run.info.experiment_id}"
        with urlopen(f"{address}/api/2.0/mlflow/runs/get?run_id={run.info.run_id}") as reply:
            assert json.load(reply)["run"]["info"]["status"] == "FINISHED"
        if chromium := shutil.which("chromium"):
            open_a_run_and_go_back(chromium, address, link.split()[-1], run.info.run_id)
        follow_the_guide_to_refreshing(tmp_path, monkeypatch)  # A server takes long to start.
    finally:
        server.terminate()
        server.communicate(timeout=60)
    assert server.returncode == 0


def open_a_run_and_go_back(chromium, address, link, run_id):
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": 1800, "height": 900})
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(f"{address}/"), lambda route: route.abort())
        page.goto(link)
        page.locator(f"a[href*='{run_id}']").first.click()
        report = page.get_by_text("Open the report").get_attribute("href")
        assert report.endswith(f"/runs/{run_id}/artifacts/index.html")
        page.go_back()
        page.get_by_role("columnheader").get_by_text("rbf.accuracy").wait_for()


def follow_the_guide_to_refreshing(folder, monkeypatch):
    """Prices rise in February, beyond all earlier ones, and sales then fall steeply."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr("typer.get_app_dir", lambda name: folder)
    days, random = pd.date_range("2024-11-01", "2025-02-28").repeat(4), np.random.default_rng(0)
    price = (random.uniform(5, 9, len(days)) + 4 * (late := days.month == 2)).round(2)
    sold = 90 - price - 12 * np.maximum(price - 9, 0) + random.normal(0, 2, len(days))
    sales = pd.DataFrame({"day": days, "price": price, "sold": sold.round(1)})
    for name, rows in {"to-january": ~late, "february": late, "to-february": days.notna()}.items():
        sales[rows].to_csv(f"{name}.csv", index=False)

    lines, champions = re.findall(r"(?m)^rbflow .*", GUIDE.read_text("utf-8")), []
    for line, status in zip(lines, [0, 0, 3, 0, 0], strict=True):
        quick = QUICK * (" fit " in line)
        monkeypatch.setattr(sys, "argv", shlex.split(f"{line} {quick}"))
        with pytest.raises(SystemExit) as end:
            main()
        assert end.value.code == status, line
        if " compare " in line:
            served = mlflow.pyfunc.load_model("models:/sales@champion")
            champions.append(served.predict(sales.astype({"day": str}))["prediction"])
    for month, predicted in zip(["january", "february"], champions, strict=True):
        np.testing.assert_allclose(predicted, load(f"{month}/models/final").predict(sales))
    assert "The new model is better" in Path("comparison.html").read_text("utf-8")
    assert not Path("mlflow.db").exists()


def test_a_port_in_use_is_named(iris):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(RBFlowError, match="--port"),
    ):
        serve_ui(iris.workspace, "rbflow", taken.getsockname()[1], browser=False)
