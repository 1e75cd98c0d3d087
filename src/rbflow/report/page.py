"""The report: one page that opens offline, and its plots as files of their own."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from rbflow.atomic import atomic_folder
from rbflow.report import curves, verdict
from rbflow.report.confusion import Confusion, commonest_mistakes, confusion_figure
from rbflow.report.coverage import interval_coverage, set_coverage
from rbflow.report.fit_plots import predicted_figure, rmse_figure
from rbflow.report.galleries import MAX_CLASSES, galleries, landmarks, worst_mistakes
from rbflow.report.regions import draw_map
from rbflow.report.render import write_page
from rbflow.report.results import Results
from rbflow.report.views import Viewer

_SUSPECTS = 8


def write_report(results: Results, folder: str | os.PathLike[str]) -> Path:
    """Write `folder`/index.html and `folder`/figures/*.png, and return the page's path."""
    model, viewer = results.model, Viewer(results.model)
    history, own = model.provenance.history, _CONTENT[model.task.name](results, viewer)
    figures = own["pictures"] | {"loss": curves.loss_figure(history, model.choice.get("epochs"))}
    # Suspects are shown only where training left them ready: otherwise they cost five more fits.
    doubted = results.shows_examples and model.all_held_out
    page = Path(folder) / "index.html"
    with atomic_folder(page.with_name("figures")) as scratch:
        for name, png in figures.items():
            (scratch / f"{name}.png").write_bytes(png)
        write_page(
            "report",
            page,
            title=results.source,
            results=results,
            headline=verdict.headline(results),
            caution=verdict.caution(results),
            duels=verdict.duels(results),
            folds={
                name: (np.mean(scores), np.std(scores), len(scores))
                for name, scores in (results.cross_validation or {}).items()
            },
            loss=figures["loss"] if history else None,
            columns=viewer.key_columns,
            mistakes=worst_mistakes(results, viewer),
            suspects=viewer.suspects(_SUSPECTS, only_contradicted=True) if doubted else None,
            **own,
        )
    return page


def _classes(results: Results, viewer: Viewer) -> dict[str, Any]:
    regions = draw_map(results)
    return {
        "pictures": {
            "comparison": curves.comparison_figure(results.metrics),
            "regions": regions.png,
            **{
                f"confusion_{name}": confusion_figure(results, name) for name in results.predictions
            },
        },
        "confusions": {
            name: Confusion.of(results.y, predicted, len(results.labels))
            for name, predicted in results.predictions.items()
        },
        "commonest": commonest_mistakes(results, 10),
        "coverage": set_coverage(results),
        "regions": regions,
        "galleries": galleries(results, viewer),
        "max_classes": MAX_CLASSES,
        "tag": viewer.tag,
    }


def _numbers(results: Results, viewer: Viewer) -> dict[str, Any]:
    coverage, fifths = interval_coverage(results)
    return {
        "pictures": {
            "comparison": rmse_figure(results.metrics),
            "predicted": predicted_figure(results),
        },
        "coverage": coverage,
        "fifths": fifths,
        "landmarks": landmarks(results, viewer),
        "amount": lambda number: viewer.tag(float(number)).text,
    }


_CONTENT = {"classification": _classes, "regression": _numbers}
