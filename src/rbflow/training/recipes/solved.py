"""Settling a recipe's open choices on validation rows, with all folds in step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from rbflow.nn.blocks import map_blocks
from rbflow.nn.calibration import Judgement, judge
from rbflow.nn.distributed import from_first
from rbflow.nn.kernels import KERNELS
from rbflow.nn.refine import Epoch, Rows
from rbflow.progress import progress
from rbflow.training.recipes.layered import SOLVED_SCALE, Fit
from rbflow.training.recipes.registry import WIDE, Recipe

RIDGES = (1e1, 1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
SPREAD_STEP, SPREAD_RANGE = 4.0, (1 / 5000, 20)
METRIC_STEPS = 4
WORTHWHILE = 0.98  # a costlier model must bring the Brier score down to this fraction
HOPELESS = 1.5  # on many rows, tuning will not close a gap of this factor to the rival
MANY_ROWS = 5000
UPSET = 1.1  # a training loss this far above the best epoch's is the peak learning rate's doing


@dataclass(frozen=True)
class Trial:
    """A recipe with its choices made, and its scores on the held-out rows, fold after fold."""

    recipe: Recipe
    scores: Tensor
    judgement: Judgement
    history: list[Epoch] = field(default_factory=list)
    abandoned: bool = False  # too far behind its rival to be worth tuning


@dataclass(frozen=True)
class Search:
    """`held_out[k]` are the rows that the k-th fit has not seen."""

    held_out: list[Rows]

    def trial(self, recipe: Recipe, scores: list[Tensor]) -> Trial:
        pooled = from_first(torch.cat(scores).float())
        y, weights = (torch.cat([getattr(r, f) for r in self.held_out]) for f in ("y", "weights"))
        return Trial(recipe, pooled, judge(pooled, y, weights))

    def as_is(self, fits: list[Fit]) -> Trial:
        pairs = zip(fits, self.held_out, strict=True)
        return self.trial(fits[0].recipe, [fit.network.scores(rows.x) for fit, rows in pairs])

    def mean_of(self, trials: list[Trial]) -> Trial:
        """The trials' calibrated probabilities, averaged."""
        logs = torch.stack([(t.scores * t.judgement.sharpness).log_softmax(1) for t in trials])
        return self.trial(trials[0].recipe, [logs.logsumexp(0)])

    def refine(self, fits: list[Fit], on_epoch: Callable[[Epoch], None]) -> Trial:
        """Train until `patience` epochs bring no gain, and keep the best epoch.

        The final fit runs a whole schedule of that length, so that it does not end at a high rate.
        """
        recipe = fits[0].recipe
        runs = [(fit.solve() if recipe.solve else fit).epochs() for fit in fits]
        history: list[Epoch] = []
        best, best_epoch, waiting_since = None, 0, 0
        for epoch in progress(range(1, recipe.epochs + 1), "validating"):
            records = [next(run) for run in runs]
            trial = self.as_is(fits)
            record = {key: sum(r[key] for r in records) / len(records) for key in records[0]}
            record["epoch"] = epoch
            record["validation_loss"] = trial.judgement.loss
            record["validation_accuracy"] = trial.judgement.accuracy
            history.append(record)
            on_epoch(record)
            if not (best and recipe.patience) or trial.judgement.brier < best.judgement.brier:
                best, best_epoch, waiting_since = trial, epoch, epoch
            elif recipe.schedule == "one_cycle" and (
                record["loss"] > UPSET * history[best_epoch - 1]["loss"]
            ):
                waiting_since = epoch  # That is no overfitting, and passes as the rate falls.
            elif epoch - waiting_since >= recipe.patience:
                break
        assert best is not None
        return replace(best, recipe=replace(recipe, epochs=best_epoch), history=history)

    def solve(self, fits: list[Fit], rival: float) -> Trial:
        """Choose width and ridge, then learn the metric for as long as that helps."""
        recipe = fits[0].recipe
        best, states = self._best_ridge(fits, recipe)
        if len(fits[0].rows) > MANY_ROWS and best.judgement.brier > HOPELESS * rival:
            return replace(best, abandoned=True)
        best = self._climb(fits, best, states)
        if recipe.metric is None:
            features = recipe.projection or fits[0].rows.x.shape[1]
            metrics = ["diagonal", "full"] if features <= WIDE else ["diagonal"]
            best = replace(best, recipe=replace(best.recipe, metric="euclidean"))
        else:
            metrics = [recipe.metric] if recipe.metric in ("diagonal", "full") else []
        for _ in progress(range(METRIC_STEPS), "learning the metric"):
            options, ridges = [], (*best.recipe.metric_ridges, best.recipe.relative_ridge)
            for metric in metrics:
                learned = [fit.with_learned_metric(metric) for fit in fits]
                start = replace(best.recipe, metric=metric, metric_ridges=ridges)
                options.append((self._best_ridge(learned, start)[0], learned))
            if not options:
                break
            trial, fits = min(options, key=lambda option: option[0].judgement.brier)
            if trial.judgement.brier > WORTHWHILE * best.judgement.brier:
                break
            best, metrics = trial, [str(trial.recipe.metric)]
        return best

    def _climb(self, fits: list[Fit], best: Trial, states: list[dict[str, Any]]) -> Trial:
        """Walk the width downhill from this trial's, and leave the fits at the best one."""
        recipe = best.recipe
        climb = recipe.width is None and KERNELS[recipe.kernel].bounded
        for factor in (1 / SPREAD_STEP, SPREAD_STEP) if climb else ():
            start = best
            while SPREAD_RANGE[0] < best.recipe.spread * factor < SPREAD_RANGE[1]:
                moved = replace(recipe, spread=best.recipe.spread * factor)
                trial, trial_states = self._best_ridge(fits, moved)
                gain = trial.judgement.brier / max(best.judgement.brier, 1e-12)
                if gain < 1:
                    best, states = trial, trial_states
                if gain > WORTHWHILE:
                    break
            if best is not start:
                break
        for fit, state in zip(fits, states, strict=True):
            fit.network.load_state_dict(state)
        return best

    def _best_ridge(self, fits: list[Fit], recipe: Recipe) -> tuple[Trial, list[dict[str, Any]]]:
        ridges = RIDGES if recipe.ridge is None else RIDGES[:1]
        solutions, scores = [], []
        for fit, rows in zip(fits, self.held_out, strict=True):
            solver = fit.solver(recipe.spread)
            solutions.append([solver.solve(fit.alpha(solver, ridge)) for ridge in ridges])
            scores.append(_scores_of_each(fit, rows.x, solutions[-1]))
        best, chosen = None, 0
        for index, ridge in enumerate(ridges):
            trial = self.trial(replace(recipe, relative_ridge=ridge), [s[index] for s in scores])
            if best is None or trial.judgement.brier < best.judgement.brier:
                best, chosen = trial, index
        assert best is not None and math.isfinite(best.judgement.brier)
        for fit, options in zip(fits, solutions, strict=True):
            fit.set_output(*options[chosen])
        return best, [{k: v.clone() for k, v in fit.network.state_dict().items()} for fit in fits]


def _scores_of_each(fit: Fit, x: Tensor, solutions: list[tuple[Tensor, Tensor]]) -> list[Tensor]:
    """The scores under each output layer, from one pass over the activations."""
    weight, bias = (torch.cat(parts) * SOLVED_SCALE for parts in zip(*solutions, strict=True))
    hidden = fit.network.hidden_function()
    scores = map_blocks(lambda rows: (hidden(rows) @ weight.T + bias).float(), x, weight.shape[1])
    return list(scores.chunk(len(solutions), dim=1))
