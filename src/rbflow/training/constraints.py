"""What monotone constraints cost, where the data runs against them."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import torch

from rbflow.data.features import Encoder
from rbflow.data.tables.names import listing
from rbflow.errors import setting
from rbflow.findings import report
from rbflow.training.recipes.base import Trial, Validation

BINS = 8
SUSPECT = 3.0  # Standard errors, which are enough to try the column without its constraint.
MATTERS = 1.02


def report_constraint_costs(validation: Validation, trial: Trial, encoder: Encoder) -> None:
    """Columns along which the held-out errors run the wrong way are tried unconstrained."""
    if not (signs := validation.roles.signs):
        return
    rows = validation.rows[torch.from_numpy(np.concatenate(validation.indices))]
    outputs = trial.outputs.clone().requires_grad_()
    with torch.enable_grad():
        slopes = torch.autograd.grad(rows.loss(outputs), outputs)[0]
    x, pulls = rows.x.cpu().numpy(), -slopes[:, -1].cpu().numpy()
    if not (against := [at for at, s in signs.items() if _fall(s * x[:, at], pulls) > SUSPECT]):
        return
    kept = {at: sign for at, sign in signs.items() if at not in against}
    loose = replace(validation, roles=replace(validation.roles, signs=kept))
    free = trial.recipe.validate(loose, None)
    if free.beats(trial) and (ratio := trial.ratio_to(free)) > MATTERS:
        names = [name for name, part in encoder.groups.items() if part.start in against]
        measure = "Brier score" if validation.task.has_classes else "loss"
        of = f"the probability of {str(validation.task.decode(np.array([1]))[0])!r}"
        report(
            f"The data runs against the constraint on {listing(names)}. It holds, but raises the "
            f"held-out {measure} by {ratio - 1:.0%}. Check {setting('train.monotonic_cst')}: 1 "
            f"means that {of if validation.task.has_classes else 'the prediction'} only rises."
        )


def _fall(values: np.ndarray, pulls: np.ndarray) -> float:
    """The most standard errors by which the pulls of one run of values exceed the next run's."""
    bins = np.unique((pd.Series(values).rank(pct=True) * BINS).astype(int), return_inverse=True)[1]
    sums, counts = (np.r_[0, np.bincount(bins, part).cumsum()] for part in (pulls, None))
    a, b, c = np.array(list(combinations(range(len(sums)), 3)), int).reshape(-1, 3).T
    first, second = counts[b] - counts[a], counts[c] - counts[b]
    falls = (sums[b] - sums[a]) / first - (sums[c] - sums[b]) / second
    errors = (pulls.std() + 1e-30) * np.sqrt(1 / first + 1 / second)
    return float((falls / errors).max(initial=0))
