"""Whether the test rows were drawn, or came with the data."""

from pathlib import Path

import pandas as pd

from rbflow.data.copies import REFUSED
from rbflow.pipeline.dataset import Dataset


def split_sentence(data: Dataset) -> str:
    return given_split(data) or (data.targets.structure.sentence if data.kind == "table" else "")


def given_split(data: Dataset) -> str:
    """Where the test rows came from and how to overrule that, or nothing if they were drawn."""
    sources, things = data.workspace.sources, "rows" if data.kind == "table" else "images"
    if any(REFUSED in note for note in data.about["notes"]):
        return ""
    if "test_source" in sources:
        came = f"are those of {Path(sources['test_source']['name']).name}"
        change = "To draw them from the training data instead, set data.test_source to null."
    elif _marks_test_rows(data):
        came, change = "are those that the data marks as such", ""
    else:
        return ""
    structure = data.targets.structure
    how = "by time" if structure.forward else structure.group and f"by {structure.group!r}"
    validated = f" Within the training {things}, validation was {how}." if how else ""
    return f"The test {things} {came}, and were not drawn by rbflow.{validated} {change}".strip()


def _marks_test_rows(data: Dataset) -> bool:
    if data.kind == "table":
        return bool(data.about["given"])
    listed = pd.read_parquet(
        data.workspace.output_of("fetch") / "source.parquet", columns=["split"]
    )
    return bool((listed["split"] == "test").any())
