"""One explained input, and the sentence that sums it up."""

from dataclasses import dataclass, field
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

from rbflow.views.report.subject import Subject
from rbflow.views.wording import cell, confidence, count, listed, percent, shorten, signed

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Explanation, Prototype, Reason

COVERAGE = 0.9
_MAIN_REASONS = 3
_LEAST_REASON = 0.2  # Of the strongest.


class Tag(NamedTuple):
    """A class's name, or a rounded number, and its color."""

    text: str
    color: str
    value: Any = None


@dataclass(frozen=True)
class Example:
    """A row, with `values`, or an image, with a `picture`. An input has no `tag`."""

    name: str
    tag: Tag | None = None
    picture: bytes | None = None
    values: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        """An image's folder and file: the rest of its path is of no use to a page's reader."""
        return "/".join(PurePath(self.name).parts[-2:])


class Segment(NamedTuple):
    """A prototype by the training rows nearest to it. `mix` has each class's share of them."""

    prototype: "Prototype"
    outcome: str
    mix: list[tuple[Tag, float]]
    traits: list[str]
    examples: list[Example]


class Match(NamedTuple):
    """A prototype's value in one column. `far` marks those that make most of its distance."""

    value: Any
    far: bool


class ColumnRow(NamedTuple):
    column: str
    value: Any
    effect: float
    matches: list[Match]


class Part(NamedTuple):
    """A prototype's share, which comes from being `near` it or else from being far."""

    reason: "Reason"
    near: bool
    segment: Segment


class Split(NamedTuple):
    """From a typical row's chance or number to this row's, by the largest columns and the rest."""

    start: float
    columns: list[ColumnRow]
    others: int
    end: float

    @property
    def rest(self) -> float:
        return self.end - self.start - sum(row.effect for row in self.columns)


@dataclass(frozen=True)
class Case:
    """One explained input. `heat` is its image with the heat map on it.

    A positive number speaks `toward` one class, which of two is the same for every input. `rule`
    is what chose the class: "label", "threshold" or "costs".
    """

    input: Example
    why: "Explanation"
    subject: Subject
    winner: Tag
    toward: Tag | None
    away: Tag | None
    parts: list[Part]
    split: Split | None
    heat: bytes | None
    novelty_limit: float
    rule: str
    interval: tuple[float, float] | None = None  # At COVERAGE.

    @property
    def side(self) -> int:
        """The sign of what speaks for the answer."""
        return 1 if self.toward in (None, self.winner) else -1

    @property
    def remainder(self) -> float:
        """The share of all the prototypes that are not among `parts`."""
        return self.why.lead - self.why.bias - sum(part.reason.share for part in self.parts)

    def share(self, number: float) -> str:
        """A part of the lead."""
        return signed(self.side * number) if self.toward else self.subject.amount(number, "+")

    def level(self, number: float) -> str:
        """An end of the split."""
        return confidence(number) if self.toward else self.subject.amount(number)

    def step(self, number: float) -> str:
        """A column's part of the split."""
        return signed(100 * number, 1) if self.toward else self.subject.amount(number, "+")

    @property
    def sentence(self) -> str:
        """Whose input it is, the target, the answer, how sure that is, and the main reasons."""
        why, target = self.why, self.subject.target
        name = shorten(self.input.name if why.feature_effects else self.input.short_name, 80)
        label, sure = f"“{shorten(self.winner.text, 40)}”", confidence(why.confidence or 0, 0)
        answer = f"the model predicts that {target} is {label} ({sure} likely)"
        if not self.toward:
            ends = " and ".join(map(self.subject.amount, self.interval or ()))
            likely = f" ({percent(COVERAGE, 0)} likely between {ends})" if ends else ""
            answer = f"the model predicts that {target} is {self.winner.text}{likely}"
        elif self.rule == "label":
            answer = f"the chance that {target} is {label} is {sure}"
        elif why.lead < 0:
            enough = f"enough at {'this threshold' if self.rule == 'threshold' else 'these costs'}"
            answer = (
                f"the model answers that {target} is {label} ({sure} likely, which is {enough})"
            )
        return f"For {name}, {answer}{self._columns() if self.split else self._likeness()}."

    def _columns(self) -> str:
        assert self.split
        side, text = self.side, ""
        if not self.toward or self.rule == "label":  # The reasons for being above or below typical.
            side = 1 if self.split.end >= self.split.start else -1
            text = f", {'above' if side == self.side else 'below'} that of a typical row"
        ranked = sorted(self.split.columns, key=lambda row: -side * row.effect)
        least = _LEAST_REASON * max(abs(row.effect) for row in ranked)
        reasons = [_clause(row) for row in ranked[:_MAIN_REASONS] if side * row.effect > least]
        text += f", mainly because {listed(reasons)}" if reasons else ""
        if -side * ranked[-1].effect > max(side * ranked[0].effect, 0):
            text += f", {'and ' * bool(reasons)}although {_clause(ranked[-1])}"
        return text

    def _likeness(self) -> str:
        # A center can be the nearest to no training example, and then has no group to speak of.
        helping = [
            part for part in self.parts if part.reason.share * self.parts[0].reason.share > 0
        ]
        first = next((part for part in helping if part.reason.prototype.support), self.parts[0])
        prototype, how = first.reason.prototype, "resembles" if first.near else "is unlike"
        if prototype.outcome is None:
            return f", mainly because it {how} prototype {prototype.center}"
        outcome = f"an average of {self.subject.amount(prototype.outcome)}"
        for tag, share in sorted(first.segment.mix, key=lambda part: -part[1])[:1]:
            outcome = f"{percent(share, 0)} {self.subject.named(tag.text)}"
        group = count(prototype.support, "training example")
        return f", mainly because it {how} a group of {group} with {outcome}"


def _clause(row: ColumnRow) -> str:
    value = shorten(cell(row.value), 40).replace("(missing)", "missing")
    return f"{shorten(row.column, 40)} is {value}"
