"""Explanations and prototypes in a line, and as the tables and pictures that a notebook shows."""

import base64
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from PIL import Image

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Explanation
    from rbflow.inspection.prototypes import Prototype

SHOWN_PROTOTYPES, SHOWN_EXPLANATIONS, SHOWN_COLUMNS = 30, 5, 6


T = TypeVar("T")


class Shown(list[T]):
    """A list whose slices keep its way of being shown."""

    def __getitem__(self, index: Any) -> Any:
        found = super().__getitem__(index)
        return type(self)(found) if isinstance(index, slice) else found


def cell(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:,.0f}"
    return str(value)


def outcome(prototype: "Prototype") -> str:
    if prototype.outcomes:
        counts = list(prototype.outcomes.items())
        return ", ".join(f"{n:,} {label}" for label, n in counts[:3]) + ", ..." * (len(counts) > 3)
    return "" if prototype.outcome is None else f"mean outcome {cell(prototype.outcome)}"


def segment(prototype: "Prototype") -> str:
    rows = f"{cell(prototype.label)}, nearest to {prototype.support:,} examples"
    turned_out = f" ({text})" if (text := outcome(prototype)) else ""
    return "; ".join([rows + turned_out, *(trait.text for trait in prototype.traits)])


def answer(why: "Explanation") -> str:
    sure = "" if why.confidence is None else f", with a probability of {why.confidence:.0%}"
    if why.confidence is not None and why.lead < 0:
        sure += f", although {why.runner_up} is likelier"
    strongest = _strongest(why)[:3]
    columns = f". The columns that matter most are {', '.join(strongest)}" if strongest else ""
    novel = ". The input is unlike the training data" * why.is_novel
    return f"{cell(why.label)}{sure}{columns}{novel}"


def prototypes(found: Sequence["Prototype"]) -> str:
    largest = sorted(found, key=lambda one: -one.support)[:SHOWN_PROTOTYPES]
    header = (
        "Prototype",
        "Its own target",
        "Examples",
        "How they turned out",
        "What sets them apart",
    )
    rows = (
        [*_texts(one.center, cell(one.label), f"{one.support:,}", outcome(one)), _looks(one)]
        for one in largest
    )
    return _table(header, rows) + _rest(len(largest), len(found), "largest")


def explanations(found: Sequence["Explanation"]) -> str:
    shown = found[:SHOWN_EXPLANATIONS]
    return "<hr>".join(map(_explanation, shown)) + _rest(len(shown), len(found), "first")


def _explanation(why: "Explanation") -> str:
    pushes = "Raises the prediction by" if why.confidence is None else f"Push toward {why.label}"
    html = f"<p><b>The answer is {escape(answer(why))}.</b></p>"
    if why.picture:
        html += _image(why.picture, 192) + _image(_heated(why.picture, why.heat_map), 192)
    if why.feature_effects:
        values = {gap.column: gap.value for gap in why.reasons[0].features}
        columns = (
            [
                *_texts(name, cell(values[name])),
                _bar(why.feature_effects[name], why.feature_effects.values()),
            ]
            for name in _strongest(why)[:SHOWN_COLUMNS]
        )
        html += _table(("Column", "Value", f"{pushes}, beside the column's average"), columns)
    shares = [reason.share for reason in why.reasons]
    reasons = (
        [*_texts(one.center, cell(one.label), outcome(one)), _looks(one), _bar(share, shares)]
        for one, share in zip((reason.prototype for reason in why.reasons), shares, strict=True)
    )
    header = (
        "Prototype",
        "Its own target",
        "How its examples turned out",
        "What sets them apart",
        pushes,
    )
    return html + _table(header, reasons)


def _strongest(why: "Explanation") -> list[str]:
    return sorted(why.feature_effects, key=lambda name: -abs(why.feature_effects[name]))


def _looks(prototype: "Prototype") -> str:
    pictures = "".join(_image(jpeg, 64) for jpeg in prototype.pictures)
    return pictures + "<br>".join(escape(trait.text) for trait in prototype.traits)


def _heated(jpeg: bytes, heat: Any) -> bytes:
    """The picture, dimmed where it did not matter."""
    picture, file = Image.open(io.BytesIO(jpeg)), io.BytesIO()
    if heat is not None:
        mask = Image.fromarray((40 + 215 * heat).astype(np.uint8)).resize(picture.size)
        Image.composite(picture, Image.new("RGB", picture.size), mask).save(file, "JPEG")
    return file.getvalue()


def _image(jpeg: bytes, pixels: int) -> str:
    source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return f'<img src="{source}" alt="" style="display:inline;height:{pixels}px"> ' if jpeg else ""


def _bar(value: float, among: Iterable[float]) -> str:
    width, color = (
        80 * abs(value) / (max(map(abs, among)) or 1),
        "#3b6fb6" if value > 0 else "#e8833a",
    )
    bar = f"display:inline-block;height:0.8em;width:{width:.0f}px;background:{color}"
    return f'<span style="{bar}"></span> {"+" * (value > 0)}{cell(float(f"{value:.3g}"))}'


def _texts(*values: Any) -> list[str]:
    return [escape(str(value)) for value in values]


def _table(header: Iterable[str], rows: Iterable[list[str]]) -> str:
    """The rows' cells are HTML already."""

    def line(tag: str, cells: Iterable[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{c}</{tag}>' for c in cells) + "</tr>"
        )

    body = "".join(line("td", row) for row in rows)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{line("th", _texts(*header))}{body}</table>'
    )


def _rest(shown: int, total: int, which: str) -> str:
    return f"<p>These are the {which} {shown} of {total:,}.</p>" if shown < total else ""
