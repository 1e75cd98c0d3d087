"""Temperature scaling."""

from torch import Tensor


def inverse_temperature(scores: Tensor, y: Tensor, weights: Tensor) -> float:
    """The factor b, or 1 / temperature, that minimises the log loss of softmax(b scores).

    As in Platt scaling, targets are smoothed by one row's worth, so that b stays finite when no
    held-out row is wrong. The loss is convex in b: Newton's steps, kept within a factor of four.
    """
    scores = scores - scores.amax(1, keepdim=True)
    smoothing = 1 / (len(y) + 2)
    target = (1 - smoothing) * scores.gather(1, y[:, None])[:, 0] + smoothing * scores.mean(1)
    unit = 1 / (-scores.mean()).clamp(min=1e-12)
    factor = 4 * unit
    for _ in range(10):
        p = (factor * scores).clamp(min=-50).softmax(1)
        mean = (p * scores).sum(1)
        variance = (p * (scores - mean[:, None]).square()).sum(1)
        step = (weights * (mean - target)).sum() / (weights * variance).sum().clamp(min=1e-30)
        factor = (factor - step).clamp(factor / 4, factor * 4).clamp(min=unit / 100)
    return float(factor)
