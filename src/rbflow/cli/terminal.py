"""Tables, explanations and lists of examples as plain text."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rbflow.views import wording
from rbflow.views.report.cases import Case, Part, Split
from rbflow.views.report.views import Listing

_COLUMNS = 5  # Of the user's table: more would wrap.


def explanation(case: Case) -> str:
    """The sentence, then the columns' parts, and last the prototypes' shares."""
    why, lines = case.why, [case.sentence]
    if why.is_novel:
        lines.append("It is unlike the training data, so trust this answer less.")
    if case.split:
        lines += ["", *aligned(_columns(case, case.split))]
    lines += ["", *aligned(_shares(case))]
    if not why.exact:
        lines.append("  The layers are stacked, so the shares are first-order estimates.")
    lines.append(f"  Novelty is {why.novelty:.3g}, against a limit of {case.novelty_limit:.3g}.")
    return "\n".join(map(wording.printable, lines))


def _columns(case: Case, split: Split) -> list[list[str]]:
    what = case.subject.target
    if case.toward:
        what = f"chance of {case.subject.named(case.toward.text)}, moved in points"
    rows = [[case.level(split.start), f"for a typical row ({what})"]]
    rows += [
        [case.step(row.effect), f"{wording.shorten(row.column, 30)} is {_cell(row.value)}"]
        for row in split.columns
    ]
    if split.others:
        rows.append([case.step(split.rest), wording.count(split.others, "other column")])
    return [*rows, [case.level(split.end), "for this row"]]


def _shares(case: Case) -> list[list[str]]:
    why, subject = case.why, case.subject
    rows = [[case.share(part.reason.share), _prototype(part)] for part in case.parts]
    rows.append([case.share(case.remainder), "all other prototypes"])
    if case.toward and case.away:
        odds = f"log-odds of {subject.named(case.toward.text)} over {subject.named(case.away.text)}"
        return [*rows, [case.share(why.bias), "bias"], [case.share(why.lead), odds]]
    totals = {"average prediction": why.bias, "prediction": why.lead}
    return rows + [[subject.amount(number), name] for name, number in totals.items()]


def _prototype(part: Part) -> str:
    prototype, names = part.reason.prototype, [one.short_name for one in part.segment.examples]
    text = f"{'near' if part.near else 'far from'} prototype {prototype.center}"
    if names:
        text += f", which is {'like ' + ', '.join(names) if prototype.row is None else names[0]}"
    return f"{text} ({part.segment.outcome})"


def listing(found: Listing, columns: Sequence[str]) -> str:
    if not found.examples:
        return f"{wording.printable(found.title)}: none."
    columns, facts = columns[:_COLUMNS], list(found.examples[0].facts)
    rows = [["example", "label", *facts, *(wording.shorten(name, 20) for name in columns)]]
    rows += [
        [
            example.name,
            example.tag.text if example.tag else "(the input)",
            *(wording.fact(example.facts.get(name, "")) for name in facts),
            *(_cell(example.values[name]) for name in columns),
        ]
        for example in ([found.query] if found.query and columns else []) + found.examples
    ]
    return "\n".join(map(wording.printable, [found.title, *aligned(rows)]))


def _cell(value: object) -> str:
    return wording.shorten(wording.cell(value), 24)


def aligned(rows: Iterable[Iterable[object]], indent: str = "  ") -> list[str]:
    """One line for each row, never wrapped. As `Text`, a cell such as [red] is no markup."""
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(wording.printable(cell)) for cell in row))
    lines = Console(width=10**6).render_lines(table, pad=False)
    return [(indent + "".join(part.text for part in line)).rstrip() for line in lines]
