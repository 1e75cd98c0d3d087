"""The report: one page that opens offline, and its plots as files of their own."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from rbflow.atomic import atomic_folder
from rbflow.inspection.answers import drift
from rbflow.inspection.reference import evenly
from rbflow.views.drawing import side_by_side
from rbflow.views.report import choices, curves, fairness, opening, verdict
from rbflow.views.report.confusion import Confusion, commonest_mistakes, confusion_figure
from rbflow.views.report.coverage import interval_coverage, set_coverage
from rbflow.views.report.drift_page import Changes, changes
from rbflow.views.report.drivers import drivers
from rbflow.views.report.fit_plots import error_charts, rmse_figure
from rbflow.views.report.galleries import MAX_CLASSES, galleries, segments, worst_mistakes
from rbflow.views.report.ranking import ranking_charts
from rbflow.views.report.regions import draw_map
from rbflow.views.report.render import write_page
from rbflow.views.report.results import Results
from rbflow.views.report.views import Viewer

_SUSPECTS = 8
_COMPARED_ROWS = 2_000


def write_report(results: Results, folder: str | os.PathLike[str]) -> Path:
    """Write `folder`/index.html and `folder`/figures/*.png, and return the page's path."""
    model, viewer = results.model, Viewer(results.model, results.of_interest)
    training = curves.training_charts(model.provenance.history, model.choice.get("epochs"))
    own = _CONTENT[model.task.name](results, viewer)
    figures = own.pop("pictures") | {"loss": curves.loss_figure(training)}
    driving, weak = drivers(results), fairness.weakest(results)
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
            opening=opening.title(results),
            questions=opening.questions(results, driving.sentence if driving else None, weak),
            headline=verdict.headline(results),
            caution=verdict.caution(results),
            duels=verdict.duels(results),
            folds={
                name: (np.mean(scores), np.std(scores), len(scores))
                for name, scores in (results.cross_validation or {}).items()
            },
            drivers=driving,
            groupings=fairness.groupings(results),
            weak=weak,
            changes=_changes(results, viewer),
            training=training,
            segments=segments(results, viewer),
            columns=viewer.key_columns,
            mistakes=worst_mistakes(results, viewer),
            suspects=viewer.suspects(_SUSPECTS, only_contradicted=True) if doubted else None,
            **own,
        )
    return page


def _changes(results: Results, viewer: Viewer) -> Changes | None:
    """The test rows against the training rows. Its findings can quote a row's cell."""
    model = results.model
    if results.rows is None or not results.shows_examples:
        return None
    rows = results.rows.iloc[evenly(np.arange(len(results.y)), _COMPARED_ROWS)]
    return changes(viewer, drift(model, [rows]), "test")


def _classes(results: Results, viewer: Viewer) -> dict[str, Any]:
    regions, costs = draw_map(results), results.model.costs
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
        "saving": costs and choices.saving(results, costs, results.predictions["rbf"]),
        "threshold": choices.own_threshold(results) if results.binary else None,
        "options": choices.options(results),
        "threshold_charts": choices.threshold_charts(results),
        "ranking": ranking_charts(results),
        "coverage": set_coverage(results),
        "regions": regions,
        "galleries": galleries(results, viewer),
        "max_classes": MAX_CLASSES,
        "tag": viewer.tag,
    }


def _numbers(results: Results, viewer: Viewer) -> dict[str, Any]:
    (coverage, fifths), charts = interval_coverage(results), error_charts(results)
    return {
        "pictures": {"comparison": rmse_figure(results.metrics), "predicted": side_by_side(charts)},
        "error_charts": charts,
        "coverage": coverage,
        "fifths": fifths,
        "leanings": choices.leanings(results),
        "amount": results.amount,
    }


_CONTENT = {"classification": _classes, "regression": _numbers}
