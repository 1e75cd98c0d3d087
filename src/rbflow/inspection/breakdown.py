"""An explanation as an answer: one sentence, then the columns' parts and the prototypes' shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from rbflow.data.columns.remarks import Remark
from rbflow.inspection.alternatives import Alternative
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.charts import GRAY, Bar, Bars, sign_key
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.tables import Aside, Table
from rbflow.inspection.display.wording import (
    cell,
    confidence,
    count,
    fact,
    fixed,
    listed,
    percent,
    shorten,
)
from rbflow.inspection.examples import Example
from rbflow.inspection.explanations import Explanation, Reason
from rbflow.inspection.flags import Flags, Term
from rbflow.inspection.widths import Width

COVERAGE = 0.9
MAX_COLUMNS = 8
MAIN_REASONS = 3
MARKED_WORDS, MARKED_PIECES = 5, 600
LEAST_REASON = 0.2  # Of the strongest.


class ColumnPart(NamedTuple):
    """`matches` has each prototype's value, and whether that makes much of its distance.

    A one-hot set is one part. It is not `named` if its `column` only lists its members.
    """

    column: str
    value: Any
    effect: float
    matches: list[tuple[Any, bool]]
    remark: Remark
    alternative: Alternative | None = None
    named: bool = True

    @classmethod
    def of(
        cls,
        term: Term,
        effect: float,
        reasons: list[Reason],
        flags: Flags,
        remark: Remark,
        other: Alternative | None,
    ) -> "ColumnPart":
        matches = []
        for reason in reasons:
            gap = sum(one.gap for one in reason.features if one.column in term.columns)
            # Much is a fifth of the squared distance, unless that itself is under half a width.
            far = gap > max(reason.distance**2 / 5, 0.25)
            matches.append((flags.value(term, reason.prototype.values or {}), far))
        return cls(term.title, term.value, effect, matches, remark, other, bool(term.name))

    @property
    def clause(self) -> str:
        said = self.remark.clause or f"is {shorten(cell(self.value, 'missing'), 40)}"
        return f"{shorten(self.column, 40) if self.named else 'it'} {said}"


class Waterfall(NamedTuple):
    """From a typical row's chance or number to this row's, by the largest columns and the rest.

    `gross` is the sum of the sizes of all the parts.
    """

    start: float
    columns: list[ColumnPart]
    others: int
    end: float
    gross: float = 0.0

    @classmethod
    def of(
        cls, base: float, columns: list[ColumnPart], others: Sequence[float], odds: bool
    ) -> "Waterfall":
        """From Shapley values. Log-`odds` become chances, each part keeping its proportion."""
        parts = np.array([*(part.effect for part in columns), *others])
        start, end, scale = base, base + float(parts.sum()), 1.0
        if odds:
            rise, (start, end) = end - start, expit([start, end]).tolist()
            scale = (end - start) / rise if abs(rise) > 1e-9 else start * (1 - start)
        columns = [part._replace(effect=scale * part.effect) for part in columns]
        return cls(start, columns, len(others), end, scale * float(np.abs(parts).sum()))

    @property
    def rest(self) -> float:
        return self.end - self.start - sum(part.effect for part in self.columns)


@dataclass(frozen=True, eq=False)
class Breakdown(Answer):
    """A positive number speaks `toward` one class, which of two is the same for every input.

    `rule` is what chose the class: "label", "threshold" or "costs". Each of the `reasons` counts
    by being `near` or else by being far. `heat` is the input's picture under its heat map. `direct`
    names any trend and exposure, which act beside the prototypes.
    """

    why: Explanation
    input: Example
    subject: Subject
    toward: Any
    rule: str
    reasons: list[Reason]
    near: list[bool]
    novelty_limit: float
    waterfall: Waterfall | None
    interval: list[float]  # At COVERAGE, for a number, if enough rows were held out.
    heat: bytes | None
    width: Width | None = None
    direct: tuple[str, ...] = ()

    @property
    def side(self) -> int:
        """The sign of what speaks for the answer."""
        return 1 if self.toward in (None, self.why.label) else -1

    @property
    def away(self) -> Any:
        return self.why.runner_up if self.side > 0 else self.why.label

    @property
    def remainder(self) -> float:
        """The share of all the prototypes that are not among the `reasons`."""
        return self.why.lead - self.why.bias - sum(reason.share for reason in self.reasons)

    def share(self, number: float) -> str:
        """A part of the lead."""
        if self.subject.classes:
            return fixed(self.side * number, 2, "+")
        return self.subject.amount(number, "+")

    def level(self, number: float) -> str:
        """An end of the waterfall."""
        return confidence(number) if self.subject.classes else self.subject.amount(number)

    def step(self, number: float) -> str:
        """A column's part of the waterfall."""
        return fixed(100 * number, 1, "+") if self.subject.classes else self.share(number)

    @property
    def measure(self) -> str:
        """What the bars raise or lower."""
        if self.subject.classes:
            return f"the chance of {self.subject.named(self.toward)}"
        return "the prediction"

    @property
    def meaning(self) -> str:
        """What the waterfall's bars are, and what they are not."""
        typical, unit = "the model's average answer over the training rows", ""
        if self.subject.classes:  # The mean is of log-odds.
            typical = "the training rows, though its chance is not their share of that class"
            unit = ", in percentage points"
        said = (
            f"A typical row stands for {typical}. Each bar is one value's part of the gap from "
            f"there to this row{unit}. It depends on the other values too, so it is not what "
            "changing that value would do."
        )
        shown = self.waterfall and any(part.alternative for part in self.waterfall.columns)
        return said + " The answer after such a change stands beside it." * bool(shown)

    def instead(self, part: ColumnPart) -> str:
        """Such as "if 14,624: 23,110": the answer with only this value changed."""
        if (other := part.alternative) is None:
            return ""
        return f"if {shorten(cell(other.value), 24)}: {self.level(other.answer)}"

    @property
    def spread(self) -> str:
        """What makes the interval wide or narrow."""
        return self.width.sentence(self.subject.amount) if self.width else ""

    def pull(self, index: int) -> str:
        """What one of the `reasons` does, to be followed by its group."""
        way = "Raised" if self.side * self.reasons[index].share > 0 else "Lowered"
        return f"{way} by being {'near' if self.near[index] else 'far from'}"

    @property
    def ledger(self) -> list[tuple[str, float]]:
        """What joins the `reasons` and any `origin` to add up to the lead."""
        bias = listed([*self.direct, "the network's constant"])
        return [
            ("all other prototypes", self.remainder),
            (bias, self.why.bias - (self.origin or 0)),
        ]

    @property
    def origin(self) -> float | None:
        """Where a number's shares start, which is where its columns' parts do."""
        return self.waterfall.start if self.waterfall and not self.subject.classes else None

    @property
    def name(self) -> str:
        return shorten(self.input.short_name if self.heat else self.input.name, 80)

    @property
    def sentence(self) -> str:
        return f"For {self.name}, {self.verdict}"

    @property
    def verdict(self) -> str:
        """The target, the answer, how sure that is, and the main reasons."""
        why, amount = self.why, self.subject.amount
        said = f"that {self.subject.target} is"
        label, sure = f"“{shorten(why.label, 40)}”", confidence(why.confidence or 0, 0)
        answer = f"the model predicts {said} {label} ({sure} likely)"
        if not self.subject.classes:
            ends = " and ".join(map(amount, self.interval))
            likely = f" ({percent(COVERAGE, 0)} likely between {ends})" if ends else ""
            answer = f"the model predicts {said} {amount(why.label)}{likely}"
        elif self.rule == "label":
            answer = f"the chance {said} {label} is {sure}"
        elif why.lead < 0:
            enough = f"enough at {'this threshold' if self.rule == 'threshold' else 'these costs'}"
            answer = f"the model answers {said} {label} ({sure} likely, which is {enough})"
        reasons = self._by_columns(self.waterfall) if self.waterfall else self._by_likeness()
        return f"{answer}{reasons}."

    def _by_columns(self, waterfall: Waterfall) -> str:
        side, text = self.side, ""
        if not self.subject.classes or self.rule == "label":  # Why it is above or below typical.
            side = 1 if waterfall.end >= waterfall.start else -1
            text = f", {'above' if side == self.side else 'below'} that of a typical row"
        least = LEAST_REASON * abs(waterfall.columns[0].effect)
        large = [part for part in waterfall.columns if abs(part.effect) > least]
        against = [part.clause for part in large[:MAIN_REASONS] if side * part.effect < 0]
        reasons = [part for part in large if side * part.effect > 0]
        if reasons := reasons[: max(MAIN_REASONS - len(against), 1)]:
            whole = (waterfall.gross + side * (waterfall.end - waterfall.start)) / 2
            how = "mainly" if sum(abs(part.effect) for part in reasons) >= whole / 2 else "partly"
            text += f", {how} because {listed([part.clause for part in reasons])}"
        return text + (f", although {listed(against)}" if against else "")

    def _by_likeness(self) -> str:
        # A center can be the nearest to no training example, and then has no group to speak of.
        useful = [r.share * self.reasons[0].share > 0 < r.prototype.support for r in self.reasons]
        first = int(np.argmax(useful))
        prototype, how = (
            self.reasons[first].prototype,
            "resembles" if self.near[first] else "is far from",
        )
        if prototype.outcome is None:
            return f", mainly because it {how} prototype {prototype.center}"
        outcome = f"an average of {self.subject.amount(prototype.outcome)}"
        for label, share in sorted(prototype.shares.items(), key=lambda part: -part[1])[:1]:
            outcome = f"{percent(share, 0)} {self.subject.named(label)}"
        group = count(prototype.support, "training example")
        return f", mainly because it {how} a group of {group} with {outcome}"

    @property
    def remarks(self) -> list[tuple[str, Aside]]:
        """A sentence on each cell that has more to say than its value, and what a page can add."""
        found, ways = [], ("raise the prediction", "lower the prediction")
        if self.subject.classes:
            named = self.subject.named(self.toward)
            ways = f"count for {named}", f"count against {named}"
        for part in self.waterfall.columns if self.waterfall else ():
            name, remark = shorten(part.column, 40), part.remark
            said = [f"{name} “{shorten(part.value, 60)}” {remark.note}."] * bool(remark.note)
            words = (
                [f"“{shorten(w, 30)}”" for w in remark.words(s, MARKED_WORDS)] for s in (1, -1)
            )
            both = [
                f"that {way} are {listed(some)}"
                for way, some in zip(ways, words, strict=True)
                if some
            ]
            said += [f"In {name}, the words {', and those '.join(both)}."] * bool(both)
            way = ways[int(part.effect < 0)]
            said += [f"The heat map shows the regions of {name} that {way}."] * bool(
                remark.pictures
            )
            if said:
                cut = [("…", 0.0)] * (len(remark.marks) > MARKED_PIECES)
                marks = [*remark.marks[:MARKED_PIECES], *cut]
                found.append((" ".join(said), Aside(remark.pictures, "", 192, marks)))
        return found

    @property
    def warning(self) -> str:
        return "It is unlike the training data, so trust this answer less." * self.why.is_novel

    @property
    def note(self) -> str:
        rough = "The layers are stacked, so the shares are first-order estimates. "
        novelty = (
            f"Novelty is {fact(self.why.novelty)}, against a limit of {fact(self.novelty_limit)}."
        )
        net = abs(self.why.lead - self.why.bias)
        sizes = [abs(self.remainder), *(abs(reason.share) for reason in self.reasons)]
        cancel = "The shares largely cancel each other, so one alone says little. "
        return rough * (not self.why.exact) + cancel * (max(sizes) > 2 * net) + novelty

    def frame(self) -> pd.DataFrame:
        rows = [(r.prototype.center, r.share, r.distance) for r in self.reasons]
        return pd.DataFrame(rows, columns=["prototype", "share", "distance"])

    def text(self) -> list[str | Table]:
        found: list[str | Table] = [self.sentence, *filter(None, [self.warning, self.spread])]
        if self.input.picture and self.heat:
            found.append(Table([], [[Aside([self.input.picture, self.heat], pixels=192)]]))
        if self.waterfall:
            found += [self._column_table(self.waterfall), Table([], [[self.meaning]])]
        for sentence, aside in self.remarks:
            found += [Table([], [[sentence]]), Table([], [[aside]])]
        return [*found, self._share_table(), self.note]

    def _column_table(self, waterfall: Waterfall) -> Table:
        what = self.measure.removeprefix("the ") if self.subject.classes else self.subject.target
        steps = [(part.effect, part.clause, self.instead(part)) for part in waterfall.columns]
        steps += [(waterfall.rest, count(waterfall.others, "other column"), "")] * bool(
            waterfall.others
        )
        first = self.level(waterfall.start), "", f"for a typical row ({what})"
        rows = [(self.step(effect), effect, clause, other) for effect, clause, other in steps]
        last = self.level(waterfall.end), "", "for this row"
        return Table([], [first, *rows, last], key=sign_key(self.measure))

    def _share_table(self) -> Table:
        why, subject = self.why, self.subject
        rows: list[tuple[str | float | Aside, ...]] = []
        if self.origin is not None:
            rows.append((self.level(self.origin), "", "for a typical row"))
        for reason, near in zip(self.reasons, self.near, strict=True):
            one, size = reason.prototype, self.side * reason.share
            text = f"{'near' if near else 'far from'} prototype {one.center}"
            if names := [example.short_name for example in one.shown]:
                like = f"is like {', '.join(names)}" if one.row is None else f"is {names[0]}"
                text += f", whose center {like}"
            looks = Aside(one.pictures, one.description)
            rows.append((self.share(reason.share), size, f"{text} ({one.summary})", looks))
        (others, rest), (constant, bias) = self.ledger
        rows += [(self.share(rest), self.side * rest, others), (self.share(bias), "", constant)]
        if subject.classes:
            odds = f"log-odds of {subject.named(self.toward)} over {subject.named(self.away)}"
            rows.append((self.share(why.lead), "", odds))
        else:
            rows.append((self.level(why.lead), "", f"for this {subject.noun}"))
        return Table([], rows, len(rows), "" if self.waterfall else sign_key(self.measure))

    def chart(self) -> Bars:
        """Toward the explained class."""
        why, subject = self.why, self.subject
        bars = [
            Bar.signed(r.prototype.title, r.share, f"{fact(r.share, '+')}  {r.prototype.summary}")
            for r in self.reasons
        ]
        bars.append(Bar("all other prototypes", self.remainder, fact(self.remainder, "+"), GRAY))
        if why.confidence is None:
            title = f"Predicted {subject.amount(why.label)}"
            return Bars(title, "share of the prediction", bars, sign_key("the prediction"))
        label, other = subject.named(why.label), subject.named(why.runner_up)
        title = f"{label} is {confidence(why.confidence)} likely"
        return Bars(title, f"log-odds of {label} over {other}", bars, sign_key("that chance"))
