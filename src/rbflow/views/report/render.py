"""Templates to self-contained pages. Everything put into one is escaped."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rbflow import __version__
from rbflow.atomic import atomic_file
from rbflow.data.columns.base import UsedColumn
from rbflow.data.columns.registry import KINDS
from rbflow.inspection.display import wording
from rbflow.inspection.display.notebook import embedded
from rbflow.views.report.wording import duration, model_name, score, size, than


def write_page(template: str, path: Path, **content: Any) -> None:
    page = _environment().get_template(f"{template}.html").render(content)
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rbflow.views.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = environment.get_template("links.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {"version": __version__, "script": script, "script_hash": digest}
    environment.globals["used_roles"] = [
        r for r, kind in KINDS.items() if issubclass(kind, UsedColumn)
    ]
    filters: list[Any] = [
        embedded,
        duration,
        model_name,
        score,
        size,
        than,
        wording.cell,
        wording.fact,
    ]
    filters += [wording.percent, wording.shorten]
    environment.filters |= {one.__name__: one for one in filters} | {"counted": wording.count}
    return environment
