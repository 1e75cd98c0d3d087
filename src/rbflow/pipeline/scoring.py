"""The measure by which the stages judge every model."""

from typing import TYPE_CHECKING

from rbflow.comparison.scorers import Scorer
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.workspace.params import Params
from rbflow.training.data import candidate_tasks

if TYPE_CHECKING:  # The baselines need no torch.
    from rbflow.model.fitted import Model


def scorer_of(data: Dataset, params: Params, model: "Model | None" = None) -> Scorer:
    """A loss that the settings fix leads. One that validation chose for the `model` is added."""
    asked = params.train
    task = model.task if model else candidate_tasks(data.targets, asked, data.names("train"))[-1]
    costs = model.costs if model and asked.costs is not None else None
    chose = bool(asked.loss != "auto" or asked.quantile or asked.exposure)
    return Scorer.of(data.y("test"), data.labels, data.test_units(), costs, task.loss, chose)
