"""Whether new data differs from the training data, as a page or a section of one."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rbflow.views.report.render import write_page
from rbflow.views.report.views import Segment, Viewer
from rbflow.views.wording import count, listed, shorten

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

_MOVED_PROTOTYPES = 6
_NAMED = 4


@dataclass(frozen=True)
class Changes:
    """`findings` has the columns, the prototypes and novelty, with those that changed first.

    `moved` has the prototypes whose share changed most, with that share before and now.
    """

    sentence: str
    findings: list[dict[str, Any]]
    moved: list[tuple[Segment, float, float]]


def changes(viewer: Viewer, table: pd.DataFrame, adjective: str = "new") -> Changes:
    noun, mix, novel = viewer.model.encoder.noun, table.attrs["prototypes"], table.attrs["novel"]
    used = table.dropna(subset="size").sort_values(["drifted", "size"], ascending=False)
    findings = [{"name": name, **row} for name, row in used.to_dict("index").items()]
    findings += [{"name": "the mix of prototypes", **mix}, {"name": f"unusual {noun}s", **novel}]
    findings.sort(key=lambda finding: not finding["drifted"])
    inputs = f"The {count(table.attrs['rows'], f'{adjective} {noun}')}"
    one = table.attrs["rows"] == 1
    if names := [shorten(finding["name"], 40) for finding in findings if finding["drifted"]]:
        if len(names) > _NAMED:
            names[_NAMED - 1 :] = [f"{len(names) - _NAMED + 1:,} more"]
        where = listed(names)
        sentence = f"{inputs} differ{'s' * one} from the training data in {where}."
    else:
        sentence = f"{inputs} show{'s' * one} no change from the training data that matters."
    order = np.argsort(-np.abs(np.subtract(mix["now"], mix["before"])), kind="stable")
    moved = [
        (viewer.segment(viewer.explainer.prototypes[j]), mix["before"][j], mix["now"][j])
        for j in (order[:_MOVED_PROTOTYPES] if mix["drifted"] else ())
    ]
    return Changes(sentence, findings, moved)


def write_drift_page(model: "Model", table: pd.DataFrame, out: Path, title: str) -> None:
    """`table` is the result of `drift`, and `title` names the new data."""
    found = changes(Viewer(model), table)
    write_page("drift", out, title=title, changes=found, noun=model.encoder.noun)
