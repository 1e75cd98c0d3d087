"""Templates to self-contained pages. Everything put into one is escaped."""

import base64
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rbflow import __version__
from rbflow.atomic import atomic_file
from rbflow.report import wording


def write_page(template: str, path: Path, **content: Any) -> None:
    page = _environment().get_template(f"{template}.html").render(content)
    with atomic_file(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _embedded(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("rbflow.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    environment.filters |= {
        "embedded": _embedded,
        "counted": wording.count,
        "cell": wording.cell,
        "confidence": wording.confidence,
        "duration": wording.duration,
        "fact": wording.fact,
        "model_name": wording.model_name,
        "percent": wording.percent,
        "score": wording.score,
        "shorten": wording.shorten,
        "signed": wording.signed,
        "size": wording.size,
    }
    return environment
