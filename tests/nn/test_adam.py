from copy import deepcopy

import torch

from rbflow.nn import RBFNetwork
from rbflow.nn.adam import Adam


def test_steps_are_those_of_torchs_adam():
    torch.manual_seed(0)
    ours, x = RBFNetwork(3, 4, 2, metric="local", rank=1).double(), torch.randn(9, 3)
    theirs = deepcopy(ours)
    adam, reference = Adam(ours, 0, lambda name: 1), torch.optim.Adam(theirs.parameters(), 0.05)
    for _ in range(20):
        adam.step(ours(x).square().mean(), 0.05)
        reference.zero_grad()
        theirs(x).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_weight_decay_holds_parameters_near_their_start():
    def travelled(weight_decay):
        torch.manual_seed(0)
        network, x = RBFNetwork(3, 4, 2), torch.randn(9, 3)
        adam = Adam(network, weight_decay, lambda name: 1)
        start = adam.values.clone()
        for _ in range(50):
            adam.step(network(x).mean(), 0.05)
        return (adam.values - start).norm()

    assert travelled(5) < travelled(0) / 4
