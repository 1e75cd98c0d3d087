"""`rbflow ui`: MLflow's own server, on this workspace's store and for this machine only."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from urllib.request import ProxyHandler, build_opener

from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow import landing
from rbflow.pipeline.mlflow.tracking import open_experiment
from rbflow.pipeline.workspace import Workspace

# These features are not needed to compare runs, and the first would start several more processes.
_QUIET = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "UVICORN_LOG_LEVEL": "warning",
}


def serve_ui(workspace: Workspace, experiment: str, port: int, browser: bool) -> None:
    """Serve until interrupted."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        raise RBFlowError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another "
            "with --port."
        ) from None
    with open_experiment(workspace, experiment) as (client, number):
        # MLflow's front page is about language models, and its own list of runs shows no metric.
        runs = f"{landing.PATH}/{number}"
    options = ["--backend-store-uri", client.tracking_uri, f"--port={port}", "--workers=1"]
    options.append(f"--app-name={landing.NAME}")
    command = [sys.executable, "-m", "mlflow", "server", "--host=127.0.0.1", *options]
    env = _QUIET | dict(os.environ)
    paths = str(landing.register(workspace.cache / "ui")), env.get("PYTHONPATH")
    env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    log = workspace.cache / "ui.log"  # Its notices are of options that `rbflow ui` does not have.
    # In a session of its own it does not get Ctrl+C, which it would answer with tracebacks.
    with (
        log.open("wb") as file,
        subprocess.Popen(
            command, cwd=workspace.root, env=env, stdout=file, stderr=file, start_new_session=True
        ) as server,
    ):
        for stop in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
            signal.signal(stop, signal.default_int_handler)
        try:
            address = f"http://127.0.0.1:{port}"
            while server.poll() is None and not _answers(address):
                time.sleep(0.3)
            if server.poll() is None:
                print(f"The runs are at {address}{runs}\nPress Ctrl+C to stop.", flush=True)
                if browser:
                    webbrowser.open(f"{address}{runs}")
            raise RBFlowError(f"The MLflow server ended with code {server.wait()}. See {log}.")
        except KeyboardInterrupt:
            server.terminate()


def _answers(address: str) -> bool:
    try:
        build_opener(ProxyHandler({})).open(f"{address}/health", timeout=5).close()
    except OSError:
        return False
    return True
