"""Why a prediction was made: the winning class's lead, or the number, split among the centers.

    lead = sum_j (w_j,winner - w_j,runner-up) (h_j - resting h_j) + bias

Where centers vote for their own class and fade with distance, a center rests at zero, and its share
is its vote. Elsewhere the raw product w h would credit the farthest centers or the largest weights,
so a center rests at its mean activation over the training rows.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from rbflow.data.checks import Encoded
from rbflow.data.columns.remarks import Remark
from rbflow.data.encoder import TableEncoder
from rbflow.data.features import Matrix
from rbflow.data.images.decoding import thumbnail
from rbflow.data.images.heat import with_heat
from rbflow.errors import RBFlowError, check_count
from rbflow.findings import collected
from rbflow.inspection.alternatives import alternatives
from rbflow.inspection.breakdown import COVERAGE, MAX_COLUMNS, Breakdown, ColumnPart, Waterfall
from rbflow.inspection.contributions import Shapley, background, outputs_at_average
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import shorten
from rbflow.inspection.examples import Example
from rbflow.inspection.explanations import Explanation, Explanations, FeatureGap, Prototype, Reason
from rbflow.inspection.flags import Flags, Term
from rbflow.inspection.identities import by_id
from rbflow.inspection.prototypes import describe_prototypes
from rbflow.inspection.remarks import read_cells, remarks
from rbflow.inspection.widths import width_of
from rbflow.model.decisions import choose_classes
from rbflow.model.fitted import Model
from rbflow.nn.blocks import row_blocks
from rbflow.nn.kernels import KERNELS
from rbflow.nn.modes import standard_modes
from rbflow.nn.threads import threads_for

PIXELS = 256  # Of an input's picture.


class Explainer:
    """Keeps what takes a pass over the examples to find. `positive` is the class of interest."""

    def __init__(self, model: Model, positive: Any = None) -> None:
        self.model, self.positive, self.flags = model, positive, Flags(model)

    @cached_property
    def prototypes(self) -> list[Prototype]:
        return describe_prototypes(self.model, self.positive)

    @cached_property
    def _background(self) -> Matrix:
        with collected():  # An explanation is of the centers anyway, so they may stand in for rows.
            return background(self.model)

    @cached_property
    def _shapley(self) -> Shapley:
        return Shapley(self.model, self._background)

    def explain(
        self, X: Any, top: int = 3, names: Sequence[str] = (), by_column: bool = True, **rules: Any
    ) -> list[Explanation]:
        """`rules` choose the class to explain: a `label`, or those of `choose_classes`.

        `names` are what the inputs are called, by default their ids. `by_column` is whether to show
        Shapley values.
        """
        check_count("top", top)
        model, encoder, encoded = self.model, self.model.encoder, self.model.encode(X)
        outputs, views = model.outputs(encoded.features), encoder.views(X)
        values: list[dict] = []
        cells: list[dict] = []
        if isinstance(encoder, TableEncoder):
            values, cells = read_cells(encoder, X, encoded.features)
        chosen, positive = self._chosen(outputs, **rules), rules.get("positive")
        found = _explain(model, encoded, outputs, chosen, self.prototypes, top, values)
        maps = encoder.heat_maps(X, [self._pull(one["reasons"][0].prototype) for one in found])
        subject = Subject.of(model, self.positive if positive is None else positive)
        rule = next((key for key in ("label", "threshold") if rules.get(key) is not None), "costs")
        describe = partial(self._breakdown, subject, rule, by_column and bool(encoder.groups))
        names = names or by_id(encoder, X, [f"this {encoder.noun}"] * len(found))
        rows: Any = zip_longest(found, encoded.features, cells, maps, views, names)
        return Explanations(
            Explanation(
                **fields,
                heat_map=heat,
                picture=encoder.thumbnail(view) if view else None,
                describe=partial(
                    describe, x[None].copy(), own, view, name or f"this {encoder.noun}"
                ),
            )
            for fields, x, own, heat, view, name in rows
        )

    @standard_modes()
    def _breakdown(
        self,
        subject: Subject,
        rule: str,
        by_column: bool,
        x: Matrix,
        cells: Any,
        view: Any,
        name: str,
        why: Explanation,
    ) -> Breakdown:
        model, reasons = self.model, _telling(why)
        toward, waterfall, interval, width, picture, heat = None, None, [], None, None, None
        row = {gap.column: gap.value for gap in why.reasons[0].features}
        terms = self.flags.terms({name: row[name] for name in model.encoder.groups})
        if subject.classes:
            toward = subject.classes[subject.positive] if subject.binary else why.label
        else:
            with suppress(RBFlowError):  # There may be too few held-out rows.
                [interval] = model.intervals(x, COVERAGE).tolist()
                width = width_of(model, x, interval, COVERAGE, terms, self._background)
        if by_column:
            code = model.task.code(toward) if subject.classes else 0
            waterfall = self._waterfall(x, cells, terms, reasons, code)
        if why.heat_map is not None:
            picture, heat = _jpeg(view), _jpeg(with_heat(view, why.heat_map))
        about = why, Example(name, picture=picture), subject, toward, rule
        near = list(map(self._is_near, reasons))
        limit, direct = model.detector.threshold, _direct(model)
        return Breakdown(*about, reasons, near, limit, waterfall, interval, heat, width, direct)

    def _waterfall(
        self, x: Matrix, cells: Any, terms: list[Term], reasons: list[Reason], code: int
    ) -> Waterfall:
        """A one-hot set's part is the sum of its columns'."""
        model, flags = self.model, self.flags
        [values], [base] = self._shapley.values(x, np.array([code]))
        parts = dict(zip(model.encoder.groups, values.tolist(), strict=True))
        sums = [(term, sum(parts[name] for name in term.columns)) for term in terms]
        sums.sort(key=lambda pair: -abs(pair[1]))
        shown, rest = sums[:MAX_COLUMNS], sums[MAX_COLUMNS:]
        said = remarks(model, x, cells, code, {t.name: n for t, n in shown if len(t.columns) == 1})
        others = alternatives(flags, x, [term for term, _ in shown], code, self._background)
        columns = [
            ColumnPart.of(
                term, effect, reasons, flags, said.get(term.columns[0], Remark("")), other
            )
            for (term, effect), other in zip(shown, others, strict=True)
        ]
        return Waterfall.of(float(base), columns, [n for _, n in rest], model.task.has_classes)

    def _is_near(self, reason: Reason) -> bool:
        network, summary, center = self.model.network, self.model.summary, reason.prototype.center
        active = (
            reason.weight + summary.baseline_activation[center] > summary.mean_activation[center]
        )
        # An exemplar acts only by being the nearest.
        return network.kind == "exemplar" or bool(active) == KERNELS[network.shape["kernel"]].falls

    def _chosen(
        self, outputs: NDArray[np.float64], label: Any = None, **rules: Any
    ) -> NDArray[Any]:
        rules = {name: rule for name, rule in rules.items() if rule is not None}
        if label is not None and rules:
            raise RBFlowError(f"A label says which class to explain, so leave out {min(rules)}.")
        if label is not None:
            return np.full(len(outputs), self.model.task.code(label))
        return (
            choose_classes(self.model, outputs, **rules)[0] if rules else self.model.choose(outputs)
        )

    def _pull(self, prototype: Prototype) -> Callable[[Tensor], Tensor]:
        """How much nearer features are to this prototype than to the average center."""
        network: Any = self.model.network  # Images have layered networks only.

        def pull(features: Tensor) -> Tensor:
            layer = network.first
            r2 = layer.squared_distances(features.to(layer.centers))
            return (r2.mean(1) - r2[:, prototype.center]).to(features)

        return pull


@torch.no_grad()
@threads_for()
def _explain(
    model: Model,
    encoded: Encoded,
    all_outputs: NDArray[np.float64],
    chosen: NDArray[Any],
    prototypes: list[Prototype],
    top: int,
    values: list[dict],
) -> list[dict[str, Any]]:
    """Each row's explanation, as fields: the `top` shares, and the columns behind them."""
    network, x, novelty = model.network, model.tensor(encoded.features), model.novelty_of(encoded)
    groups, points = model.encoder.groups, model.tensor(model.centers)
    widths = [part.stop - part.start for part in groups.values()]
    owners = model.tensor(np.repeat(np.arange(len(groups)), widths))  # each feature's column
    rest, distances = model.tensor(model.summary.baseline_activation), network.distance_function()

    def gaps(row: int, centers: Tensor) -> list[list[FeatureGap]]:
        if not groups:
            return [[] for _ in centers]
        parts = network.distance_parts(x[row], points[centers], centers)
        sums = parts.new_zeros(len(centers), len(groups)).index_add_(1, owners, parts)
        found = []
        for center, column_gaps in zip(centers.tolist(), sums.tolist(), strict=True):
            own = prototypes[center].values or {}
            pairs = sorted(zip(groups, column_gaps, strict=True), key=lambda pair: pair[1])
            found.append([FeatureGap(c, values[row][c], own[c], gap) for c, gap in pairs])
        return found

    found = []
    for block in row_blocks(x, max(len(prototypes), len(groups) * all_outputs.shape[1])):
        answers = model.task.answers(outputs := all_outputs[block], chosen[block])
        contrasts = model.tensor(np.array([a.contrast for a in answers]).reshape(outputs.shape))
        slopes, biases = network.split(x[block], contrasts, rest)
        weights, apart = network.activations(x[block]) - rest, distances(x[block]).sqrt()
        averaged = outputs_at_average(model, encoded.features[block]) if groups else outputs
        for i, answer in enumerate(answers):
            row, shares, contested = block.start + i, slopes[i] * weights[i], model.task.has_classes
            bias = answer.origin + float(biases[i])
            lead = float(outputs[i] @ answer.contrast) if contested else answer.label
            largest = (shares if contested else shares.abs()).topk(min(top, len(shares))).indices
            lowest, opponent = shares.min(0, keepdim=True)
            opposed = contested and bool(lowest < shares[largest[-1]].clamp(max=0))
            centers = torch.cat([largest, opponent]) if opposed else largest
            named = [prototypes[center] for center in centers]
            numbers = (shares, apart[i], weights[i], bias + slopes[i])
            sizes, spans, *pulls = (part[centers].tolist() for part in numbers)
            reasons = list(map(Reason, named, sizes, spans, gaps(row, centers), *pulls))
            falls = ((outputs[i] - averaged[i]) @ answer.contrast).tolist() if groups else []
            if groups and not contested:
                falls = (lead - model.task.predict(averaged[i])).tolist()
            found.append(
                {
                    "label": answer.label,
                    "runner_up": answer.runner_up,
                    "confidence": answer.confidence,
                    "novelty": float(novelty[row]),
                    "is_novel": bool(novelty[row] > model.detector.threshold),
                    "lead": lead,
                    "reasons": reasons[: len(largest)],
                    "against": reasons[-1] if opposed else None,
                    "remainder": lead - bias - sum(sizes[: len(largest)]),
                    "bias": bias,
                    "exact": network.config.get("n_layers", 1) == 1,
                    "feature_effects": dict(
                        sorted(zip(groups, falls, strict=True), key=lambda p: -p[1])
                    ),
                }
            )
    return found


def _direct(model: Model) -> tuple[str, ...]:
    """What the bias holds beside a constant."""
    encoder, direct = model.encoder, getattr(model.network, "direct", None)
    if direct is None or not isinstance(encoder, TableEncoder):
        return ()
    _, trends, exposures = direct.counts
    found = [f"the trend in {shorten(name, 40)}" for name in encoder.clocks[:trends]]
    return (*found, *[f"the exposure {shorten(encoder.exposure, 40)}"] * exposures)


def _telling(why: Explanation) -> list[Reason]:
    """Once the class's own prototypes run out, the next ones add next to nothing."""
    if why.confidence is None:
        return why.reasons
    first, *others = why.reasons
    kept = [r for r in others if r.prototype.label == why.label or r.share > first.share / 10]
    against = [why.against] if why.against and why.against.share < -first.share / 10 else []
    return [first, *kept, *against]


def _jpeg(image: Image.Image) -> bytes:
    return thumbnail(image.resize((PIXELS, PIXELS), Image.Resampling.BICUBIC), PIXELS)
