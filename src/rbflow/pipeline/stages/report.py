"""Stage 8: write the page, and log the whole experiment to MLflow as one run."""

from pathlib import Path
from typing import Any

import numpy as np

from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.pipeline import STAGES
from rbflow.pipeline.dataset import Dataset, features_file, read_table
from rbflow.pipeline.mlflow.tracking import open_run
from rbflow.pipeline.pyfunc import log_model
from rbflow.pipeline.workspace import Workspace, read_json
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import load_model
from rbflow.views.report.page import write_report
from rbflow.views.report.results import Results
from rbflow.views.report.sections.comparison import caution, headline
from rbflow.views.report.summary import title


def run(workspace: Workspace, params: Params) -> None:
    results, reports = _results(workspace, params), workspace.reports
    write_report(results, reports)
    with open_run(workspace, params, resume=workspace.record("train").run_id) as run:
        run.log_metrics(_flat(results.metrics))
        run.log_stages(workspace, STAGES)
        run.log_epochs(results.model.provenance.history)
        run.describe(f"{title(results)} {headline(results)}")
        run.log_files([reports / "index.html", reports / "metrics.json", workspace.params_file])
        run.log_files(sorted((reports / "figures").iterdir()), "figures")
        run.log_files([workspace.output_of("fetch") / "sources.json"], "data")
        run.log_files([workspace.output_of("prepare") / "dataset.json"], "data")
        model_uri = log_model(workspace.model, run.id)
    print(title(results))
    print(headline(results), caution(results))
    print(f"The model is {_shown(workspace.model)} and the report {_shown(reports / 'index.html')}")
    where = "" if workspace.folder == Path.cwd() else f" in {_shown(workspace.folder)}"
    print(f"MLflow has the run {run.id} and the model {model_uri}. Run `rbflow ui`{where} to see.")


def _shown(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _results(workspace: Workspace, params: Params) -> Results:
    data, scored = Dataset.of(workspace), workspace.output_of("evaluate")
    groups, of_interest = data.report_choices(params)
    if (rows := data.test_rows()) is not None and (aside := [g for g in groups if g not in rows]):
        # No output keeps the columns that were set aside, so they are read from the data again.
        with collected():
            table, _ = source = read_table(workspace, params)
            table = read_table(workspace, params, source)[0] if params.data.test_source else table
        if absent := sorted(set(aside) - set(table)):
            raise RBFlowError(f"The test file has no column {absent[0]!r}. Check report.groups.")
        rows[aside] = table[aside].loc[data.names("test")].set_axis(rows.index)
    return Results(
        model=load_model(workspace.output_of("train"), device=params.compute.device),
        metrics=read_json(workspace.reports / "metrics.json"),
        features=np.load(features_file(scored, "test")),
        y=data.y("test"),
        labels=data.labels,
        names=data.names("test"),
        predictions=dict(np.load(scored / "predictions.npz")),
        source=Path(params.data.source).name or params.data.source,
        columns=data.about["columns"],
        notes=data.about["notes"],
        cross_validation=read_json(scored / "cross_validation.json"),
        include_examples=params.saving.keep_examples,
        rows=rows,
        groups=groups,
        of_interest=of_interest,
        units=data.test_units(),
    )


def _flat(metrics: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Class names are not valid metric names, so `per_class` is only in metrics.json."""
    return {f"{name}.{key}": value for name, m in metrics.items() for key, value in m.items()}
