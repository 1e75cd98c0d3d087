"""How the level of the target goes on after the last training row.

The network fits one straight trend. What it leaves unexplained in each short stretch of time, added
to that trend, is a series of levels. Several simple rules continue the series: each has a memory
for the level, and keeps all, half or none of a slope. They are averaged, and those that predicted
the series best from its own past count most.
"""

from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray

from rbflow.nn.devices import to_tensor
from rbflow.nn.exemplar.direct import REACH
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.refine import Rows
from rbflow.tasks.base import Task

STRETCHES, FEWEST = 40, 5
# All lengths of time are shares of the training range.
RULES = list(product((0.02, 0.06, 0.2, np.inf), (0.25, np.inf), (0, 0.5, 1)))
FIRST_ORIGIN, HORIZON = 0.4, 0.25
SHARPNESS = 8  # A rule's weight falls with this power of its error.

Array = NDArray[np.float64]


@torch.no_grad()
def carry_forward(network: ExemplarNetwork, task: Task, rows: Rows) -> None:
    """Set, in place, what the network adds for times after those of the `rows` that it learned."""
    if not (direct := network.direct) or not direct.counts[1]:
        return
    z = rows.x[:, direct.others[0]].double()
    low, high = float(z.min()), float(z.max())
    direct.ends.copy_(z.new_tensor([low, high]))
    times = ((z - low) / (high - low or 1)).cpu().numpy()
    stretch = np.unique_inverse((times * STRETCHES).astype(int).clip(max=STRETCHES - 1))[1]
    outputs, errors = network.scores(rows.x).double(), []
    # Calibration would take off an error that all rows share, and it must not count twice.
    network.shift((shared := task.offset(outputs, rows.y, rows.weights.double())).to(network.bias))
    outputs += shared
    for at in range(stretch.max() + 1):
        own = rows[inside := to_tensor(stretch == at, z.device)]
        errors.append(task.offset(outputs[inside], own.y, own.weights.double()).cpu().numpy())
    sizes, slope = np.bincount(stretch), direct.slopes.mean(0)[:, 0].cpu().numpy() * (high - low)
    middles = np.bincount(stretch, times) / sizes - 1
    line = np.stack([0 * slope, slope])
    levels = np.array(errors) + middles[:, None] * slope
    onward = continuation(middles, levels, sizes) if len(sizes) >= FEWEST else line
    direct.onward.copy_(to_tensor(onward.T))


def continuation(times: Array, levels: Array, sizes: NDArray[np.intp]) -> Array:
    """The level at time 0 and the slope from there (2, outputs), given earlier `levels`."""
    errors = np.full(len(RULES), 1e-30)
    for origin in range(max(int(FIRST_ORIGIN * len(times)), 2), len(times)):
        since = times - times[origin - 1]
        ahead = (since > 0) & (since <= HORIZON)
        terms = np.c_[np.ones(ahead.sum()), REACH * np.tanh(since[ahead] / REACH)]
        guesses = terms @ _lines(since[:origin], levels[:origin], sizes[:origin])
        errors += np.square(guesses - levels[ahead]).sum(2) @ sizes[ahead]
    weights = (errors.min() / errors) ** SHARPNESS
    return np.average(_lines(times, levels, sizes), 0, weights)


def _lines(times: Array, levels: Array, sizes: NDArray[np.intp]) -> Array:
    """Each rule's level at time 0, and its slope: (rules, 2, outputs)."""
    found, ages = [], times[-1] - times
    for level_memory, slope_memory, share in RULES:
        weights = sizes * np.exp(-ages / slope_memory)
        centered = times - np.average(times, weights=weights)
        slope = share * (weights * centered) @ levels / (weights @ centered**2 + 1e-12)
        level = np.average(levels - np.outer(times, slope), 0, sizes * np.exp(-ages / level_memory))
        found.append([level, slope])
    return np.array(found)
