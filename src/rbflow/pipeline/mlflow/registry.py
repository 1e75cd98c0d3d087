"""Models by their MLflow addresses, and the `champion` alias in MLflow's registry."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from rbflow import __version__
from rbflow.errors import RBFlowError
from rbflow.pipeline.mlflow import mlflow_settings
from rbflow.pipeline.mlflow.flavor import log_model
from rbflow.pipeline.mlflow.tracking import Run, reason_of, without_password
from rbflow.pipeline.workspace import model_digest

ALIAS = "champion"
# A run's tags: what its model was made from, the digest of a tested model, and the address of an
# all-rows one. A version has the digests of its own model and of the one that was compared.
_ORIGIN, _TESTED, _ALL_ROWS = "rbflow.origin", "rbflow.tested", "rbflow.all_rows"
_DIGEST = "rbflow.digest"
_ABSENT = "RESOURCE_DOES_NOT_EXIST"


def mark_tested(run: Run, origin: str, model: Path) -> None:
    run.tag({_ORIGIN: origin, _TESTED: model_digest(model)})


def mark_all_rows(run: Run, origin: str, address: str) -> None:
    run.tag({_ORIGIN: origin, _ALL_ROWS: address})


def all_rows_address(
    client: mlflow.MlflowClient, origin: str, experiments: list[str]
) -> str | None:
    query = f"tags.`{_ORIGIN}` = '{origin}' AND tags.`{_ALL_ROWS}` LIKE '%'"
    return _latest_tags(client, experiments, query).get(_ALL_ROWS)


def all_rows_version(client: mlflow.MlflowClient, tested: Path) -> str | None:
    """The address of the all-rows model that belongs to this one, if the store has both."""
    experiments = [found.experiment_id for found in client.search_experiments()]
    tags = _latest_tags(client, experiments, f"tags.`{_TESTED}` = '{model_digest(tested)}'")
    return all_rows_address(client, tags[_ORIGIN], experiments) if tags else None


def _latest_tags(client: mlflow.MlflowClient, experiments: list[str], query: str) -> dict[str, str]:
    runs = client.search_runs(
        experiments, f"{query} AND attributes.status = 'FINISHED'", max_results=1
    )
    return runs[0].data.tags if runs else {}


def download(client: mlflow.MlflowClient, address: str, folder: Path) -> Path:
    """The saved model inside a logged one. None of the logged model's code is run."""
    try:
        with mlflow_settings(
            MLFLOW_TRACKING_URI=client.tracking_uri, MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false"
        ):
            found = mlflow.artifacts.download_artifacts(address, dst_path=str(folder))
    except (MlflowException, OSError) as error:
        raise RBFlowError(
            f"MLflow cannot give {address} from {store_name(client)}: {reason_of(error)}. Check "
            "the address, and MLFLOW_TRACKING_URI or the current folder."
        ) from None
    for file in Path(found).glob("data/*/model.json"):
        return file.parent
    raise RBFlowError(f"{address} is not a model of rbflow. Give the address of one, or a folder.")


def store_name(client: mlflow.MlflowClient) -> str:
    return without_password(client.tracking_uri)


def check_name(name: str) -> None:
    if not name.strip() or re.search(r"[/:@?#%]", name):
        raise RBFlowError(f"--register takes a name without / : @ ? # or %; got {name!r}.")


def champion(client: mlflow.MlflowClient, name: str) -> ModelVersion | None:
    try:
        version = client.get_registered_model(name).aliases.get(ALIAS)
    except MlflowException as error:
        if error.error_code == _ABSENT:
            return None
        raise
    return None if version is None else client.get_model_version(name, version)


def stands_for(version: ModelVersion, model: Path) -> bool:
    """Whether `rbflow compare` registered this model, or its all-rows version, as that version."""
    return model_digest(model) in (version.tags.get(_DIGEST), version.tags.get(_TESTED))


@contextmanager
def comparison_run(
    client: mlflow.MlflowClient, experiment: str, title: str, params: Mapping[str, Any]
) -> Iterator[Run]:
    tags = {"mlflow.source.name": "rbflow", "rbflow.version": __version__}
    run = Run(client, client.create_run(experiment, tags=tags).info.run_id)
    try:
        run.rename(title)
        run.log_params(params)
        yield run
    except BaseException:
        with suppress(MlflowException):
            client.set_terminated(run.id, "FAILED")
        raise
    client.set_terminated(run.id)


def promote(run: Run, name: str, model: Path, tested: Path, replaced: ModelVersion | None) -> str:
    """Register a copy of `model` and, last of all, give it the alias. This gives its version."""
    client, address = run.client, log_model(model, run.id)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {_DIGEST: model_digest(model), _TESTED: model_digest(tested)}
    logged = address.removeprefix("models:/")
    version = client.create_model_version(name, address, run.id, tags, model_id=logged).version
    if getattr(champion(client, name), "version", None) != getattr(replaced, "version", None):
        raise RBFlowError(
            f"The {ALIAS} of {name!r} changed during the comparison, so version {version} did not "
            "get the alias. Run the command again."
        )
    client.set_registered_model_alias(name, ALIAS, version)
    return str(version)
