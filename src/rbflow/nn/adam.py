"""AdamW over one flat vector.

An RBF network has a few small tensors, so a step costs what its calls cost, and `torch.optim`
also spends over a second importing the compiler on first use. The tests hold this to its results.
"""

from collections.abc import Callable, Collection, Mapping

import torch
from torch import Tensor, nn

from rbflow.nn.distributed import all_sum

BETAS = (0.9, 0.999)


class Adam:
    """Makes the module's parameters views of `values`, and updates them all at once.

    Weight decay pulls toward the starting values, not toward zero: a center at the origin, or a
    weight of zero, is not a simpler model, while the k-means start with a plain metric is.
    """

    def __init__(
        self,
        module: nn.Module,
        weight_decay: float,
        step_sizes: Callable[[str], float | Tensor],
        pooled: Collection[str] = (),
        second_beta: float = BETAS[1],
    ) -> None:
        """`step_sizes` gives a factor for a named parameter, or factors that broadcast to it.

        Along the last axis of a `pooled` parameter, steps are in proportion to the gradients. One
        scale for each value would move those that few rows inform as fast as the others.
        """
        named = {name: p for name, p in module.named_parameters() if p.numel() and p.requires_grad}
        self.names, self._parameters = list(named), list(named.values())
        self.values = torch.cat([p.detach().flatten() for p in self._parameters])
        nn.utils.vector_to_parameters(self.values, self._parameters)
        self._start, self._sizes = self.values.clone(), torch.empty_like(self.values)
        self._mean, self._square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self._pooled, counts = [], [p.numel() for p in self._parameters]
        parts = self._sizes.split(counts), self._square.split(counts)
        for (name, parameter), sizes, squares in zip(named.items(), *parts, strict=True):
            sizes.view_as(parameter).copy_(torch.as_tensor(step_sizes(name)))
            self._pooled += [squares.view_as(parameter)] if name in pooled else []
        self._betas, self._weight_decay, self._steps = (BETAS[0], second_beta), weight_decay, 0

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """Under torchrun, `loss` is this worker's part of a sum."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        self.follow(dict(zip(self._parameters, gradients, strict=True)), learning_rate)

    def follow(self, gradients: Mapping[Tensor, Tensor], learning_rate: float) -> None:
        """A step, given each parameter's gradient."""
        gradient = all_sum(torch.cat([gradients[p].flatten() for p in self._parameters]))
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in self._betas)
        self._mean.lerp_(gradient, 1 - self._betas[0])
        # The floor keeps the squares of vanishing gradients from becoming slow denormals.
        self._square.lerp_(gradient.abs_().clamp_(min=1e-15).square_(), 1 - self._betas[1])
        for squares in self._pooled:
            squares.copy_(squares.mean(-1, keepdim=True))
        if self._weight_decay:
            self.values.lerp_(self._start, min(1.0, learning_rate * self._weight_decay))
        spread = (self._square / second).sqrt_().add_(1e-8)
        self.values.addcdiv_(self._mean * self._sizes, spread, value=-learning_rate / first)
