"""An answer as a notebook shows it. This lies below views/, as the answer itself calls it."""

import base64
from collections.abc import Iterable
from html import escape
from itertools import starmap

from rbflow.inspection.display.charts import BLUE, DOWN, UP
from rbflow.inspection.display.tables import Aside, Table

NO_FORMULAS = "tex2jax_ignore mathjax_ignore"  # A label such as $5-$10 stays text.
FOLDED = 2000  # Rows that are a click away.


def html(text: Iterable[str | Table]) -> str:
    parts = (_table(part) if isinstance(part, Table) else f"<p>{escape(part)}</p>" for part in text)
    return f'<div class="{NO_FORMULAS}">{"".join(parts)}</div>'


def embedded(image: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _table(table: Table) -> str:
    longest = table.longest or 1
    signed = table.key or any(isinstance(c, float) and c < 0 for row in table.rows for c in row)

    def line(tag: str, cells: Iterable[str | float | Aside]) -> str:
        shown = (_cell(cell, longest, UP if signed else BLUE) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:left">{c}</{tag}>' for c in shown) + "</tr>"
        )

    def drawn(rows: Iterable[Iterable[str | float | Aside]]) -> str:
        return f"<table>{line('th', table.header)}{''.join(line('td', r) for r in rows)}</table>"

    found = drawn(table.rows[: table.most]) + f"<p>{escape(table.key)}</p>" * bool(table.key)
    if rest := table.rows[table.most : table.most + FOLDED]:
        plain = drawn([c for c in row if not isinstance(c, Aside)] for row in rest)
        more = f"Show {len(rest):,} more of the {len(table.rows):,}"
        found += f"<details><summary>{more}</summary>{plain}</details>"
    return found


def _marked(piece: str, pull: float) -> str:
    color = f"{UP if pull > 0 else DOWN}{round(150 * abs(pull)):02x}"
    return f'<span style="background:{color}">{escape(piece)}</span>' if pull else escape(piece)


def _cell(cell: str | float | Aside, longest: float, color: str) -> str:
    if isinstance(cell, Aside):
        style = f"display:inline;height:{cell.pixels}px"
        images = (f'<img src="{embedded(jpeg)}" alt="" style="{style}"> ' for jpeg in cell.pictures)
        return "".join(images) + escape(cell.text) + "".join(starmap(_marked, cell.shaded))
    if isinstance(cell, float):
        size = f"display:inline-block;height:0.8em;width:{80 * abs(cell) / longest:.0f}px"
        return f'<span style="{size};background:{color if cell > 0 else DOWN}"></span>'
    return escape(cell)
