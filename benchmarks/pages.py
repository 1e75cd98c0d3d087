"""Writing a measured table into its marked place in the docs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def write_table(page: str, name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """`write_rows`, with the keys as the header."""
    write_rows(page, name, list(rows[0]), [list(row.values()) for row in rows])


def write_rows(page: str, name: str, header: list[str], rows: Sequence[Sequence[object]]) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- end -->`."""
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(table, flush=True)
    marked = rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)"
    text = re.sub(marked, rf"\g<1>{table}\g<2>", (DOCS / page).read_text(encoding="utf-8"))
    (DOCS / page).write_text(text, encoding="utf-8")
