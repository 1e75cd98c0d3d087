"""The report: one page that opens offline, and its plots as files of their own."""

import os
from pathlib import Path

import numpy as np

from rbflow.atomic import atomic_folder
from rbflow.report import curves, verdict
from rbflow.report.confusion import Confusion, commonest_mistakes, confusion_figure
from rbflow.report.galleries import MAX_CLASSES, galleries, worst_mistakes
from rbflow.report.regions import draw_map
from rbflow.report.render import write_page
from rbflow.report.results import Results
from rbflow.report.views import Viewer

_SUSPECTS = 8


def write_report(results: Results, folder: str | os.PathLike[str]) -> Path:
    """Write `folder`/index.html and `folder`/figures/*.png, and return the page's path."""
    provenance, viewer = results.model.provenance, Viewer(results.model)
    regions = draw_map(results)
    figures = {
        "comparison": curves.comparison_figure(results.metrics),
        "loss": curves.loss_figure(provenance),
        "regions": regions.png,
        **{f"confusion_{model}": confusion_figure(results, model) for model in results.predictions},
    }
    # Suspects are shown only where training left them ready: otherwise they cost five more fits.
    doubted = results.shows_examples and results.model.examples.all_held_out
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
            duels=verdict.duels(results),
            folds={
                model: (np.mean(scores), np.std(scores), len(scores))
                for model, scores in (results.cross_validation or {}).items()
            },
            confusions={
                model: Confusion.of(results.y, predicted, len(results.labels))
                for model, predicted in results.predictions.items()
            },
            commonest=commonest_mistakes(results, 10),
            loss=figures["loss"] if curves.shown_history(provenance)[0] else None,
            regions=regions,
            columns=viewer.key_columns,
            galleries=galleries(results, viewer),
            max_classes=MAX_CLASSES,
            mistakes=worst_mistakes(results, viewer),
            suspects=viewer.suspects(_SUSPECTS, only_contradicted=True) if doubted else None,
            tag=viewer.tag,
        )
    return page
