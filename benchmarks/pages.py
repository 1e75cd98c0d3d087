"""Printing a measured table, and writing it into its marked place in the manual."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

DOCS = Path(__file__).parents[1] / "docs"
Table = list[dict[str, Any]]


def publish(name: str, rows: Table | pd.DataFrame, docs: bool) -> None:
    """With `docs`, it replaces what stands between `<!-- name -->` and `<!-- end -->`."""
    frame = pd.DataFrame(rows, dtype=object).fillna("")
    if frame.index.name:
        frame = frame.reset_index()
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(f"<!-- {name} -->\n{table}<!-- end -->\n", flush=True)
    marked = re.compile(rf"(?s)(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)")
    for page in DOCS.rglob("*.md") if docs else ():
        if marked.search(text := page.read_text(encoding="utf-8")):
            page.write_text(marked.sub(lambda at: at[1] + table + at[2], text), encoding="utf-8")
