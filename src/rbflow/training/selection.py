"""Choosing a network: try each recipe on the validation folds, then fit the best on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.devices import to_tensor
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.training.centers import Centers, Placement
from rbflow.training.distillation import MAX_FEATURES, teach
from rbflow.training.recipes.layered import Fit, fit_recipe
from rbflow.training.recipes.registry import Recipe
from rbflow.training.recipes.solved import Search, Trial

SEARCH_ROWS = {
    "refined": 200_000,
    "discriminant": 200_000,
    "solved": 15_000,
}  # the final fit uses every row
CLEAR_GAIN = 0.98  # the preferred recipe gives way to a Brier score under this fraction of its own


@dataclass(frozen=True)
class Selection:
    """`scores` are held-out ones, for the rows that validate a fold, in row order."""

    network: RBFNetwork
    recipe: Recipe
    centers: Centers
    history: list[Epoch]
    scores: Tensor | None = None
    trials: list[Trial] = field(default_factory=list)


@dataclass(frozen=True)
class Selector:
    rows: Rows
    folds: NDArray[np.integer]
    placement: Placement
    n_classes: int
    seed: int
    on_epoch: Callable[[Epoch], None]

    def select(self, recipes: list[Recipe]) -> Selection:
        """`recipes` start with the preferred one, which is taken untried if there are no folds."""
        held_out = [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]
        if not held_out:
            return self._untried(recipes[0])
        search = Search([self.rows[to_tensor(fold)] for fold in held_out])
        trials: list[Trial] = []
        for recipe in recipes:
            trials.append(self._try(search, recipe, trials[0] if trials else None))
        bar = CLEAR_GAIN * trials[0].judgement.brier
        best = trials[-1] if trials[-1].judgement.brier < bar else trials[0]
        chosen = self._taught(search, trials, bar) or Selection(
            self._final(best.recipe),
            best.recipe,
            self.centers(best.recipe),
            best.history,
            best.scores,
        )
        assert chosen.scores is not None
        row_order = to_tensor(np.concatenate(held_out).argsort())
        return replace(chosen, scores=chosen.scores[row_order], trials=trials)

    def centers(self, recipe: Recipe, fold: int = -1) -> Centers:
        sets = self.placement.sets
        return (
            sets.get("many" if recipe.name == "solved" else "few") or next(iter(sets.values()))
        )[fold]

    def _final(self, recipe: Recipe) -> RBFNetwork:
        return fit_recipe(recipe, self.rows, self.centers(recipe), self.n_classes, self.seed)

    def _untried(self, recipe: Recipe) -> Selection:
        history: list[Epoch] = []

        def record(epoch: Epoch) -> None:
            history.append(epoch)
            self.on_epoch(epoch)

        centers = self.centers(recipe)
        network = fit_recipe(recipe, self.rows, centers, self.n_classes, self.seed, record)
        return Selection(network, recipe, centers, history)

    def _try(self, search: Search, recipe: Recipe, rival: Trial | None) -> Trial:
        fits = [
            Fit(
                recipe, self._fitting(k, recipe), self.centers(recipe, k), self.n_classes, self.seed
            )
            for k in range(len(search.held_out))
        ]
        if recipe.refine:
            return search.refine(fits, self.on_epoch)
        if recipe.solve:
            return search.solve(fits, rival.judgement.brier if rival else np.inf)
        return search.as_is(fits)

    def _taught(self, search: Search, trials: list[Trial], bar: float) -> Selection | None:
        """Where the solved network does better, alone or with the refined one, learn from it."""
        names, features = [trial.recipe.name for trial in trials], self.rows.x.shape[1]
        if names != ["refined", "solved"] or "many" not in self.placement.sets:
            return None
        if features > MAX_FEATURES or trials[1].abandoned:
            return None
        options = [(search.mean_of(panel), panel) for panel in (trials[1:], trials)]
        mean, panel = min(options, key=lambda option: option[0].judgement.brier)
        if mean.judgement.brier >= bar:
            return None
        teachers = [(self._final(trial.recipe), trial.judgement.sharpness) for trial in panel]
        recipe = trials[0].recipe
        centers = self.centers(recipe)
        taught = teach(teachers, recipe, self.rows, centers, self.seed)
        return taught and Selection(
            taught.network, taught.recipe, centers, taught.history, mean.scores
        )

    def _fitting(self, fold: int, recipe: Recipe) -> Rows:
        """The rows outside a fold. Past a limit, common classes are thinned and weigh more."""
        chosen, limit = np.flatnonzero(self.folds != fold), SEARCH_ROWS[recipe.name]
        if len(chosen) <= limit:
            return self.rows[to_tensor(chosen)]
        y = self.rows.y.cpu().numpy()[chosen]
        counts = np.bincount(y).clip(min=1)
        rate = np.maximum(limit / len(y), limit / 4 / len(counts) / counts).clip(max=1)[y]
        kept = np.random.default_rng(self.seed).random(len(y)) < rate
        part = self.rows[to_tensor(chosen[kept])]
        boost = torch.from_numpy(1 / rate[kept]).to(part.weights)
        return Rows(part.x, part.y, part.weights * boost / boost.mean())
