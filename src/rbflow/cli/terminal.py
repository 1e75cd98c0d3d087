"""Explanations and lists of examples as plain text."""

from collections.abc import Sequence

from rbflow.report import wording
from rbflow.report.views import COVERAGE, Case, Listing, Part

_COLUMNS = 5  # Of the user's table: more would wrap.


def explanation(case: Case) -> str:
    why = case.why
    novel = ", unlike the training data" if why.is_novel else ""
    answer, shares = _number(case) if case.spread else _label(case)
    novelty = f"Novelty {why.novelty:.3g} (limit {case.novelty_limit:.3g}){novel}."
    lines = [f"{case.input.name}: {answer}. {novelty}", *_aligned(shares)]
    if not why.exact:
        lines.append("  The layers are stacked, so the shares are first-order estimates.")
    if case.columns:
        header = ["column", "value", "effect"]
        header += [f"prototype {part.reason.prototype.center}" for part in case.parts]
        rows = [
            [
                wording.shorten(row.column, 30),
                _cell(row.value),
                case.signed(row.effect),
                *(_cell(match.value) + (" (far)" if match.far else "") for match in row.matches),
            ]
            for row in case.columns
        ]
        lines += ["", *_aligned([header, *rows])]
    return "\n".join(map(wording.printable, lines))


def _label(case: Case) -> tuple[str, list[list[str]]]:
    why = case.why
    shares = [
        [
            case.signed(part.reason.share),
            f"{'near' if part.near else 'far from'} prototype {part.reason.prototype.center} "
            f"({part.tag.text})",
            _whose(part),
        ]
        for part in case.parts
    ]
    shares += [
        [case.signed(case.remainder), "all other prototypes", ""],
        [case.signed(why.bias), "bias", ""],
        [case.signed(why.lead), f"lead over {why.runner_up}, in log-odds", ""],
    ]
    confidence = wording.confidence(why.confidence or 0)
    return f"{why.label} ({confidence}), ahead of {why.runner_up}", shares


def _number(case: Case) -> tuple[str, list[list[str]]]:
    shares = [["share", "from", "weight", "output", "own value", ""]]
    shares += [
        [
            case.signed(part.reason.share),
            f"prototype {part.reason.prototype.center}",
            f"{part.reason.weight:.2f}",
            case.amount(part.reason.output),
            part.tag.text,
            _whose(part),
        ]
        for part in case.parts
    ]
    totals = {
        "all other prototypes": case.signed(case.remainder),
        "average prediction": case.amount(case.why.bias),
        "prediction": case.amount(case.why.lead),
    }
    ends = " to ".join(map(case.amount, case.interval or ()))
    answer = case.winner.text + (f" ({COVERAGE:.0%} interval: {ends})" if ends else "")
    return answer, shares + [[value, name, "", "", "", ""] for name, value in totals.items()]


def _whose(part: Part) -> str:
    names = [example.short_name for example in part.examples]
    if part.reason.prototype.row is not None:
        return f"which is {names[0]}"
    return f"which is like {', '.join(names)}" if names else ""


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
    return "\n".join(map(wording.printable, [found.title, *_aligned(rows)]))


def _cell(value: object) -> str:
    return wording.shorten(wording.cell(value), 24)


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [("  " + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
