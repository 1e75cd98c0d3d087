"""An answer as a notebook shows it. This lies below views/, as the answer itself calls it."""

import base64
from collections.abc import Iterable
from html import escape
from itertools import starmap

from rbflow.inspection.display.charts import BLUE, ORANGE
from rbflow.inspection.display.tables import Aside, Table

NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # A label such as $5-$10 stays text.


def html(text: Iterable[str | Table]) -> str:
    parts = (_table(part) if isinstance(part, Table) else f"<p>{escape(part)}</p>" for part in text)
    return f'<div class="{NO_FORMULAS}">{"".join(parts)}</div>'


def embedded(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _table(table: Table) -> str:
    longest = table.longest or 1

    def line(tag: str, cells: Iterable[str | float | Aside]) -> str:
        shown = (f'<{tag} style="text-align:left">{_cell(c, longest)}</{tag}>' for c in cells)
        return f"<tr>{''.join(shown)}</tr>"

    body = "".join(line("td", row) for row in table.rows[: table.most])
    rest = f"<p>These are the first {table.most} of {len(table.rows):,}.</p>"
    return f"<table>{line('th', table.header)}{body}</table>{rest * (len(table.rows) > table.most)}"


def _marked(piece: str, pull: float) -> str:
    color = f"{BLUE if pull > 0 else ORANGE}{round(150 * abs(pull)):02x}"
    return f'<span style="background:{color}">{escape(piece)}</span>' if pull else escape(piece)


def _cell(cell: str | float | Aside, longest: float) -> str:
    if isinstance(cell, Aside):
        style = f"display:inline;height:{cell.pixels}px"
        images = (f'<img src="{embedded(jpeg)}" alt="" style="{style}"> ' for jpeg in cell.pictures)
        return "".join(images) + escape(cell.text) + "".join(starmap(_marked, cell.shaded))
    if isinstance(cell, float):
        size = f"display:inline-block;height:0.8em;width:{80 * abs(cell) / longest:.0f}px"
        return f'<span style="{size};background:{BLUE if cell > 0 else ORANGE}"></span>'
    return escape(cell)
