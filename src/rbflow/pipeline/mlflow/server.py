"""A quick check of MLFLOW_TRACKING_URI. MLflow itself retries a dead server for minutes."""

import os
import socket
from urllib.parse import urlsplit

from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow import mlflow_settings

_TIMEOUT_SECONDS = 5
_DATABASE_PORTS = {"postgresql": 5432, "mysql": 3306, "mssql": 1433}


def server_address() -> str | None:
    """The web server that MLFLOW_TRACKING_URI names, without any password, or None."""
    parts = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def check_server() -> None:
    """Raise unless the web server or database, if there is one, answers."""
    parts = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    usual_port = _DATABASE_PORTS.get(parts.scheme.partition("+")[0])
    try:
        if server_address():
            _ask_web_server()
        elif usual_port and parts.hostname:
            database = parts.hostname, parts.port or usual_port
            socket.create_connection(database, _TIMEOUT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise RBFlowError(
            f"The MLflow server at {parts.netloc.rpartition('@')[2]} does not answer "
            f"({error}). Start it, correct MLFLOW_TRACKING_URI, or "
            "unset that to log to this workspace's mlflow.db."
        ) from None


def _ask_web_server() -> None:
    """A refusal is an answer, which opening the experiment then reports."""
    from mlflow import MlflowClient, MlflowException

    timeout = str(_TIMEOUT_SECONDS)
    with mlflow_settings(MLFLOW_HTTP_REQUEST_TIMEOUT=timeout, MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"):
        try:
            MlflowClient(os.environ["MLFLOW_TRACKING_URI"]).search_experiments(max_results=1)
        except MlflowException as error:
            cause: BaseException = error
            while cause.__context__:  # The outer messages repeat the address, with its password.
                cause = cause.__context__
            if isinstance(cause, OSError):
                raise cause from None
