"""Distilling the solved network into one with few centers.

A solved network is often the most accurate, but its thousand centers have large weights that
cancel, so no one of them explains anything. Fitted on the rows alone, a few centers overfit. Fitted
on many synthetic rows that the larger model labels, they match it (Bucilua et al., 2006).
"""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from rbflow.nn.base import Network
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.progress import progress
from rbflow.training.recipes.base import Fitted, Problem, Trial, Validation
from rbflow.training.recipes.refined import Refined, epoch_record

MAX_FEATURES = 512  # Beyond this, synthetic rows cannot cover the space at a fair cost.
ROWS = (20_000, 120_000)  # Synthetic rows, for the fewest and for the most training rows.
MAX_VALUES = 2**24
EPOCHS = 5
WORTH_TRYING = 0.99
MIX, SHIFT, NOISE = 0.5, 0.7, 0.2  # The longest moves of a synthetic row.


class Distilled(Refined):
    name = "taught"


def distil(validation: Validation, trials: list[Trial]) -> Trial | None:
    """The trial of a student of the refined network's shape, if it has good enough teachers.

    They are the solved network, alone or averaged with the refined one. Each fold's student learns
    from that fold's teachers, so its outputs on the held-out rows are its own, and honest.
    """
    finished = [trial for trial in trials if not trial.abandoned]
    model = next((trial.recipe for trial in trials if isinstance(trial.recipe, Refined)), None)
    peer = next((trial for trial in finished if isinstance(trial.recipe, Refined)), None)
    solved = next((trial for trial in finished if not trial.recipe.readable), None)
    if not (model and solved and solved.networks and "many" in validation.placement.sets):
        return None
    if validation.rows.x.shape[1] > MAX_FEATURES or not validation.task.has_classes:
        return None
    options = [[solved], [peer, solved]] if peer else [[solved]]
    mean, ensemble = min(((_mean_of(validation, p), p) for p in options), key=lambda x: x[0].score)
    # A student of the leading network's own shape can gain even where its teachers hardly do.
    shaped = peer and mean.score < WORTH_TRYING * peer.score
    if not all(mean.beats(t, 2) for t in finished if t.recipe.readable) and not shaped:
        return None

    recipe = Distilled(**vars(replace(model, epochs=EPOCHS, batch_size=256, noise=0)))
    problems = validation.problems(recipe)
    students, runs = zip(
        *(
            _lessons(recipe, problem, ensemble, [trial.networks[fold] for trial in ensemble])
            for fold, problem in enumerate(problems)
        ),
        strict=True,
    )
    history = []
    for records in progress(zip(*runs, strict=True), "Distilling", EPOCHS):
        trial = validation.score(recipe, students)
        history.append(epoch_record(records, trial))

    def finish() -> Fitted:
        teachers = [one.recipe.fit(validation.whole(one.recipe)).network for one in ensemble]
        student, run = _lessons(recipe, validation.whole(recipe), ensemble, teachers)
        return Fitted(student, list(progress(run, "Distilling", EPOCHS)))

    return replace(trial, history=history, finish=finish)


def _lessons(
    recipe: Distilled, problem: Problem, ensemble: list[Trial], teachers: list[Network]
) -> tuple[RBFNetwork, Iterator[Epoch]]:
    """A student, which starts from the last teacher's metric, and the epochs that train it."""
    rows, features = problem.rows, problem.rows.x.shape[1]
    count = min(max(25 * len(rows), ROWS[0]), ROWS[1], MAX_VALUES // features)
    x = synthetic_rows(rows, count, torch.Generator(rows.x.device).manual_seed(problem.seed))
    answers = [
        (teacher.scores(x) * trial.scored.scale).float().softmax(1)
        for teacher, trial in zip(teachers, ensemble, strict=True)
    ]
    metric = None
    if teachers[-1].shape["projection"] is None:
        metric = teachers[-1].shared(torch.eye(features, device=x.device)).detach().float()
    student = recipe.start(problem, metric)
    labelled = replace(rows, x=x, y=torch.stack(answers).mean(0), weights=torch.ones_like(x[:, 0]))
    return student, recipe.descend(student, problem, labelled)


def _mean_of(validation: Validation, trials: list[Trial]) -> Trial:
    """The trials' calibrated probabilities, averaged."""
    logs = torch.stack([(t.outputs * t.scored.scale).log_softmax(1) for t in trials])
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
