"""Temperature scaling, and the score by which candidates are compared."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


class Judgement(NamedTuple):
    """Held-out scores, judged at their best temperature. Lower `brier` is better.

    The Brier score follows accuracy, but with much less noise on a few hundred rows, and unlike
    log loss it is not ruled by a few mislabelled ones.
    """

    brier: float
    loss: float
    accuracy: float
    sharpness: float


def best_sharpness(scores: Tensor, y: Tensor, weights: Tensor) -> float:
    """The factor b, or 1 / temperature, that minimises the log loss of softmax(b scores).

    As in Platt scaling, targets are smoothed by one row's worth, so that b stays finite when no
    held-out row is wrong. The loss is convex in b: Newton's steps, kept within a factor of four.
    """
    scores = scores - scores.amax(1, keepdim=True)
    smoothing = 1 / (len(y) + 2)
    target = (1 - smoothing) * scores.gather(1, y[:, None])[:, 0] + smoothing * scores.mean(1)
    unit = 1 / (-scores.mean()).clamp(min=1e-12)
    sharpness = 4 * unit
    for _ in range(10):
        p = (sharpness * scores).clamp(min=-50).softmax(1)
        mean = (p * scores).sum(1)
        variance = (p * (scores - mean[:, None]).square()).sum(1)
        step = (weights * (mean - target)).sum() / (weights * variance).sum().clamp(min=1e-30)
        sharpness = (sharpness - step).clamp(sharpness / 4, sharpness * 4).clamp(min=unit / 100)
    return float(sharpness)


def judge(scores: Tensor, y: Tensor, weights: Tensor) -> Judgement:
    sharpness = best_sharpness(scores, y, weights)
    logits = scores * sharpness
    p = logits.softmax(1)
    brier = p.square().sum(1) - 2 * p.gather(1, y[:, None])[:, 0] + 1
    rows = torch.stack([brier, cross_entropy(logits, y, reduction="none"), p.argmax(1) == y])
    means = (rows * weights).sum(1) / weights.sum().clamp(min=1e-30)
    return Judgement(*means.tolist(), sharpness)  # type: ignore[call-arg]
