"""From features to an ONNX file's outputs."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from rbflow.export.inputs import Columns, Pixels
from rbflow.model.fitted import Model
from rbflow.model.novelty import FISHER_WEIGHT, fisher_directions


class Predictor(nn.Module):
    """A number, or a class's position and the probabilities; then, on request, the novelty.

    Constants are tensors, since the exporter would round Python's numbers to float32.
    """

    def __init__(self, front: Columns | Pixels, model: Model, novelty: bool) -> None:
        super().__init__()
        self.front, self.network, self.task = front, copy.deepcopy(model.network).cpu(), model.task
        self.costs, self.detector = model.costs, model.detector.without_rows() if novelty else None

    @property
    def names(self) -> list[str]:
        answer = ["code", "probabilities"] if self.task.has_classes else ["prediction"]
        return answer + ["novelty"] * bool(self.detector)

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        outputs = self.network(x := self.front(*inputs).double())
        novelty = (self._novelty(x, inputs),) if self.detector else ()
        chosen = (self._merits(outputs).argmax(1),) if self.task.has_classes else ()
        return *chosen, self.task.loss.inverse_link(outputs), *novelty

    def _merits(self, outputs: Tensor) -> Tensor:
        if self.costs is None:
            return outputs
        if len(self.costs.extra):
            return outputs.softmax(1) @ _tensor(self.costs.gains(np.eye(outputs.shape[1])))
        return outputs + _tensor(self.costs.merits(np.zeros(outputs.shape[1])))

    def _novelty(self, x: Tensor, inputs: tuple[Tensor, ...]) -> Tensor:
        """`Novelty.scores`, without the training rows."""
        assert self.detector
        landmarks, threshold = _tensor(self.detector.landmarks), _tensor(self.detector.threshold)
        if self.detector.limits is not None:
            least, most = _tensor(self.detector.limits)
            x, landmarks = (part.maximum(least).minimum(most) for part in (x, landmarks))
        scores = _to_nearest(x, landmarks)
        if self.detector.fisher is not None:
            fisher = _tensor(self.detector.fisher)
            directions = (fisher_directions(part, fisher) for part in (x, landmarks))
            scores = scores + _tensor(FISHER_WEIGHT) * _to_nearest(*directions)
        if self.detector.heeds_cells:
            raised = scores.maximum(_tensor(self.detector.unfamiliar_score))
            scores = torch.where(self.front.unfamiliar(*inputs), raised, scores)
        if self.detector.bounds is None:
            return scores
        low, high = _tensor(self.detector.bounds)
        excess = ((low - x).maximum(x - high) / (high - low).maximum(_tensor(1e-6))).amax(1)
        return torch.where(
            excess > 0, scores.maximum(threshold * (1 + excess) + _tensor(1e-300)), scores
        )


def _to_nearest(x: Tensor, points: Tensor) -> Tensor:
    nearest = (points.square().sum(1) - 2 * x @ points.T).argmin(1)
    return (x - points[nearest]).square().sum(1).sqrt()


def _tensor(values: object) -> Tensor:
    return torch.from_numpy(np.array(values, np.float64))
