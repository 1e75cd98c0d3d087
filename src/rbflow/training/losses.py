"""Choosing among losses, by a short trial of each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rbflow.tasks.base import Task
from rbflow.training.recipes.base import Recipe, Validation

SHARE = 0.2  # Of the usual length of training.


def choose_loss(validation: Validation, recipe: Recipe, tasks: Sequence[Task]) -> Task:
    """The first of the `tasks`, unless a later one predicts better by more than noise.

    A recipe that has no cheaper version, and a fit with no folds, take the last one untried.
    """
    short = recipe.cheaper(SHARE)
    if len(tasks) == 1 or short is recipe or not validation.indices:
        return tasks[-1]
    few = replace(validation, further_folds=None, forward=False)
    if validation.forward:  # One stretch's error in level would decide, and not the link.
        few = replace(few, folds=np.random.default_rng(validation.seed).permutation(few.folds))
    best, *others = (short.validate(few.under(task), None) for task in tasks)
    for trial in others:
        best = trial if trial.beats(best) else best
    assert best.task
    return best.task
