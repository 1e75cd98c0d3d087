"""Where MLflow keeps runs and artifacts: never in DVC's temporary copy, which is deleted."""

import logging
import os
import sqlite3
from contextlib import chdir, closing
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow.environment_variables import MLFLOW_ALLOW_FILE_STORE
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri
from sqlalchemy import URL, make_url

from rbflow.atomic import atomic_file
from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace import Workspace


def store_uri(workspace: Workspace) -> str:
    """MLFLOW_TRACKING_URI, or else the workspace's mlflow.db. A database is set up if need be."""
    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # It logs what it also raises.
    uri, here = os.environ.get("MLFLOW_TRACKING_URI"), Path.cwd()
    if here.is_relative_to(workspace.folder):
        here = workspace.root / here.relative_to(workspace.folder)
    with _store_lock(workspace):
        if not uri:
            return _sqlite_store(URL.create("sqlite"), workspace.root / "mlflow.db", workspace)
        if _engine(uri) == "sqlite" and (url := make_url(uri)).database not in (None, ":memory:"):
            return _sqlite_store(url, here / str(url.database).removeprefix("file:"), workspace)
        if _engine(uri) in DATABASE_ENGINES:
            _set_up_database(uri, workspace)
        elif is_local_uri(uri):
            if not MLFLOW_ALLOW_FILE_STORE.get():
                raise RBFlowError(
                    f"MLFLOW_TRACKING_URI names a folder, {uri}, and MLflow now keeps runs in a "
                    "database. Name one, as in sqlite:///runs.db, or unset the variable. To go on "
                    "with the folder, set MLFLOW_ALLOW_FILE_STORE=true."
                )
            return (here / local_file_uri_to_path(uri)).as_uri()
    return uri


def experiment_id(workspace: Workspace, name: str) -> str:
    """The experiment is created if need be."""
    uri = store_uri(workspace)
    client = mlflow.MlflowClient(uri)
    with _store_lock(workspace):
        found = client.get_experiment_by_name(name)
        if found is None:
            # Left to itself, a database puts artifacts in the current folder.
            artifacts = _artifacts(workspace) if _engine(uri) in DATABASE_ENGINES else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client.create_experiment(name, artifacts, kind)
        if not os.environ.get("MLFLOW_TRACKING_URI"):
            _follow_move(workspace, found.experiment_id, found.artifact_location)
    if found.lifecycle_stage != "active":
        raise RBFlowError(
            f"The MLflow experiment {name!r} was deleted. Restore it, or give `experiment` "
            "another name in params.yaml."
        )
    return found.experiment_id


def _follow_move(workspace: Workspace, experiment: str, location: str) -> None:
    """New runs of a copied or moved workspace must not write into the old one's folder.

    MLflow has no call that changes where an experiment keeps its artifacts.
    """
    if (
        is_local_uri(location)
        and location.endswith("/mlruns")
        and location != _artifacts(workspace)
    ):
        with closing(sqlite3.connect(workspace.root / "mlflow.db")) as store, store:
            store.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                (_artifacts(workspace), int(experiment)),
            )


def _engine(uri: str) -> str:
    """As postgresql, in postgresql+psycopg://host."""
    return uri.partition("://")[0].partition("+")[0] if "://" in uri else ""


def _artifacts(workspace: Workspace) -> str:
    return (workspace.root / "mlruns").as_uri()


def _store_lock(workspace: Workspace) -> FileLock:
    """Two queued experiments must not both create the store, or the experiment in it."""
    workspace.cache.mkdir(parents=True, exist_ok=True)
    return FileLock(workspace.cache / "mlflow.lock")


def _sqlite_store(url: URL, path: Path, workspace: Workspace) -> str:
    """The store is built aside, since MLflow cannot open a half-built store."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    def uri(file: Path) -> str:
        prefix = "file:" if str(url.database).startswith("file:") else ""
        return url.set(database=prefix + file.as_posix()).render_as_string()

    if not path.exists():
        for abandoned in path.parent.glob(f".partial-*-{path.name}*"):  # Its journal too.
            abandoned.unlink()
        with atomic_file(path) as scratch:
            SqlAlchemyStore(uri(scratch), _artifacts(workspace)).engine.dispose()
    return uri(path)


def _set_up_database(uri: str, workspace: Workspace) -> None:
    """The first client makes the tables, and a default experiment for the current folder."""
    try:
        with chdir(workspace.root):
            mlflow.MlflowClient(uri)
    except ModuleNotFoundError as error:
        raise RBFlowError(
            f"The database in MLFLOW_TRACKING_URI needs the driver {error.name}. Install it."
        ) from None
