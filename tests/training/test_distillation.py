from dataclasses import replace

import numpy as np
import torch
from sklearn.datasets import make_moons

from rbflow.settings import TrainSettings, ValidationSettings
from rbflow.training import distillation
from rbflow.training.centers import place_centers
from rbflow.training.data import Plan, Targets
from rbflow.training.recipes.base import Shape, Validation
from rbflow.training.recipes.refined import Refined
from rbflow.training.recipes.solved import Solved


def test_a_student_is_judged_by_its_own_outputs_on_real_rows(monkeypatch):
    monkeypatch.setattr(distillation, "ROWS", (3000, 3000))
    X, y = make_moons(300, noise=0.1, random_state=0)
    X, targets = X.astype(np.float32), Targets.of(y, ValidationSettings(2), 0)
    placement = place_centers(X, targets, True, Plan())
    validation = Validation(targets.task, targets.rows(X, None, "cpu"), targets.folds, placement, 0)
    refined, solved = (r.propose(TrainSettings(), Shape(300, 2, 2)) for r in (Refined, Solved))
    untrained = replace(refined, epochs=1, learning_rate=1e-9, output_init="random")
    trials = [recipe.validate(validation, None) for recipe in (untrained, solved)]
    helpless = distillation.distil(validation, trials)
    assert helpless.score > 10 * trials[1].score  # Its teacher's score is not lent to it.

    trials[0] = replace(trials[0], recipe=refined)
    student = distillation.distil(validation, trials)
    assert student.beats(trials[0]) and not torch.equal(student.outputs, trials[1].outputs)
    assert student.history[-1]["validation_loss"] == student.scored.metrics["loss"]
    assert (
        student.finish().network.scores(torch.from_numpy(X)).argmax(1).numpy() == y
    ).mean() > 0.97
    assert distillation.distil(validation, [replace(trials[1], recipe=refined), trials[1]]) is None
