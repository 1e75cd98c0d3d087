"""MLflow's own app, with one more page, which opens the list of runs with their scores.

MLflow keeps the chosen columns in the browser, where only a page of its own origin can set them.
A shared view would last only until the reader opened a run.
"""

import json
from pathlib import Path
from typing import Any

NAME, PATH = "rbflow-runs", "/runs"
# A metric that no run has gets no column.
WIDTHS = {
    "attributes.`Run Name`": 380,
    **{
        f"metrics.`rbf.{name}`": 130 for name in ("accuracy", "cost", "deviance", "pinball", "rmse")
    },
    "attributes.`Dataset`": 300,
}
_VIEW = {"selectedColumns": [*WIDTHS], "columnOrder": [*WIDTHS], "columnWidths": WIDTHS}
# A view that shows a metric is the reader's own, and stays.
_PAGE = """<!doctype html><title>Runs</title><script>
const key = 'MLflowLocalStorage-1.1-ExperimentPage-["%(number)d"]-ReactComponentState';
try {
  const own = JSON.parse(localStorage.getItem(key)) ?? {};
  if (!own.selectedColumns?.some(name => name.startsWith("metrics.")))
    localStorage.setItem(key, JSON.stringify({...own, ...%(view)s}));
} finally {
  location.replace("/#/experiments/%(number)d/runs?workflowType=machine_learning");
}
</script>"""


def page(number: int) -> str:
    return _PAGE % {"number": number, "view": json.dumps(_VIEW)}


def create_app() -> Any:
    from fastapi.responses import HTMLResponse
    from mlflow.server.fastapi_app import app

    @app.get(PATH + "/{number}")
    def runs(number: int) -> HTMLResponse:
        return HTMLResponse(page(number))

    app.router.routes.insert(0, app.router.routes.pop())  # MLflow's last route takes every path.
    return app


def register(folder: Path) -> Path:
    """With this folder on its path, `mlflow server --app-name` finds the app as a plugin."""
    (plugin := folder / "rbflow_runs-1.dist-info").mkdir(parents=True, exist_ok=True)
    (plugin / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {NAME}\nVersion: 1\n")
    (plugin / "entry_points.txt").write_text(f"[mlflow.app]\n{NAME} = {__name__}:create_app\n")
    return folder
