"""Writing a table into its marked place in docs/benchmarks-pipeline.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks-pipeline.md"


def write_section(name: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    print(table, flush=True)
    marked = rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)"
    page = re.sub(marked, rf"\g<1>{table}\g<2>", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
