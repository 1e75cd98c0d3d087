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
from rbflow.views import wording


def write_page(template: str, path: Path, **content: Any) -> None:
    page = _environment().get_template(f"{template}.html").render(content)
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _embedded(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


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
    environment.filters |= {"embedded": _embedded, "counted": wording.count}
    shown = "cell confidence duration fact model_name percent score shorten signed size than"
    environment.filters |= {name: getattr(wording, name) for name in shown.split()}
    return environment
