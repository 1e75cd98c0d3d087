"""A quick check of MLFLOW_TRACKING_URI. MLflow itself retries a dead server for minutes."""

import os
from urllib.parse import urlsplit

from rbflow.errors import RBFlowError

_TIMEOUT_SECONDS = 5


def server_address() -> str | None:
    """The server that MLFLOW_TRACKING_URI names, without any password, or None."""
    parts = urlsplit(os.environ.get("MLFLOW_TRACKING_URI", ""))
    if parts.scheme not in ("http", "https"):
        return None
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def check_server() -> None:
    """Raise unless the server answers. Refusing a stranger counts: MLflow has the credentials."""
    if not (address := server_address()):
        return
    import ssl
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    try:
        urlopen(f"{address}/health", timeout=_TIMEOUT_SECONDS).close()
    except (OSError, HTTPException) as error:
        reason = getattr(error, "reason", error)
        refused = isinstance(error, HTTPError) and error.code < 500
        if not refused and not isinstance(reason, ssl.SSLCertVerificationError):
            raise RBFlowError(
                f"The MLflow server at {address} does not answer ({reason}). Start it, correct "
                "MLFLOW_TRACKING_URI, or unset that to log to this workspace's mlflow.db."
            ) from None
