"""A quick check of MLFLOW_TRACKING_URI. MLflow itself retries a dead server for minutes."""

import os
import socket
from urllib.parse import urlsplit

from rbflow.errors import RBFlowError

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
        if address := server_address():
            _ask_health(address)
        elif usual_port and parts.hostname:
            database = parts.hostname, parts.port or usual_port
            socket.create_connection(database, _TIMEOUT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise RBFlowError(
            f"The MLflow server at {parts.netloc.rpartition('@')[2]} does not answer "
            f"({getattr(error, 'reason', error)}). Start it, correct MLFLOW_TRACKING_URI, or "
            "unset that to log to this workspace's mlflow.db."
        ) from None


def _ask_health(address: str) -> None:
    """A refusal is an answer: it is MLflow that has the credentials and the certificates."""
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError, URLError
    from urllib.request import urlopen

    try:
        urlopen(f"{address}/health", timeout=_TIMEOUT_SECONDS).close()
    except HTTPException as error:
        raise ConnectionError(repr(error)) from None
    except URLError as error:
        refused = isinstance(error, HTTPError) and error.code < 500
        if not refused and not isinstance(error.reason, ssl.SSLCertVerificationError):
            raise
