import socket

import pytest

from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow import server as tracking_server


@pytest.fixture
def port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


@pytest.mark.parametrize("stage", ["fetch", "train"])
@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_a_dead_server_is_reported_before_training(iris, port, monkeypatch, scheme, stage):
    address = f"127.0.0.1:{port.getsockname()[1]}"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://ada:hunter2@{address}")
    with pytest.raises(RBFlowError, match=f"{address} does not answer") as raised:
        iris.run(stage)
    assert "hunter2" not in str(raised.value)


def test_a_server_that_stalls_is_given_up_on(port, monkeypatch):
    port.listen()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{port.getsockname()[1]}")
    monkeypatch.setattr(tracking_server, "_TIMEOUT_SECONDS", 1)
    with pytest.raises(RBFlowError, match="timed out"):
        tracking_server.check_server()
