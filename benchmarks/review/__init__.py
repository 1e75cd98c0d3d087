"""Monotone columns, counts and quantiles, beside LightGBM under the same constraints and loss."""

from benchmarks.review.losses import counts, quantiles
from benchmarks.review.monotone import monotone

BENCHMARKS = (monotone, counts, quantiles)
