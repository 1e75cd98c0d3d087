"""The report: one page that opens offline, and its plots as files of their own."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from rbflow.atomic import atomic_folder
from rbflow.comparison.scorers import MEASURES
from rbflow.inspection.display.charts import Bars
from rbflow.inspection.display.wording import shorten
from rbflow.inspection.drift import drift
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.explainer import Explainer
from rbflow.inspection.groups.segments import WeakSegments
from rbflow.inspection.importance import ranked_columns
from rbflow.inspection.listings import suspects
from rbflow.inspection.reference import evenly
from rbflow.views.drawing import side_by_side
from rbflow.views.report import summary
from rbflow.views.report.render import write_page
from rbflow.views.report.results import Results
from rbflow.views.report.sections import (
    actuarial,
    comparison,
    confusion,
    constraints,
    examples,
    groups,
    record,
    thresholds,
    timeline,
)
from rbflow.views.report.sections.coverage import interval_coverage, set_coverage
from rbflow.views.report.sections.errors import error_charts
from rbflow.views.report.sections.importance import what_matters
from rbflow.views.report.sections.probabilities import ranking_charts
from rbflow.views.report.sections.regions import region_map
from rbflow.views.report.sections.training import NO_CURVES, training_charts

_SUSPECTS = 8
_COMPARED_ROWS = 2_000


def write_report(results: Results, folder: str | os.PathLike[str], ids: str = "") -> Path:
    """Write `folder`/index.html and `folder`/figures/*.png, and return the page's path.

    `ids` is the address, from the page, of a script that gives the ids of its `named_rows`.
    """
    model, shown, page = results.model, results.shows_examples, Path(folder) / "index.html"
    index, explainer = ExampleIndex(model), Explainer(model, results.of_interest)
    own, figures = _classes(results, index) if model.task.has_classes else _numbers(results)
    training = training_charts(model.provenance.history, model.choice.get("epochs"))
    figures["loss"] = side_by_side(*training or (Bars("Loss", "", [], NO_CURVES),))
    figures["comparison"] = side_by_side(comparison.comparison_chart(results))
    matters, weak, changes = what_matters(results), groups.weakest(results), None
    if results.rows is not None and shown:  # Its findings can quote a row's cell.
        rows = evenly(np.arange(len(results.y)), _COMPARED_ROWS)
        changes = drift(model, [results.rows.iloc[rows]])
    if over_time := timeline.charts(results):
        figures["time"] = side_by_side(*over_time)
    sweeps, drives = constraints.sweeps(results), matters.sentence if matters else ""
    notes = [comparison.caution(results), *model.warnings, *results.notes]
    with atomic_folder(page.with_name("figures")) as scratch:
        for name, png in figures.items():
            (scratch / f"{name}.png").write_bytes(png)
        write_page(
            "report",
            page,
            title=results.source,
            results=results,
            ids=ids,
            explainer=explainer,
            opening=summary.title(results),
            questions=summary.questions(results, drives, _weakest(results, weak)),
            overrule=record.overrule(results),
            warnings=record.warnings(results, notes),
            split=record.split(results),
            limits=record.limits(results),
            sweeps=sweeps,
            over_time=over_time,
            seasonal=timeline.verdict(results),
            measures=MEASURES,
            headline=comparison.headline(results),
            duels=comparison.duels(results),
            folds={
                name: (np.mean(scores), np.std(scores), len(scores))
                for name, scores in (results.cross_validation or {}).items()
            },
            matters=matters,
            groupings=groups.groupings(results),
            weak=weak,
            drift=changes,
            training=training,
            no_curves=NO_CURVES,
            prototypes=examples.largest_prototypes(results, explainer),
            all_prototypes=examples.all_prototypes(results, explainer),
            columns=ranked_columns(model),
            mistakes=examples.worst_mistakes(results, explainer),
            # Only where training left them ready: otherwise they cost five more fits.
            suspects=shown and model.all_held_out and suspects(index, _SUSPECTS, True),
            **own,
        )
    return page


def named_rows(page: Path) -> list[str]:
    """Such as "train 7" and "test 12". Users' text is escaped, and so cannot pass for one."""
    return sorted(set(re.findall(r'<span data-row="(\w+ \d+)">', page.read_text("utf-8"))))


def _weakest(results: Results, weak: WeakSegments | None) -> str:
    """A number's segments are found by another measure than the summary's, so it only names one."""
    if not weak or not weak.sentence or results.measure not in ("accuracy", "rmse"):
        return ""
    where = shorten(weak.table["segment"].iloc[0], 160)
    return weak.sentence if results.labels else f"It is furthest off where {where}."


def _classes(results: Results, index: ExampleIndex) -> tuple[dict[str, Any], dict[str, bytes]]:
    """What the template needs, and the figures."""
    regions, costs, predictions = region_map(results), results.model.costs, results.predictions
    figures = {f"confusion_{m}": confusion.confusion_figure(results, m) for m in predictions}
    return {
        "confusions": {
            name: confusion.Confusion.of(results.y, predicted, len(results.labels))
            for name, predicted in predictions.items()
        },
        "commonest": confusion.commonest_mistakes(results, 10),
        "saving": costs and thresholds.saving(results, costs, predictions["rbf"]),
        "threshold": thresholds.own_threshold(results) if results.binary else None,
        "options": thresholds.options(results),
        "threshold_charts": thresholds.threshold_charts(results),
        "ranking": ranking_charts(results),
        "coverage": set_coverage(results),
        "regions": regions,
        "galleries": examples.galleries(results, index),
        "max_classes": examples.MAX_CLASSES,
    }, figures | {"regions": side_by_side(regions.chart)}


def _numbers(results: Results) -> tuple[dict[str, Any], dict[str, bytes]]:
    (coverage, fifths), charts = interval_coverage(results), error_charts(results)
    own: dict[str, Any] = {"coverage": coverage, "fifths": fifths}
    own["leanings"] = [] if results.level else thresholds.leanings(results)
    own["review"] = actuarial.review(results)
    return own | {"error_charts": charts}, {"predicted": side_by_side(*charts)}
