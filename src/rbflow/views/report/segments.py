"""A prototype as a segment of the training data. Its rows need not have its label."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rbflow.views.wording import count, fact, percent

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Prototype

_NAMED_SHARE = 0.1


def outcome_shares(prototype: "Prototype", classes: list[Any]) -> dict[Any, float]:
    """Of each label among its rows, as far as the model remembers them.

    Two classes keep their order, so that prototypes are easy to compare. More go by size.
    """
    if not prototype.support or prototype.outcome is None:
        return {}
    if prototype.outcomes:
        shares = {label: n / prototype.support for label, n in prototype.outcomes.items()}
    else:
        others = dict.fromkeys(classes if len(classes) == 2 else [], 1 - prototype.outcome)
        shares = others | {prototype.label: prototype.outcome}
    if len(classes) == 2:
        return {label: shares.get(label, 0.0) for label in classes}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def outcome_text(
    prototype: "Prototype",
    noun: str = "example",
    classes: list[Any] | None = None,
    written: Callable[[Any], str] | None = None,
) -> str:
    """Such as "25 rows: 20% “survived”", by the first of two `classes`. Numbers have none."""
    size = count(prototype.support, noun)
    if classes is None and (prototype.outcomes or not isinstance(prototype.label, float)):
        classes = [prototype.label]
    if not prototype.support:
        return f"a prototype with no {noun}s of its own"
    if prototype.outcome is None:
        return size
    if not classes:
        return f"{size}: {(written or fact)(prototype.outcome)} on average"
    name = written or "“{}”".format
    first, *others = outcome_shares(prototype, classes).items()
    shown = [first, *(item for item in others[:2] if item[1] >= _NAMED_SHARE and len(classes) != 2)]
    return f"{size}: " + ", ".join(f"{percent(share, 0)} {name(label)}" for label, share in shown)
