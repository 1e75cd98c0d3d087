import json
import socket
import sys
from urllib.request import urlopen

import pytest

from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow.ui import serve_ui


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() cannot be caught there")
def test_the_ui_serves_the_workspace_and_report_can_log_through_it(iris, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    server = iris.start("rbflow", "ui", "--no-browser", f"--port={port}")
    try:
        link = next(line for line in server.stdout if line.startswith("The runs are at"))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        [run] = iris.run("report").runs()
        assert f"{address}/#/experiments/{run.info.experiment_id}/runs" in link
        with urlopen(f"{address}/api/2.0/mlflow/runs/get?run_id={run.info.run_id}") as reply:
            assert json.load(reply)["run"]["info"]["status"] == "FINISHED"
        key = link.strip().rpartition("viewStateShareKey=")[2]
        tags = iris.mlflow().get_experiment(run.info.experiment_id).tags
        columns = json.loads(tags[f"mlflow.sharedViewState.{key}"])["selectedColumns"]
        assert [m for m in run.data.metrics if f"metrics.`{m}`" in columns] == ["rbf.accuracy"]
    finally:
        server.terminate()
        server.communicate(timeout=60)
    assert server.returncode == 0


def test_a_port_in_use_is_named(iris):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(RBFlowError, match="--port"),
    ):
        serve_ui(iris.workspace, "rbflow", taken.getsockname()[1], browser=False)
