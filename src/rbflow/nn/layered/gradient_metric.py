"""A shared metric from the directions in which a fitted network's output changes."""

import torch
from torch import Tensor

from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.metrics import Diagonal, Full

ROWS = 1024
PROBES = 3


def gradient_outer_product(network: RBFNetwork, x: Tensor, *, diagonal: bool) -> Tensor:
    """The mean of J^T J over rows, for the Jacobian J of the scores, in the metric's coordinates.

    Random signs over the classes estimate it in PROBES backward passes, however many there are.
    """
    layer = network.first
    x = x[:: -(-len(x) // ROWS)].to(layer.centers)
    project = (lambda v: v) if layer.projection is None else (lambda v: v @ layer.projection)
    z = project(x).detach().requires_grad_()
    generator = torch.Generator().manual_seed(0)
    with torch.enable_grad():
        r2 = layer.metric.against(layer.shared(layer.centers).detach())(layer.metric.shared(z))
        scores = network.from_activations(layer.activate(r2))
        signs = torch.randint(2, (PROBES, *scores.shape), generator=generator).to(scores) * 2 - 1
        # Scalars, because passing grad_outputs makes torch import SymPy, which takes a second.
        probes = [(scores * sign).sum() for sign in signs]
    slopes = torch.cat([torch.autograd.grad(probe, z, retain_graph=True)[0] for probe in probes])
    return slopes.square().mean(0) if diagonal else slopes.T @ slopes / len(slopes)


@torch.no_grad()
def adopt_metric(metric: Diagonal | Full, outer: Tensor, power: float, shrink: float) -> None:
    """Set R = (1 - shrink) M^power + shrink I, with M^power scaled to a mean eigenvalue of one."""

    def shrunk(values: Tensor) -> Tensor:
        values = values.clamp(min=1e-30) ** power
        return (1 - shrink) * values / values.mean() + shrink

    if isinstance(metric, Diagonal):
        metric.log_scale.copy_(0.5 * shrunk(outer).log())
        return
    values, vectors = torch.linalg.eigh(outer.double())
    factor = torch.linalg.cholesky((vectors * shrunk(values)) @ vectors.T)
    metric.log_scale.copy_(factor.diagonal().log())
    metric.lower.copy_(factor.tril(-1))
