"""AdamW over one flat vector.

An RBF network has a few small tensors, so a step costs what its calls cost, and `torch.optim`
also spends over a second importing the compiler on first use. The tests hold this to its results.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

BETAS = (0.9, 0.999)


class Adam:
    """Makes the module's parameters views of `values`, and updates them all at once.

    Weight decay pulls toward the starting values, not toward zero: a center at the origin, or a
    vote for no class, is not a simpler model, while the k-means start with a plain metric is.
    """

    def __init__(
        self, module: nn.Module, weight_decay: float, step_sizes: Callable[[str], float]
    ) -> None:
        named = [(name, p) for name, p in module.named_parameters() if p.numel()]
        self._parameters = [parameter for _, parameter in named]
        self.values = torch.cat([p.detach().flatten() for p in self._parameters])
        nn.utils.vector_to_parameters(self.values, self._parameters)
        self._sizes = torch.cat([p.new_full((p.numel(),), step_sizes(name)) for name, p in named])
        self._start = self.values.clone()
        self._mean, self._square = torch.zeros_like(self.values), torch.zeros_like(self.values)
        self._weight_decay, self._steps = weight_decay, 0

    def step(self, loss: Tensor, learning_rate: float) -> None:
        gradient = torch.cat([g.flatten() for g in torch.autograd.grad(loss, self._parameters)])
        self._steps += 1
        first, second = (1 - beta**self._steps for beta in BETAS)
        self._mean.lerp_(gradient, 1 - BETAS[0])
        # The floor keeps the squares of vanishing gradients from becoming slow denormals.
        self._square.lerp_(gradient.abs_().clamp_(min=1e-15).square_(), 1 - BETAS[1])
        if self._weight_decay:
            self.values.lerp_(self._start, min(1.0, learning_rate * self._weight_decay))
        spread = (self._square / second).sqrt_().add_(1e-8)
        self.values.addcdiv_(self._mean * self._sizes, spread, value=-learning_rate / first)
