"""Distilling the solved network into one with few centers.

A solved network is often the most accurate, but its thousand centers have large weights that
cancel, so no one of them explains anything. Fitted on the rows alone, a few centers overfit. Fitted
on many synthetic rows that the larger model labels, they match it (Bucilua et al., 2006).
"""

from dataclasses import replace

import torch
from torch import Tensor

from rbflow.nn.distributed import from_first
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Rows
from rbflow.progress import progress
from rbflow.training.recipes.base import Trial, Validation
from rbflow.training.recipes.refined import Refined

MAX_FEATURES = 512  # Beyond this, synthetic rows cannot cover the space at a fair cost.
ROWS = (60_000, 120_000)  # Synthetic rows, for the fewest and for the most training rows.
MAX_VALUES = 2**24
EPOCHS = 5
CHECK_ROWS = 4096
MAX_REGRET = 0.02
MIX, SHIFT, NOISE = 0.5, 0.7, 0.2  # The longest moves of a synthetic row.


class Distilled(Refined):
    name = "taught"  # `choice_` was released with this name.


def distil(
    validation: Validation, trials: list[Trial], bar: float
) -> tuple[Trial, RBFNetwork] | None:
    """A student of the first trial's shape, if the second scores under `bar`, alone or averaged.

    It starts from the second's metric. The result is None if, by the teachers' mean probabilities,
    its answers would lose more than MAX_REGRET of accuracy on new synthetic rows.
    """
    rows, first, last = validation.rows, trials[0].recipe, trials[-1]
    features = rows.x.shape[1]
    larger = last.recipe.centers in validation.placement.sets.keys() - {first.centers}
    if not (isinstance(first, Refined) and larger) or features > MAX_FEATURES or last.abandoned:
        return None
    options = [(_mean_of(validation, panel), panel) for panel in ([last], trials)]
    mean, panel = min(options, key=lambda option: option[0].score)
    if mean.score >= bar:
        return None

    count = min(max(25 * len(rows), ROWS[0]), ROWS[1], MAX_VALUES // features)
    generator = torch.Generator(rows.x.device).manual_seed(validation.seed)
    x, answers = synthetic_rows(rows, count + CHECK_ROWS, generator), []
    for trial in panel:
        teacher = trial.recipe.fit(validation.whole(trial.recipe)).network
        answers.append((teacher.scores(x) * trial.judgement.scale).float().softmax(1))
    p, layer, metric = torch.stack(answers).mean(0), teacher.first, None
    if layer.projection is None:
        metric = layer.shared(torch.eye(features).to(layer.centers)).detach().float()

    recipe = Distilled(**vars(replace(first, epochs=EPOCHS, batch_size=256, noise=0)))
    problem = validation.whole(recipe)
    student = recipe.start(problem, metric)
    labelled = replace(rows, x=x, y=p, weights=torch.ones_like(x[:, 0]))[CHECK_ROWS:]
    history = list(progress(recipe.descend(student, problem, labelled), "Distilling", EPOCHS))
    x, p = x[:CHECK_ROWS], p[:CHECK_ROWS]
    chosen = student.scores(x).argmax(1, keepdim=True)
    if from_first((p.amax(1) - p.gather(1, chosen)[:, 0]).mean()) > MAX_REGRET:
        return None
    return replace(mean, recipe=recipe, history=history), student


def _mean_of(validation: Validation, trials: list[Trial]) -> Trial:
    """The trials' calibrated probabilities, averaged."""
    logs = torch.stack([(t.outputs * t.judgement.scale).log_softmax(1) for t in trials])
    return validation.trial(trials[0].recipe, [logs.logsumexp(0)])


def synthetic_rows(rows: Rows, count: int, generator: torch.Generator) -> Tensor:
    """Training rows, each moved toward another row, along its own class's spread, and at random."""
    x, y = rows.x, rows.y

    def uniform() -> Tensor:
        return torch.rand(count, 1, generator=generator, device=x.device)

    sizes = torch.bincount(y)
    by_class, starts = y.argsort(stable=True), sizes.cumsum(0) - sizes

    def classes() -> Tensor:  # rare ones get more than their share
        return torch.multinomial(sizes.sqrt(), count, replacement=True, generator=generator)

    def members(codes: Tensor) -> Tensor:
        places = torch.minimum((uniform()[:, 0] * sizes[codes]).long(), sizes[codes] - 1)
        return x[by_class[starts[codes] + places]]

    own = classes()
    synthetic = members(own)
    synthetic.lerp_(members(classes()), MIX * uniform().square())
    synthetic.addcmul_(members(own).sub_(members(own)), SHIFT * uniform())
    noise = torch.randn(synthetic.shape, generator=generator, device=x.device)
    return synthetic.addcmul_(noise.mul_(x.std(0, correction=0)), NOISE * uniform())
