"""MLflow runs. One run stands for one experiment.

`report` logs the whole run from the stages' records, so it is complete even when DVC restored
stages from its cache, and the other stages do not wait for MLflow's import. Only fine-tuning
opens the run earlier, to show its losses as they fall.
"""

import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock, Timeout
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException
from mlflow.utils.git_utils import get_git_commit
from sqlalchemy.exc import SQLAlchemyError

from rbflow import __version__
from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow import mlflow_settings
from rbflow.pipeline.mlflow.run_labels import dataset_inputs, run_name
from rbflow.pipeline.mlflow.server import check_server
from rbflow.pipeline.mlflow.store import experiment_id, store_uri
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import Params

_WRITER = "rbflow.writer"
_NAME_HASH = "rbflow.name_hash"
_AWAITS_REPORT = "rbflow.awaits_report"


class Run:
    def __init__(self, client: mlflow.MlflowClient, run_id: str) -> None:
        self.client, self.id = client, run_id
        self._epochs = {loss.step for loss in client.get_metric_history(run_id, "loss")}

    def log_params(self, values: Mapping[str, Any]) -> None:
        params = [Param(key, _text(value)) for key, value in values.items()]
        self.client.log_batch(self.id, params=params)

    def log_metrics(self, values: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, metrics=_metrics(values, step=0))

    def log_epochs(self, history: Iterable[Mapping[str, Any]]) -> None:
        """Each epoch's losses, unless the run already has them."""
        new = {int(row["epoch"]): row for row in history if row["epoch"] not in self._epochs}
        metrics = [metric for epoch, row in new.items() for metric in _metrics(row, epoch)]
        self.client.log_batch(self.id, metrics=[m for m in metrics if m.key != "epoch"])
        self._epochs.update(new)

    def log_epoch(self, row: Mapping[str, Any]) -> None:
        self.log_epochs([row])

    def log_stages(self, workspace: Workspace, stages: Iterable[str]) -> None:
        """How long each stage took and what it chose, whether it ran or DVC restored it."""
        for stage in stages:
            record = workspace.record(stage)
            self.log_params({f"chosen.{key}": value for key, value in record.choices.items()})
            self.log_metrics({f"seconds.{stage}": record.metrics.get("seconds")})

    def tag(self, values: Mapping[str, Any]) -> None:
        self.client.log_batch(self.id, tags=[RunTag(key, value) for key, value in values.items()])

    def describe(self, text: str, report: str | None = None) -> None:
        """MLflow reads Markdown, so the `text` is escaped. `report` is an artifact to link to."""
        text = re.sub(r"[\\`*\[\]<>~]|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)
        if report:
            experiment = self.client.get_run(self.id).info.experiment_id
            address = f"#/experiments/{experiment}/runs/{self.id}/artifacts/{report}"
            text = f"**[Open the report]({address})**\n\n{text}"
        self.client.set_tag(self.id, "mlflow.note.content", text)

    def rename(self, name: str) -> None:
        """A name that an earlier run of the experiment got is followed by a count."""
        digest = hashlib.sha256(name.encode()).hexdigest()[:16]  # A name cannot go in a query.
        self.client.set_tag(self.id, _NAME_HASH, digest)
        experiment = self.client.get_run(self.id).info.experiment_id
        query = f"tags.`{_NAME_HASH}` = '{digest}'"
        count = len(self.client.search_runs([experiment], query, ViewType.ALL))
        self.client.update_run(self.id, name=name if count == 1 else f"{name} ({count})")

    def log_files(self, paths: Iterable[Path], folder: str | None = None) -> None:
        for path in paths:
            self.client.log_artifact(self.id, str(path), folder)

    def await_report(self) -> None:
        """Let the next `open_run` that resumes this run take it over."""
        self.client.set_tag(self.id, _AWAITS_REPORT, "true")


@contextmanager
def open_store(workspace: Workspace) -> Iterator[mlflow.MlflowClient]:
    """Any fault of the store in the block becomes one message."""
    check_server()
    try:
        yield mlflow.MlflowClient(store_uri(workspace))
    except (MlflowException, SQLAlchemyError) as error:
        raise RBFlowError(
            f"MLflow cannot record the run: {reason_of(error)}. Check MLFLOW_TRACKING_URI and the "
            "free disk space, then run the command again."
        ) from None


@contextmanager
def open_experiment(workspace: Workspace, name: str) -> Iterator[tuple[mlflow.MlflowClient, str]]:
    """A client, as from `open_store`, and the experiment's id."""
    with open_store(workspace) as client:
        experiment = experiment_id(workspace, name)
        # Logging a model takes no client, and looks in the environment.
        with mlflow_settings(
            MLFLOW_TRACKING_URI=client.tracking_uri,
            MLFLOW_EXPERIMENT_ID=experiment,
            MLFLOW_EXPERIMENT_NAME=None,
        ):
            yield client, experiment


def reason_of(error: Exception) -> str:
    return without_password(str(error).strip().partition("\n")[0].rstrip("."))


def without_password(text: str) -> str:
    return re.sub(r"://\S*@", "://", text)


@contextmanager
def open_run(workspace: Workspace, params: Params, *, resume: str | None = None) -> Iterator[Run]:
    """A run with `params` that ends with the block. It is `resume`, if that awaits its report."""
    with (
        open_experiment(workspace, params.experiment) as (client, experiment),
        _writer(workspace, client, experiment) as writer,
    ):
        if resume and _awaits_report(client, resume, experiment, params):
            run_id = resume
            client.delete_tag(run_id, _AWAITS_REPORT)
            client.set_tag(run_id, _WRITER, writer)
            client.update_run(run_id, status="RUNNING")
        else:
            tags = _tags(workspace) | {_WRITER: writer}
            run_id = client.create_run(experiment, tags=tags).info.run_id
        try:
            run = Run(client, run_id)
            run.rename(run_name(params, os.environ.get("DVC_EXP_NAME")))
            run.log_params(params.flat())
            client.log_inputs(run_id, dataset_inputs(workspace))
            yield run
        except BaseException as error:
            status = "FAILED" if isinstance(error, Exception) else "KILLED"
            with suppress(MlflowException, SQLAlchemyError):
                client.set_terminated(run_id, status)
            raise
        client.set_terminated(run_id)
        client.delete_tag(run_id, _WRITER)


def check_store(workspace: Workspace, params: Params) -> None:
    """Raise unless runs can be recorded, and end those that dead processes left running."""
    with open_experiment(workspace, params.experiment) as (client, _):
        _sweep_writers(workspace, client)


def _sweep_writers(workspace: Workspace, client: mlflow.MlflowClient) -> Path:
    """End the runs that dead writers left marked as running, and give the writers' folder.

    A writer holds a file lock, which the system frees however the process ends.
    """
    folder = workspace.cache / "writers" / hashlib.sha256(client.tracking_uri.encode()).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    for mark in folder.glob("*.open"):
        with suppress(Timeout), FileLock(mark.with_suffix(".lock"), timeout=0):
            query = f"tags.`{_WRITER}` = '{mark.stem}' AND attributes.status = 'RUNNING'"
            for run in client.search_runs([mark.stem.rpartition("-")[0]], query):
                client.set_terminated(run.info.run_id, "KILLED")
            mark.unlink(missing_ok=True)
        if not mark.exists():
            mark.with_suffix(".lock").unlink(missing_ok=True)
    return folder


@contextmanager
def _writer(workspace: Workspace, client: mlflow.MlflowClient, experiment: str) -> Iterator[str]:
    """A name to tag runs with, by which they are ended if this process dies."""
    mark = _sweep_writers(workspace, client) / f"{experiment}-{uuid.uuid4().hex}.open"
    with FileLock(mark.with_suffix(".lock")):
        mark.touch()
        yield mark.stem
        mark.unlink()
    mark.with_suffix(".lock").unlink(missing_ok=True)


def _awaits_report(
    client: mlflow.MlflowClient, run_id: str, experiment: str, params: Params
) -> bool:
    """Parameters cannot be logged twice, so a run with other ones cannot be taken over."""
    query = f"attributes.run_id = '{run_id}' AND tags.`{_AWAITS_REPORT}` = 'true'"
    wanted = {key: _text(value) for key, value in params.flat().items()}
    return any(run.data.params == wanted for run in client.search_runs([experiment], query))


def _tags(workspace: Workspace) -> dict[str, str]:
    sources = workspace.sources
    tags = {
        "data.sha256": sources["source"]["sha256"],
        "data.test_sha256": sources.get("test_source", {}).get("sha256"),
        "mlflow.source.git.commit": os.environ.get("DVC_EXP_BASELINE_REV")
        or get_git_commit(str(workspace.root)),
        "mlflow.source.name": "rbflow",
        "dvc.experiment": os.environ.get("DVC_EXP_NAME"),
        "rbflow.version": __version__,
    }
    return {key: value for key, value in tags.items() if value}


def _text(value: Any) -> str:
    return str(list(value) if isinstance(value, tuple) else value)[:6000]


def _metrics(values: Mapping[str, Any], step: int) -> list[Metric]:
    now = int(time.time() * 1000)
    numbers = {key: value for key, value in values.items() if isinstance(value, int | float)}
    return [Metric(key, float(value), now, step) for key, value in numbers.items()]
