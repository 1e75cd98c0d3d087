"""The INPUT of a command, with the options that say how to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from rbflow.data.options import ReadOptions
from rbflow.errors import RBFlowError, suggestion

SHOWN_BY_DEFAULT = 5

Chosen = tuple[Any, list[str]]  # Inputs, and a name for each.
Batch = tuple[Any, Any]  # Inputs, and a frame of the columns that identify them in the output.


@dataclass(frozen=True)
class Source:
    """`reading` holds the values of --set, and `ids` those of --id."""

    path: Path
    model_folder: Path
    reading: Sequence[str] = ()
    ids: Sequence[str] = ()
    skip_broken: bool = False

    @property
    def options(self) -> ReadOptions:
        known = [f"data.{field.name}" for field in fields(ReadOptions)]
        given: dict[str, Any] = {}
        for key, equals, value in (setting.partition("=") for setting in self.reading):
            if key not in known or not equals:
                raise RBFlowError(
                    f"--set takes KEY=VALUE, with a key among {', '.join(known)}; got {key!r}."
                    + (suggestion(key, known) if equals else "")
                )
            if key == "data.missing":
                given["missing"] = (*given.get("missing", ()), value)
            elif key == "data.header":
                words = {"true": True, "false": False}
                given["header"] = (
                    int(value) if value.isdecimal() else words.get(value.lower(), value)
                )
            else:
                given[key.removeprefix("data.")] = value
        return ReadOptions(**given)
