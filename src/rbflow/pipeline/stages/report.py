"""Stage 8: write the page, and log the whole experiment to MLflow as one run.

For rows in time order it also fits the model on all rows.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.comparison.seasons import Past
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.model.fitted import Model
from rbflow.pipeline import STAGES
from rbflow.pipeline.dataset import Dataset, features_file, read_cells, read_tables
from rbflow.pipeline.lineage import check_all_rows_model, note_origin, origin
from rbflow.pipeline.local_ids import ids_address, write_ids
from rbflow.pipeline.mlflow.registry import mark_tested
from rbflow.pipeline.mlflow.tracking import open_run
from rbflow.pipeline.pyfunc import log_model
from rbflow.pipeline.refit import keep_up_to_date
from rbflow.pipeline.split_origin import given_split
from rbflow.pipeline.workspace import Workspace, read_json, shown
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import load_model
from rbflow.views.report.page import named_rows, write_report
from rbflow.views.report.results import Results
from rbflow.views.report.sections import record, timeline
from rbflow.views.report.sections.comparison import caution, headline
from rbflow.views.report.summary import title


def run(workspace: Workspace, params: Params) -> None:
    results, reports = _results(workspace, params), workspace.reports
    ids = ids_address(workspace, params, results.model) if results.shows_examples else ""
    page = write_report(results, reports, ids)
    if ids:
        write_ids(workspace, params, results.model, ids, named_rows(page))
    with open_run(workspace, params, resume=workspace.record("train").run_id) as run:
        run.log_metrics(_flat(results.metrics))
        run.log_stages(workspace, STAGES)
        run.log_epochs(results.model.provenance.history)
        run.describe(f"{title(results)} {headline(results)}", report="index.html")
        run.log_files([reports / "index.html", reports / "metrics.json", workspace.params_file])
        run.log_files(sorted((reports / "figures").iterdir()), "figures")
        run.log_files([workspace.output_of("fetch") / "sources.json"], "data")
        run.log_files([workspace.output_of("prepare") / "dataset.json"], "data")
        model_uri = log_model(workspace.model, run.id)
        mark_tested(run, made_from := origin(workspace, params), workspace.model)
    note_origin(workspace, workspace.model, made_from)
    print(title(results))
    for line in filter(None, [*record.outlooks(results), timeline.verdict(results)]):
        print(line)
    print(headline(results), caution(results))
    print(f"The model is {shown(workspace.model)} and the report {shown(reports / 'index.html')}")
    where = "" if workspace.folder == Path.cwd() else f" in {shown(workspace.folder)}"
    print(f"MLflow has the run {run.id} and the model {model_uri}. Run `rbflow ui`{where} to see.")
    print(f"To try cases and review labels, run `rbflow app {shown(workspace.model)}`.")
    # Here and not in a stage of its own, which the dvc.yaml of an earlier release would lack.
    if not results.model.structure.forward:
        check_all_rows_model(workspace)
    elif address := keep_up_to_date(workspace, params):
        print(
            f"The model to use is {shown(workspace.final)}, and in MLflow {address}. It has also "
            "learned from the latest rows, on which the other was tested."
        )


def _results(workspace: Workspace, params: Params) -> Results:
    data, scored = Dataset.of(workspace), workspace.output_of("evaluate")
    groups, of_interest = data.report_choices(params)
    if (rows := data.test_rows()) is not None and (aside := [g for g in groups if g not in rows]):
        # No output keeps the columns that were set aside, so they are read from the data again.
        with collected():
            _, table, _ = read_tables(workspace, params)
        if absent := sorted(set(aside) - set(table)):
            raise RBFlowError(f"The test file has no column {absent[0]!r}. Check report.groups.")
        rows[aside] = table[aside].loc[data.names("test")].set_axis(rows.index)
    model = load_model(workspace.output_of("train"), device=params.compute.device)
    has_past = model.structure.forward and data.kind == "table"
    return Results(
        model=model,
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
        hashes=[(Path(s["name"]).name, s["sha256"]) for s in workspace.sources.values()],
        given_split=given_split(data),
        past=_past(data, model) if has_past else None,
        past_categories=_categories(data, model) if has_past else None,
        settings=[key for key in params.flat() if "." in key],
    )


def _past(data: Dataset, model: Model) -> Past:
    """Without a used column of times, a row's time is its place among the training rows."""
    cells, y, time = read_cells(data.encoded), data.y("train"), model.structure.time
    exposure = getattr(model.encoder, "exposure", None)
    times = cells[time] if time in model.encoder.groups else data.targets.times
    if times is None or times.dtype.kind != "f":
        times = np.arange(len(y))
    sizes = cells[exposure].to_numpy() if exposure else np.ones(len(y))
    return Past(np.asarray(times, float), y, sizes)


def _categories(data: Dataset, model: Model) -> pd.Series | None:
    """The training rows' values in the column of categories that the model leans on most."""
    used = getattr(model.encoder, "used", ())
    shares = () if model.importances is None else zip(used, model.importances, strict=True)
    found = {c.name: share for c, share in shares if c.textual and c.movable and share > 0}
    found.pop(model.structure.time, None)
    return read_cells(data.encoded)[max(found, key=found.__getitem__)] if found else None


def _flat(metrics: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Class names are not valid metric names, so `per_class` is only in metrics.json."""
    return {f"{name}.{key}": value for name, m in metrics.items() for key, value in m.items()}
