"""An answer as plain text."""

from collections.abc import Iterable

import rich.table
from rich.console import Console
from rich.text import Text

from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.tables import Aside, Table
from rbflow.inspection.display.wording import printable

BAR = 20  # Characters.


def text(answer: Answer) -> str:
    """A table that has no header is indented, and stands apart."""
    lines: list[str] = []
    for part in answer.text():
        if isinstance(part, str):
            lines.append(printable(part))
        elif rows := _table(part):
            apart = bool(lines) and not (part.header and len(lines) == 1)
            lines += [""] * apart + rows
    return "\n".join(lines)


def _table(table: Table) -> list[str]:
    longest = table.longest or 1

    def written(cell: str | float) -> str:
        if isinstance(cell, str):
            return cell
        return ("+" if cell > 0 else "-") * round(BAR * abs(cell) / longest)

    shown = [table.header, *table.rows[: table.most]]
    rows = [[written(cell) for cell in row if not isinstance(cell, Aside)] for row in shown]
    more = len(table.rows) - table.most
    lines = aligned(filter(None, rows), "" if table.header else "  ") if any(rows) else []
    return lines + [f"--out FILE.csv has these and {more:,} more."] * (more > 0)


def aligned(rows: Iterable[Iterable[object]], indent: str = "  ") -> list[str]:
    """One line for each row, never wrapped. As `Text`, a cell such as [red] is no markup."""
    table = rich.table.Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    lines = Console(width=10**6).render_lines(table, pad=False)
    return [(indent + "".join(part.text for part in line)).rstrip() for line in lines]
