"""The signs that say what a column's values are measured in, and which reading them drops."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from rbflow.data.tables.cells import CURRENCY_CODES

SAMPLE = 1000
ZONED, LOCAL, CLOCK, DAY = "a time zone", "no time zone", "h:mm:ss", "no time"

_SIGN = re.compile(rf"(?<![A-Za-z])(?:{CURRENCY_CODES})(?![A-Za-z])|[A-Z]{{0,3}}[^\w\s.,:/()+-]")
_FORMS = {
    CLOCK: r"^\d+:\d\d:\d\d",
    "h:mm or m:ss": r"^\d+:\d\d$",
    ZONED: r"\d:\d\d.*(Z|T|UTC|MSK|[+-]\d\d?(:?\d\d)?|/\w+)[)\]]?$|^\d{8}T[\d.]+[Z+-]",
    LOCAL: r"^\S*\d[-/.]\d\S*[ T]\d\d?:[\d:.]+( ?[AP]M)?$",
}


def notations(cells: Iterable[object]) -> set[str]:
    """The currencies, percent signs and forms of time among some cells."""
    text = "\n".join(cell.strip() for cell in cells if isinstance(cell, str))
    if re.fullmatch(r"(\n*\d{1,4}[-/]\w{1,3}[-/]\d{1,4}(\n|$))++\n*", text):
        return {DAY}
    if not re.search(r"[^\d\n.,-]", text):
        return set()
    signs = {sign for sign in _SIGN.findall(text) if sign == "%" or _is_currency(sign)}
    return signs | {name for name, form in _FORMS.items() if re.search(form, text, re.MULTILINE)}


def warnings_of(column: str, found: set[str], trained: Sequence[str] | None) -> list[str]:
    """Of a column's notations, beside those that it had in training, or alone if that is None."""
    if DAY in found:
        lost = f"Column {column!r} has no times of day, as training had, so all count as midnight."
        return [lost] * bool({ZONED, LOCAL} & {*(trained or ())})
    if trained is not None and (new := found - set(trained)) and (trained or new - {LOCAL, CLOCK}):
        return [
            f"Column {column!r} is written with {' and '.join(sorted(new))}, where training had "
            f"{' and '.join(trained) or 'plain values'}, so its values may not mean the same. "
            "Write it as in training."
        ]
    if trained is None and len(currencies := sorted(filter(_is_currency, found))) > 1:
        return [
            f"Column {column!r} has amounts in {' and '.join(currencies)}, which are read as plain "
            "numbers. Convert them to one currency."
        ]
    return []


def _is_currency(sign: str) -> bool:
    return bool(re.fullmatch(CURRENCY_CODES, sign)) or unicodedata.category(sign[-1]) == "Sc"
